//! Binds and serves the preview's two origins: the page with `/mcp`, and the sandbox proxy.

use std::net::Ipv4Addr;

use anyhow::Context;
use axum::{
    Json, Router,
    extract::{Path, State},
    middleware::{from_fn_with_state, map_response_with_state},
    response::{IntoResponse, Response},
    routing::get,
};
use http::{HeaderValue, StatusCode, header};
use serde::Serialize;
use tokio::{net::TcpListener, sync::watch};
use tokio_util::sync::CancellationToken;
use wasmpane_server::{Host, LocalToken};

use crate::{
    access::{add_token_to_url, require_token},
    assets::serve_asset,
    events::{BuildStatus, EventSources, ViewDraft, stream_events},
    journal::LogJournal,
    proxy::build_proxy_router,
};

/// The path of the page that shows one view for a screenshot.
pub(crate) const SCREENSHOT_PAGE_PATH: &str = "/preview/screenshot.html";

/// The listening sockets of a preview, one for each origin.
pub struct PreviewListeners {
    page: TcpListener,
    proxy: TcpListener,
}

impl PreviewListeners {
    /// Binds the page to `port` on 127.0.0.1, and the sandbox proxy to any free port. If `port` is
    /// 0, the page gets a free port too.
    ///
    /// # Errors
    ///
    /// Fails if `port` is in use or not permitted.
    pub async fn bind(port: u16) -> anyhow::Result<Self> {
        Ok(Self {
            page: bind_loopback(port).await?,
            proxy: bind_loopback(0).await?,
        })
    }

    /// The page's origin, such as `http://127.0.0.1:8787`.
    pub fn page_origin(&self) -> anyhow::Result<String> {
        Ok(format!("http://{}", self.page.local_addr()?))
    }

    /// Returns the URL that opens the page. It contains `token`, so it must not be logged.
    pub fn format_page_url(&self, token: &LocalToken) -> anyhow::Result<String> {
        Ok(add_token_to_url(
            &format!("{}/", self.page_origin()?),
            token,
        ))
    }
}

async fn bind_loopback(port: u16) -> anyhow::Result<TcpListener> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .await
        .with_context(|| format!("cannot listen on port {port}"))
}

/// The response of `/preview/setup`, which the page reads before it starts.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
struct PageSetup {
    version: &'static str,
    proxy_origin: String,
    stdio_command: Vec<String>,
}

/// Serves a host's apps together with the preview page.
pub struct PreviewServer {
    /// The host whose apps are shown.
    pub host: Host,
    /// The credential that the page, its data and `/mcp` require.
    pub token: LocalToken,
    /// The log that the page shows. The caller installs a clone of it as a tracing layer.
    pub journal: LogJournal,
    /// The status of the latest build.
    pub build_status: watch::Sender<BuildStatus>,
    /// The views whose files are newer than their apps.
    pub view_drafts: watch::Sender<Vec<ViewDraft>>,
    /// The program and arguments that serve the same apps on stdio, for the "Connect" dialog.
    pub stdio_command: Vec<String>,
}

impl PreviewServer {
    /// Serves on `listeners` until `shutdown` is cancelled.
    ///
    /// # Errors
    ///
    /// Fails on an I/O error of either listener.
    pub async fn serve(
        self,
        listeners: PreviewListeners,
        shutdown: CancellationToken,
    ) -> anyhow::Result<()> {
        let host = self.host.clone();
        let token = self.token.clone();
        let proxy_router = build_proxy_router(listeners.page.local_addr()?.port());
        let proxy_origin = format!("http://{}", listeners.proxy.local_addr()?);
        let page_router = self.into_page_router(proxy_origin)?;
        let page_server = host.serve_loopback(listeners.page, token, page_router, shutdown);
        tokio::select! {
            result = page_server => Ok(result?),
            result = axum::serve(listeners.proxy, proxy_router) => Ok(result?),
        }
    }

    fn into_page_router(self, proxy_origin: String) -> anyhow::Result<Router> {
        // `frame-src` also prevents a view from navigating its proxy frame to another site.
        let policy = HeaderValue::try_from(format!(
            "default-src 'self'; img-src 'self' data:; media-src data:; \
             frame-src {proxy_origin}; frame-ancestors 'none'"
        ))?;
        let setup = PageSetup {
            version: env!("CARGO_PKG_VERSION"),
            proxy_origin,
            stdio_command: self.stdio_command,
        };
        let event_sources = EventSources {
            host: self.host,
            journal: self.journal,
            build_status: self.build_status,
            view_drafts: self.view_drafts,
        };
        Ok(Router::new()
            .route("/", get(async || serve_asset("index.html")))
            .route(
                SCREENSHOT_PAGE_PATH,
                get(async || serve_asset("screenshot.html")),
            )
            .route("/preview/setup", get(Json(setup)))
            .route("/preview/events", get(stream_events))
            // This applies only to the routes above it.
            .route_layer(from_fn_with_state(self.token, require_token))
            .route("/preview/{*path}", get(serve_subresource))
            .layer(map_response_with_state(policy, add_security_headers))
            .with_state(event_sources))
    }
}

/// Serves a script, a style sheet or an image. The browser requests these without the token, and
/// they contain no data.
async fn serve_subresource(Path(path): Path<String>) -> Response {
    if path.ends_with(".html") {
        return StatusCode::NOT_FOUND.into_response();
    }
    serve_asset(&path)
}

async fn add_security_headers(
    State(policy): State<HeaderValue>,
    mut response: Response,
) -> Response {
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_SECURITY_POLICY, policy);
    // The page's URL contains the token, and a view can read its proxy's `document.referrer`.
    headers.insert(
        header::REFERRER_POLICY,
        HeaderValue::from_static("strict-origin"),
    );
    response
}
