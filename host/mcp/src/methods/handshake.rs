//! The methods that describe the server: `server/discover` and the legacy `initialize`.

use std::time::Duration;

use wasmpane_model::json::{JsonMembers, JsonWriter};

use crate::catalog::LoadedApp;
use crate::encode::envelope::{CacheHint, ResultEnvelope};
use crate::encode::error::RpcError;
use crate::encode::payload::McpReply;
use crate::protocol::negotiation::NegotiatedParams;
use crate::protocol::params::{parse_required_string, require_object};
use crate::protocol::request::RequestContext;
use crate::version::ProtocolVersion;

/// A reload can add any kind of item, so all capabilities are always declared.
const SERVER_CAPABILITIES: &str = concat!(
    r#"{"tools":{"listChanged":true},"resources":{"listChanged":true,"subscribe":true},"#,
    r#""prompts":{"listChanged":true},"completions":{},"logging":{},"#,
    r#""extensions":{"io.modelcontextprotocol/ui":{"mimeTypes":["text/html;profile=mcp-app"]}}}"#,
);

/// Long enough for cached apps to load. Clients time out if a handshake waits for a compilation.
const CATALOG_LOAD_TIMEOUT: Duration = Duration::from_millis(250);

pub(crate) async fn discover_server(request: &RequestContext<'_>) -> Result<McpReply, RpcError> {
    let description = describe_endpoint(request).await?;
    let envelope = description.build_envelope(request);
    let mut writer = envelope.begin_cacheable_result(CacheHint::UNCACHED);
    writer
        .write_raw(r#""supportedVersions":"#)
        .write_value(&ProtocolVersion::SUPPORTED_NAMES);
    description.write_members(&mut writer);
    Ok(envelope.finish_cacheable_result(writer))
}

pub(crate) async fn initialize_session(request: &RequestContext<'_>) -> Result<McpReply, RpcError> {
    let params = &request.message.params;
    let requested_version = parse_required_string("protocolVersion", params.protocol_version)?;
    let capabilities = require_object("capabilities", params.capabilities)?;
    let version =
        ProtocolVersion::parse_legacy(&requested_version).unwrap_or(ProtocolVersion::V2025_11_25);
    let negotiated = NegotiatedParams::new(version, capabilities.as_json());
    // This precedes the first await, because the client may already have sent its next request.
    if let Some(session) = &request.client.session {
        session.set_negotiated_params(negotiated.clone());
    }

    let description = describe_endpoint(request).await?;
    let envelope = description.build_envelope(request);
    let mut writer = envelope.begin_result();
    writer
        .write_raw(r#""protocolVersion":"#)
        .write_string(version.as_str());
    writer.write_raw(r#","serverInfo":"#);
    envelope.write_server_info(&mut writer);
    description.write_members(&mut writer);
    let mut reply = envelope.finish_result(writer, "");

    // A connection already has a session.
    if request.client.session.is_none() {
        let context = request.context;
        let tenant = context.catalog.tenant();
        let owner = context.to_session_owner();
        let session_id = context
            .server
            .sessions
            .create_session(tenant, owner, negotiated)
            .await?;
        reply.session_id = Some(session_id);
    }
    Ok(reply)
}

/// The parts of a handshake result that depend on the apps that the caller can see.
#[derive(Default)]
struct EndpointDescription {
    /// What the app of a single-app endpoint adds to `serverInfo`.
    server_info: JsonMembers,
    instructions: String,
}

impl EndpointDescription {
    fn build_envelope<'a>(&'a self, request: &RequestContext<'a>) -> ResultEnvelope<'a> {
        ResultEnvelope {
            server_info_members: &self.server_info,
            ..request.result_envelope()
        }
    }

    /// Writes `capabilities` and `instructions`, each with a leading comma.
    fn write_members(&self, writer: &mut JsonWriter) {
        writer
            .write_raw(r#","capabilities":"#)
            .write_raw(SERVER_CAPABILITIES);
        if !self.instructions.is_empty() {
            writer
                .write_raw(r#","instructions":"#)
                .write_string(&self.instructions);
        }
    }
}

/// Returns an empty description if the apps do not load within [`CATALOG_LOAD_TIMEOUT`].
async fn describe_endpoint(request: &RequestContext<'_>) -> Result<EndpointDescription, RpcError> {
    let endpoint =
        match tokio::time::timeout(CATALOG_LOAD_TIMEOUT, request.wait_for_endpoint()).await {
            Ok(endpoint) => endpoint?,
            Err(_elapsed) => return Ok(EndpointDescription::default()),
        };
    let context = request.context;
    let is_visible = |app: &LoadedApp| context.caller.has_scopes(&app.config.scopes);
    let server_info = match endpoint.apps() {
        [published] if context.app.is_some() && is_visible(&published.app) => {
            published.app.validated.server_info.clone()
        }
        _ => JsonMembers::default(),
    };
    Ok(EndpointDescription {
        server_info,
        instructions: endpoint.build_instructions(is_visible),
    })
}
