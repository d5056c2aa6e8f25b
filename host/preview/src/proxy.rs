//! The sandbox origin. It serves the proxy page, which frames a view under the view's CSP, and it
//! receives that policy's violation reports.
//!
//! Views can send requests to this origin, so it must serve nothing else.

use axum::{
    Router,
    body::Bytes,
    extract::{DefaultBodyLimit, Query, State},
    response::{Html, IntoResponse, Response},
    routing::{get, post},
};
use http::{StatusCode, header};
use serde::Deserialize;
use wasmpane_model::AppName;

use crate::{
    assets::serve_asset,
    csp::{CspViolation, DeclaredCsp, build_csp_header},
};

/// A violation report includes the whole policy, which may list a thousand origins.
const MAX_REPORT_BYTES: usize = 256 << 10;

/// Returns the routes of the sandbox origin for a preview page that listens on `page_port`.
pub(crate) fn build_proxy_router(page_port: u16) -> Router {
    Router::new()
        .route("/", get(serve_proxy_page))
        .route("/proxy.js", get(async || serve_asset("proxy.js")))
        .route(
            "/blocked",
            post(log_violation).layer(DefaultBodyLimit::max(MAX_REPORT_BYTES)),
        )
        .with_state(page_port)
}

#[derive(Deserialize)]
struct ProxyQuery {
    app: AppName,
    /// The view's `_meta.ui.csp`, as JSON.
    csp: Option<String>,
}

async fn serve_proxy_page(
    State(page_port): State<u16>,
    Query(query): Query<ProxyQuery>,
) -> Response {
    let csp = match query
        .csp
        .as_deref()
        .map(serde_json::from_str::<DeclaredCsp>)
        .transpose()
    {
        Ok(csp) => csp,
        Err(error) => {
            let message = format!("the view's `csp` is invalid: {error}");
            return (StatusCode::BAD_REQUEST, message).into_response();
        }
    };
    // Nested `srcdoc` frames inherit the policy and its `report-uri`, so no script has to monitor
    // the view.
    let directives = build_csp_header(csp.as_ref());
    let policy = format!("{directives}; report-uri /blocked?app={}", query.app);
    let html = include_str!("proxy.html").replace("{port}", &page_port.to_string());
    ([(header::CONTENT_SECURITY_POLICY, policy)], Html(html)).into_response()
}

#[derive(Deserialize)]
struct CspReport {
    #[serde(rename = "csp-report")]
    violation: CspViolation,
}

async fn log_violation(Query(query): Query<ProxyQuery>, body: Bytes) -> StatusCode {
    let Ok(CspReport { violation }) = serde_json::from_slice(&body) else {
        return StatusCode::BAD_REQUEST;
    };
    tracing::warn!(target: "csp", app = %query.app, hint = violation.suggest_fix(), "{violation}");
    StatusCode::NO_CONTENT
}
