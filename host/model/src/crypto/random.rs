//! Random bytes for keys and credentials.

/// Returns `N` cryptographically secure random bytes.
///
/// # Panics
///
/// Panics if the operating system's random number generator fails.
pub fn generate_random_bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    aws_lc_rs::rand::fill(&mut bytes).expect("the system's random number generator is available");
    bytes
}
