//! Responses for requests that are rejected before the protocol layer sees them.
//!
//! Each body is a JSON-RPC error, because that is what MCP clients can display.

use std::fmt::Display;

use axum::response::Response;
use http::{HeaderMap, HeaderValue, StatusCode, header};
use wasmpane_mcp::encode_rejection;

use super::response::build_json_response;
use crate::auth::{AuthError, Authenticator};
use crate::endpoint::EndpointPath;
use crate::tenancy::QuotaExceeded;

pub(crate) fn build_rejection(status: StatusCode, message: impl Display) -> Response {
    build_json_response(status, Some(encode_rejection(message)))
}

/// Builds a 401 with a challenge, or a 503 if the credential could not be checked.
pub(crate) async fn build_auth_rejection(
    authenticator: &Authenticator,
    path: &EndpointPath,
    headers: &HeaderMap,
    error: AuthError,
) -> Response {
    if matches!(error, AuthError::Unavailable(_)) {
        return build_unavailable_rejection(error);
    }
    let challenge = authenticator
        .build_auth_challenge(path, headers, &error)
        .await;
    let mut response = build_rejection(StatusCode::UNAUTHORIZED, error);
    if let Some(challenge) = challenge {
        response
            .headers_mut()
            .insert(header::WWW_AUTHENTICATE, challenge);
    }
    response
}

/// Builds the 401 for a request without a credential, where the local token would be accepted.
pub(super) fn build_local_token_rejection() -> Response {
    let mut response = build_rejection(
        StatusCode::UNAUTHORIZED,
        "send a valid credential, as `Authorization: Bearer …`; on the server's machine, \
         `wasmpane token` prints one",
    );
    response
        .headers_mut()
        .insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    response
}

/// Builds a 503 that asks for a retry after one second.
pub(super) fn build_unavailable_rejection(message: impl Display) -> Response {
    let mut response = build_rejection(StatusCode::SERVICE_UNAVAILABLE, message);
    response
        .headers_mut()
        .insert(header::RETRY_AFTER, HeaderValue::from_static("1"));
    response
}

/// Builds a 429 that says when the tenant's quota allows a request again.
pub(crate) fn build_quota_rejection(error: QuotaExceeded) -> Response {
    let retry_after = HeaderValue::from(error.retry_after_seconds);
    let mut response = build_rejection(StatusCode::TOO_MANY_REQUESTS, error);
    response
        .headers_mut()
        .insert(header::RETRY_AFTER, retry_after);
    response
}
