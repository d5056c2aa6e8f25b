//! The official Rust SDK with no sandbox, in its fastest form: stateless, JSON replies, one thread
//! and mimalloc.
//!
//!     server http|stdio [DIR]
//!
//! It has the tools and views of the test apps `echo-rust` and `workload`. With DIR, it lists the
//! tools and serves the views of DIR/app.json instead.

mod tools;

use std::{collections::HashMap, env, fs, path::Path, sync::Arc};

use axum::serve::ListenerExt;
use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    handler::server::tool::{ToolCallContext, ToolRouter},
    model::*,
    service::RequestContext,
    transport::{
        StreamableHttpServerConfig, StreamableHttpService,
        streamable_http_server::session::never::NeverSessionManager,
    },
};
use serde::Deserialize;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Built once and shared by all requests.
#[derive(Clone, Copy)]
struct PeerServer(&'static PeerCatalog);

struct PeerCatalog {
    router: ToolRouter<PeerServer>,
    listed: Vec<Tool>,
    views: HashMap<String, String>,
}

#[derive(Deserialize)]
struct AppJson {
    tools: Vec<Tool>,
    resources: Vec<ViewFile>,
}

#[derive(Deserialize)]
struct ViewFile {
    uri: String,
    file: String,
}

impl ServerHandler for PeerServer {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(
            ServerCapabilities::builder()
                .enable_tools()
                .enable_resources()
                .build(),
        )
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        self.0
            .router
            .call(ToolCallContext::new(self, request, context))
            .await
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.0.listed.clone()))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let html = self
            .0
            .views
            .get(&request.uri)
            .cloned()
            .or_else(|| tools::generate_view(&request.uri));
        let html = html.ok_or_else(|| ErrorData::resource_not_found("no such view", None))?;
        Ok(ReadResourceResult::new(vec![
            ResourceContents::text(html, request.uri).with_mime_type("text/html;profile=mcp-app"),
        ])
        .into())
    }
}

fn load_catalog(directory: Option<&Path>) -> anyhow::Result<PeerCatalog> {
    let router = PeerServer::tool_router();
    let Some(directory) = directory else {
        return Ok(PeerCatalog {
            listed: router.list_all(),
            router,
            views: HashMap::new(),
        });
    };
    let app: AppJson = serde_json::from_slice(&fs::read(directory.join("app.json"))?)?;
    let views = app
        .resources
        .into_iter()
        .map(|view| Ok((view.uri, fs::read_to_string(directory.join(view.file))?)));
    Ok(PeerCatalog {
        router,
        listed: app.tools,
        views: views.collect::<anyhow::Result<_>>()?,
    })
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let peer = PeerServer(Box::leak(Box::new(load_catalog(
        env::args().nth(2).as_deref().map(Path::new),
    )?)));
    if env::args().nth(1).as_deref() == Some("stdio") {
        peer.serve(rmcp::transport::stdio())
            .await?
            .waiting()
            .await?;
        return Ok(());
    }
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true);
    let service = StreamableHttpService::new(
        move || Ok(peer),
        Arc::new(NeverSessionManager::default()),
        config,
    );
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    eprintln!("listening on http://{}/mcp", listener.local_addr()?);
    let listener = listener.tap_io(|stream| {
        let _ = stream.set_nodelay(true);
    });
    Ok(axum::serve(listener, axum::Router::new().route_service("/mcp", service)).await?)
}
