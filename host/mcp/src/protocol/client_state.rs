//! Classifies a message as modern or legacy, and determines what is known about its client.
//!
//! A modern request declares everything in `_meta`. For a legacy request it comes from the session.
//! Method handlers see the same [`ClientState`] in both cases.

use std::sync::Arc;

use http::HeaderMap;

use crate::encode::error::RpcError;
use crate::protocol::endpoint::{EndpointContext, MessageSource, find_session};
use crate::protocol::headers::{
    has_modern_version_header, parse_legacy_version_header, validate_modern_headers,
    validate_modern_version,
};
use crate::protocol::log_level::McpLogLevel;
use crate::protocol::message::RpcMessage;
use crate::protocol::raw_json::RawJson;
use crate::protocol::session::ClientSession;
use crate::version::ProtocolVersion;

const NO_CAPABILITIES: &str = "{}";

/// What is known about the client that sent a message.
pub(crate) struct ClientState {
    pub version: ProtocolVersion,
    /// The client's capabilities, as a JSON object.
    pub capabilities: Arc<str>,
    /// The lowest level of the log messages to send, or `None` to send none.
    pub log_level: Option<McpLogLevel>,
    pub session: Option<Arc<ClientSession>>,
}

/// Applies the validation of the message's protocol version, and returns the client's state.
pub(crate) async fn resolve_client_state(
    context: &EndpointContext,
    source: &MessageSource,
    message: &RpcMessage<'_>,
) -> Result<ClientState, RpcError> {
    let is_modern = message.meta.protocol_version.is_some()
        || source.as_headers().is_some_and(has_modern_version_header);
    if is_modern {
        return resolve_modern_client(source, message);
    }
    match source {
        MessageSource::Connection(session) => {
            let session = Some(Arc::clone(session));
            Ok(build_legacy_state(session, ProtocolVersion::V2025_11_25))
        }
        // A handshake negotiates the version and creates a session, regardless of its headers.
        MessageSource::Headers(_) if message.method_name() == "initialize" => {
            Ok(build_legacy_state(None, ProtocolVersion::V2025_03_26))
        }
        MessageSource::Headers(headers) => {
            // The version header was introduced after 2025-03-26, so its absence implies that one.
            let header_version =
                parse_legacy_version_header(headers)?.unwrap_or(ProtocolVersion::V2025_03_26);
            let session = find_session(context, headers).await?;
            Ok(build_legacy_state(session, header_version))
        }
    }
}

/// Uses `default_version` unless `session` has negotiated a version.
fn build_legacy_state(
    session: Option<Arc<ClientSession>>,
    default_version: ProtocolVersion,
) -> ClientState {
    let negotiated = session
        .as_deref()
        .and_then(ClientSession::negotiated_params);
    let (version, capabilities) = match negotiated {
        Some(params) => (params.version, params.capabilities),
        None => (default_version, NO_CAPABILITIES.into()),
    };
    ClientState {
        version,
        capabilities,
        log_level: session.as_deref().and_then(ClientSession::log_level),
        session,
    }
}

fn resolve_modern_client(
    source: &MessageSource,
    message: &RpcMessage<'_>,
) -> Result<ClientState, RpcError> {
    // Notifications and responses have no required `_meta` or headers.
    let (capabilities, log_level) = match message.request_id() {
        Some(_) => validate_modern_request(message, source.as_headers())?,
        None => (NO_CAPABILITIES, None),
    };
    Ok(ClientState {
        version: ProtocolVersion::MODERN,
        capabilities: capabilities.into(),
        log_level,
        session: source.as_connection().cloned(),
    })
}

/// Validates `_meta` and then `headers`, in the order that the protocol specifies. Returns the
/// client's capabilities as JSON, and its log level.
fn validate_modern_request<'a>(
    message: &RpcMessage<'a>,
    headers: Option<&HeaderMap>,
) -> Result<(&'a str, Option<McpLogLevel>), RpcError> {
    let meta = &message.meta;
    if message.method_name() == "initialize" && meta.protocol_version.is_none() {
        return Err(RpcError::header_mismatch(
            "this protocol version has no `initialize`; leave out the version header",
        ));
    }
    let version = meta
        .protocol_version
        .and_then(RawJson::decode_string)
        .ok_or_else(|| build_meta_error("protocolVersion"))?;
    let capabilities = meta
        .client_capabilities
        .filter(|value| value.is_object())
        .ok_or_else(|| build_meta_error("clientCapabilities"))?;
    let log_level = meta
        .log_level
        .map(|level| serde_json::from_str(level.as_json()))
        .transpose()
        .map_err(|_| build_meta_error("logLevel"))?;
    match headers {
        Some(headers) => validate_modern_headers(headers, &version, message)?,
        None => validate_modern_version(&version)?,
    }
    Ok((capabilities.as_json(), log_level))
}

fn build_meta_error(key: &str) -> RpcError {
    RpcError::invalid_meta(format_args!(
        "params._meta needs a valid \"io.modelcontextprotocol/{key}\""
    ))
}
