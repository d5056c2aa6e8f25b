//! CORS for the origins in `server.origins`. Credentials are bearer tokens, never cookies.

use axum::response::{IntoResponse, Response};
use http::{HeaderMap, HeaderValue, StatusCode, header};
use wasmpane_model::Origin;

/// Returns the request's `Origin` header if one of `allowed_origins` covers it.
pub(super) fn find_allowed_origin(
    headers: &HeaderMap,
    allowed_origins: &[Origin],
) -> Option<HeaderValue> {
    let value = headers.get(header::ORIGIN)?;
    let origin = Origin::from_url(&value.to_str().ok()?.parse().ok()?)?;
    allowed_origins
        .iter()
        .any(|allowed| allowed.covers_origin(&origin))
        .then(|| value.clone())
}

pub(super) fn build_preflight_response(request_headers: &HeaderMap) -> Response {
    let mut response = StatusCode::NO_CONTENT.into_response();
    let headers = response.headers_mut();
    headers.insert(
        header::ACCESS_CONTROL_ALLOW_METHODS,
        HeaderValue::from_static("GET, POST, PUT, DELETE"),
    );
    headers.insert(
        header::ACCESS_CONTROL_MAX_AGE,
        HeaderValue::from_static("7200"),
    );
    // A fixed list is not possible, because each tool may have its own `Mcp-Param-*` headers.
    if let Some(names) = request_headers.get(header::ACCESS_CONTROL_REQUEST_HEADERS) {
        headers.insert(header::ACCESS_CONTROL_ALLOW_HEADERS, names.clone());
    }
    response
}

/// Lets the page at `origin` read `response`. This applies to errors too, because a 401 starts
/// the login.
pub(super) fn add_cors_headers(response: &mut Response, origin: HeaderValue) {
    let headers = response.headers_mut();
    headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
    headers.insert(
        header::ACCESS_CONTROL_EXPOSE_HEADERS,
        HeaderValue::from_static("mcp-session-id, retry-after, www-authenticate"),
    );
    headers.append(header::VARY, HeaderValue::from_static("origin"));
}
