//! Hashing, authenticated encryption and secure random bytes.

mod cipher;
mod digest;
mod random;

pub use cipher::AeadCipher;
pub use digest::Digest;
pub use random::generate_random_bytes;
