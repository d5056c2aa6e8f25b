//! Serves the files in `page/`. They are not bundled, so building needs no JavaScript tools.

use axum::response::{IntoResponse, Response};
use http::{StatusCode, header};

struct PageAsset {
    /// Relative to `page/`.
    path: &'static str,
    text: &'static str,
}

include!(concat!(env!("OUT_DIR"), "/page_assets.rs"));

/// Responds with the file at `path`, which is relative to `page/`, or with 404.
pub(crate) fn serve_asset(path: &str) -> Response {
    let Some(asset) = PAGE_ASSETS.iter().find(|asset| asset.path == path) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let content_type = match path.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    let headers = [
        (header::CONTENT_TYPE, content_type),
        (header::CACHE_CONTROL, "no-store"),
    ];
    (headers, asset.text).into_response()
}
