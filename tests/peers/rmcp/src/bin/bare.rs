//! The baseline: an axum server that reads each request and responds with the bytes of one file.
//!
//!     bare REPLY

use std::{env, fs};

use axum::{
    body::Bytes, extract::DefaultBodyLimit, http::header::CONTENT_TYPE, routing::post,
    serve::ListenerExt,
};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let reply = Bytes::from(fs::read(env::args().nth(1).unwrap_or_default())?);
    let handler = post(async move |_: Bytes| ([(CONTENT_TYPE, "application/json")], reply))
        .layer(DefaultBodyLimit::disable());
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    eprintln!("listening on http://{}/mcp", listener.local_addr()?);
    let listener = listener.tap_io(|stream| {
        let _ = stream.set_nodelay(true);
    });
    Ok(axum::serve(listener, axum::Router::new().route("/mcp", handler)).await?)
}
