//! An axum service that mounts wasmpane at `/mcp`, behind its own authentication.
//!
//! ```sh
//! EMBED_TOKENS=alice=first-secret,bob=second-secret embed 127.0.0.1:3000 data board.wasm
//! ```

mod auth;

use std::env;
use std::sync::Arc;

use anyhow::{Context, bail};
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Extension, Json, Router, middleware};
use serde_json::Value;
use tokio::net::TcpListener;
use wasmpane::{Caller, Host};

use crate::auth::{TokenTable, authenticate_request};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    // wasmpane logs through this subscriber, and runs on this runtime.
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .init();

    let arguments: Vec<String> = env::args().skip(1).collect();
    let [address, data_directory, app_paths @ ..] = arguments.as_slice() else {
        bail!("usage: embed ADDRESS DATA_DIRECTORY APP.wasm...");
    };
    let tokens = env::var("EMBED_TOKENS").context("set EMBED_TOKENS to USER=TOKEN,USER=TOKEN")?;
    let tokens = Arc::new(TokenTable::parse(&tokens)?);

    let mut builder = Host::builder().data_directory(data_directory);
    for path in app_paths {
        builder = builder.app(path);
    }
    let host = builder.build().await?;

    // The layer applies to the routes above it, so `/` is public.
    let router = Router::new()
        .nest_service("/mcp", host.service())
        .route("/tools", get(list_tool_names))
        .route_layer(middleware::map_request_with_state(
            tokens,
            authenticate_request,
        ))
        .route("/", get(async || "MCP is at /mcp\n"))
        .with_state(host.clone());

    let listener = TcpListener::bind(address).await?;
    tracing::info!("listening on http://{}/mcp", listener.local_addr()?);
    axum::serve(listener, router)
        .with_graceful_shutdown(async move {
            let _ = tokio::signal::ctrl_c().await;
            // Otherwise an open notification stream would delay the shutdown forever.
            host.begin_shutdown();
        })
        .await?;
    Ok(())
}

/// An ordinary route that uses the apps in process, as the authenticated user.
async fn list_tool_names(
    State(host): State<Host>,
    Extension(caller): Extension<Caller>,
) -> Result<Json<Vec<Value>>, (StatusCode, String)> {
    match host.client(caller).list_tools().await {
        Ok(tools) => Ok(Json(
            tools.iter().map(|tool| tool["name"].clone()).collect(),
        )),
        Err(error) => Err((StatusCode::INTERNAL_SERVER_ERROR, error.message)),
    }
}
