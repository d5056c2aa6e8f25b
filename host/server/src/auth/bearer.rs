//! Reads the bearer credential of a request (RFC 6750).

use http::{HeaderMap, header};

/// Returns the token in the `Authorization` header, if its scheme is `Bearer`.
pub(super) fn extract_bearer_token(headers: &HeaderMap) -> Option<&str> {
    let authorization = headers.get(header::AUTHORIZATION)?.to_str().ok()?;
    let (scheme, token) = authorization.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}
