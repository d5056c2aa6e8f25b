//! Validates a resource URI and separates its scheme.

use anyhow::{Context, ensure};

/// Splits `uri` after `scheme://` or `scheme:`. The first part includes that delimiter.
///
/// # Errors
///
/// Fails if `uri` has no lower-case scheme, or contains whitespace or a control character.
pub fn split_uri_scheme(uri: &str) -> anyhow::Result<(&str, &str)> {
    let (scheme, remainder) = uri
        .split_once(':')
        .filter(|(scheme, _)| is_valid_scheme(scheme))
        .with_context(|| {
            format!("{uri:?} has no lower-case scheme; write it like notes://today")
        })?;
    ensure!(
        !uri.contains(|c: char| c.is_whitespace() || c.is_control()),
        "{uri:?} has whitespace or a control character; percent-encode it, like %20"
    );
    let delimiter = if remainder.starts_with("//") {
        "://"
    } else {
        ":"
    };
    Ok(uri.split_at(scheme.len() + delimiter.len()))
}

fn is_valid_scheme(scheme: &str) -> bool {
    let is_allowed = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'+' | b'-' | b'.');
    scheme.starts_with(|c: char| c.is_ascii_lowercase()) && scheme.bytes().all(is_allowed)
}
