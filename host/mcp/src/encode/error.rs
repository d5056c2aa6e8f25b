//! JSON-RPC errors: the code and reply status of each kind, and their serialization.

use std::fmt::Display;

use bytesize::ByteSize;
use serde::Deserialize;
use serde_json::{Value, json};
use wasmpane_model::json::JsonWriter;
use wasmpane_model::sanitize_text;

use crate::encode::payload::{McpReply, MessagePayload, ReplyStatus};
use crate::version::ProtocolVersion;

// Defined by JSON-RPC.
const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;
const METHOD_NOT_FOUND: i32 = -32601;
const INVALID_PARAMS: i32 = -32602;
const INTERNAL_ERROR: i32 = -32603;

// Defined by MCP.
const LEGACY_RESOURCE_NOT_FOUND: i32 = -32002;
const HEADER_MISMATCH: i32 = -32020;
const MISSING_CLIENT_CAPABILITY: i32 = -32021;
const UNSUPPORTED_PROTOCOL_VERSION: i32 = -32022;

// Defined by this server, outside the reserved range.
const INSUFFICIENT_SCOPE: i32 = 403;

/// Serializes a transport's own rejection of a request, such as a failed authentication, as an
/// "invalid request" error without an ID, which MCP clients can display.
pub fn encode_rejection(message: impl Display) -> MessagePayload {
    RpcError::invalid_request(message).encode_response(None)
}

/// Serializes the rejection of a request that is larger than `limit_bytes`.
pub fn encode_size_rejection(limit_bytes: usize) -> MessagePayload {
    let limit = ByteSize(limit_bytes as u64);
    encode_rejection(format_args!(
        "the request is larger than {limit}; send less, or raise limits.request"
    ))
}

/// A JSON-RPC error, with the status of the reply that carries it.
// Boxed, so that the `Result`s and futures of the success path stay small.
#[derive(Debug)]
pub struct RpcError(Box<RpcErrorDetails>);

#[derive(Debug)]
struct RpcErrorDetails {
    status: ReplyStatus,
    code: i32,
    message: String,
    /// Omitted from the response if null.
    data: Value,
}

impl RpcError {
    fn new(status: ReplyStatus, code: i32, message: impl Display) -> Self {
        Self(Box::new(RpcErrorDetails {
            status,
            code,
            message: sanitize_text(message),
            data: Value::Null,
        }))
    }

    /// Returns the JSON-RPC error code.
    pub(crate) fn code(&self) -> i32 {
        self.0.code
    }

    fn with_data(mut self, data: Value) -> Self {
        self.0.data = data;
        self
    }

    pub(crate) fn invalid_json(cause: impl Display) -> Self {
        let message = format_args!("the message is not valid JSON: {cause}");
        Self::new(ReplyStatus::BadRequest, PARSE_ERROR, message)
    }

    pub(crate) fn invalid_request(message: impl Display) -> Self {
        Self::new(ReplyStatus::BadRequest, INVALID_REQUEST, message)
    }

    /// The session or the endpoint's app does not exist.
    pub(crate) fn not_found(message: impl Display) -> Self {
        Self::new(ReplyStatus::NotFound, INVALID_REQUEST, message)
    }

    pub(crate) fn capacity_exceeded(cause: &str) -> Self {
        let message = format_args!("{cause}; try again later");
        Self::new(ReplyStatus::Overloaded, INVALID_REQUEST, message)
    }

    pub(crate) fn invalid_meta(message: impl Display) -> Self {
        Self::new(ReplyStatus::BadRequest, INVALID_PARAMS, message)
    }

    pub(crate) fn header_mismatch(message: impl Display) -> Self {
        Self::new(ReplyStatus::BadRequest, HEADER_MISMATCH, message)
    }

    /// `required` has the structure of a client's `capabilities`.
    pub(crate) fn missing_capability(required: Value) -> Self {
        let message = format_args!("the app needs the client capability {required}");
        Self::new(ReplyStatus::BadRequest, MISSING_CLIENT_CAPABILITY, message)
            .with_data(json!({"requiredCapabilities": required}))
    }

    pub(crate) fn unsupported_version(requested: &str) -> Self {
        let modern = ProtocolVersion::MODERN.as_str();
        let supported = ProtocolVersion::SUPPORTED_NAMES;
        let message = format_args!(
            "protocol version {requested:?} is not served in this form; use {modern}, or \
             `initialize` for an earlier version"
        );
        Self::new(
            ReplyStatus::BadRequest,
            UNSUPPORTED_PROTOCOL_VERSION,
            message,
        )
        .with_data(json!({"supported": supported, "requested": requested}))
    }

    pub(crate) fn unknown_method(method: &str, version: ProtocolVersion) -> Self {
        // A legacy client interprets "not found" as the end of its session.
        let status = if version.is_modern() {
            ReplyStatus::NotFound
        } else {
            ReplyStatus::Ok
        };
        let version = version.as_str();
        let message = format_args!("there is no method {method:?} in protocol version {version}");
        Self::new(status, METHOD_NOT_FOUND, message)
    }

    pub(crate) fn invalid_params(message: impl Display) -> Self {
        Self::new(ReplyStatus::Ok, INVALID_PARAMS, message)
    }

    pub(crate) fn unknown_resource(uri: &str, version: ProtocolVersion) -> Self {
        let code = if version.is_modern() {
            INVALID_PARAMS
        } else {
            LEGACY_RESOURCE_NOT_FOUND
        };
        let message = format_args!("there is no resource {uri:?}");
        Self::new(ReplyStatus::Ok, code, message).with_data(json!({"uri": uri}))
    }

    pub(crate) fn missing_scopes(scopes: &[String]) -> Self {
        let scope_list = scopes.join(" ");
        let message = format_args!("this needs a credential with the scopes {scope_list}");
        Self::new(ReplyStatus::Forbidden, INSUFFICIENT_SCOPE, message)
            .with_data(json!({"scopes": scopes}))
    }

    pub(crate) fn internal_error(message: impl Display) -> Self {
        Self::new(ReplyStatus::Ok, INTERNAL_ERROR, format_args!("{message:#}"))
    }

    /// Converts the error to a reply without a request ID.
    pub fn into_reply(self) -> McpReply {
        self.into_reply_with_id(None)
    }

    /// Converts the error to a reply. `id_json` is the request's ID, if it could be parsed.
    pub(crate) fn into_reply_with_id(self, id_json: Option<&str>) -> McpReply {
        McpReply {
            status: self.0.status,
            payload: Some(self.encode_response(id_json)),
            is_error: true,
            session_id: None,
            missing_scopes: Vec::deserialize(&self.0.data["scopes"]).unwrap_or_default(),
        }
    }

    fn encode_response(&self, id_json: Option<&str>) -> MessagePayload {
        let details = &self.0;
        let mut writer = JsonWriter::new();
        writer.write_raw(r#"{"jsonrpc":"2.0""#);
        if let Some(id_json) = id_json {
            writer.write_raw(r#","id":"#).write_raw(id_json);
        }
        writer
            .write_raw(r#","error":{"code":"#)
            .write_value(&details.code);
        writer
            .write_raw(r#","message":"#)
            .write_string(&details.message);
        if !details.data.is_null() {
            writer.write_raw(r#","data":"#).write_value(&details.data);
        }
        writer.write_raw("}}");
        writer.into()
    }
}
