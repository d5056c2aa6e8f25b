//! Lists a server's tools and resources with rmcp, calls and reads each, and prints the results as
//! JSON.
//!
//! Usage: `client VERSION (URL | COMMAND ARGUMENT...)`

use anyhow::{Context, bail};
use rmcp::model::{CallToolRequestParams, ProtocolVersion, ReadResourceRequestParams};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt};
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess};
use serde_json::json;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let arguments: Vec<String> = std::env::args().collect();
    let [_, version, server, server_arguments @ ..] = arguments.as_slice() else {
        bail!("usage: client VERSION (URL | COMMAND ARGUMENT...)");
    };
    let lifecycle = if version == ProtocolVersion::V_2026_07_28.as_str() {
        ClientLifecycleMode::Discover {
            preferred_versions: vec![ProtocolVersion::V_2026_07_28],
        }
    } else {
        ClientLifecycleMode::Initialize
    };
    let client = if server.starts_with("http://") {
        ().serve_with_lifecycle(
            StreamableHttpClientTransport::from_uri(server.as_str()),
            lifecycle,
        )
        .await?
    } else {
        let mut command = tokio::process::Command::new(server);
        command.args(server_arguments);
        ().serve_with_lifecycle(TokioChildProcess::new(command)?, lifecycle)
            .await?
    };

    let tools = client.list_all_tools().await?;
    let mut results = Vec::new();
    for tool in &tools {
        results.push(
            client
                .call_tool(CallToolRequestParams::new(tool.name.clone()))
                .await?,
        );
    }
    let resources = client.list_all_resources().await?;
    let mut contents = Vec::new();
    for resource in &resources {
        contents.extend(
            client
                .read_resource(ReadResourceRequestParams::new(&resource.uri))
                .await?
                .contents,
        );
    }
    let version = &client
        .peer_info()
        .context("the server sent no server info")?
        .protocol_version;
    let report = json!({
        "version": version,
        "tools": tools,
        "results": results,
        "resources": resources,
        "contents": contents,
    });
    println!("{report}");
    client.cancel().await?;
    Ok(())
}
