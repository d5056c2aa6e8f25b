//! Restricts the preview's pages and data to the holder of the local token.
//!
//! The token is never a cookie. Cookies are not isolated by port, so the browser would also send it
//! to the sandbox origin and to other users' servers on the loopback interface.

use axum::{
    extract::{Request, State},
    middleware::Next,
    response::{IntoResponse, Response},
};
use http::{StatusCode, header};
use wasmpane_server::LocalToken;

/// The query parameter that carries the token where a browser cannot send a header: in a
/// navigation, and in an `EventSource`. `token.js` has the same name.
const TOKEN_PARAMETER: &str = "token";

/// Returns `url`, which must have no query, with `token` as its query.
pub(crate) fn add_token_to_url(url: &str, token: &LocalToken) -> String {
    format!("{url}?{TOKEN_PARAMETER}={}", token.expose_secret())
}

/// Runs `next` if `request` has `token` in its query or as its bearer credential.
pub(crate) async fn require_token(
    State(token): State<LocalToken>,
    request: Request,
    next: Next,
) -> Response {
    let query = request.uri().query().unwrap_or_default();
    let is_in_query = url::form_urlencoded::parse(query.as_bytes())
        .any(|(name, value)| name == TOKEN_PARAMETER && token.matches_token(&value));
    if is_in_query || token.matches_headers(request.headers()) {
        return next.run(request).await;
    }
    (
        StatusCode::UNAUTHORIZED,
        [(header::WWW_AUTHENTICATE, "Bearer")],
        "The preview requires its token. Open the complete URL that `wasmpane dev` printed.\n",
    )
        .into_response()
}
