//! The interface through which the host collects metrics and traces of requests.

use std::borrow::Cow;
use std::time::Instant;

use http::HeaderMap;
use wasmpane_model::{AppName, TenantName};
use wasmpane_runtime::CallError;

use crate::protocol::message::{RawField, RpcMessage};
use crate::version::ProtocolVersion;

/// Receives telemetry. The methods run on the request's task and must not block.
pub trait RequestObserver: Send + Sync {
    /// Records a request that has finished or was cancelled.
    fn record_request(&self, record: &RequestRecord<'_>);

    /// Counts a call that the sandbox rejected or terminated. A client sees it as an ordinary tool
    /// error, but an operator needs to distinguish the two.
    fn count_call_error(&self, error: &CallError);
}

/// How a request ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RequestOutcome {
    /// A successful result.
    Ok,
    /// A tool result with `isError`.
    ToolError,
    /// A JSON-RPC error.
    Error,
    /// The request was cancelled before it had a response.
    Cancelled,
}

impl RequestOutcome {
    /// Returns the label for metrics, spans and logs.
    #[inline]
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::ToolError => "tool_error",
            Self::Error => "error",
            Self::Cancelled => "cancelled",
        }
    }
}

/// The item that a request addressed, under the name or URI that the client sent.
#[derive(Clone, Debug, PartialEq)]
pub enum RequestTarget<'a> {
    /// The name in `tools/call`.
    Tool(Cow<'a, str>),
    /// The name in `prompts/get`.
    Prompt(Cow<'a, str>),
    /// The URI in `resources/read`.
    Resource(Cow<'a, str>),
}

/// A request that has finished or was cancelled.
///
/// The methods decode their values on demand. Those values come from the client, and only the size
/// limit of a request bounds their length.
pub struct RequestRecord<'a> {
    /// The method, or `_OTHER` for an unknown one, so that a client cannot create new labels.
    pub method: &'static str,
    /// The protocol version of the request.
    pub protocol_version: ProtocolVersion,
    /// The tenant whose endpoint received the request.
    pub tenant: &'a TenantName,
    /// The app that owns the addressed tool, prompt or resource, if there is one.
    pub app: Option<&'a AppName>,
    /// How the request ended.
    pub outcome: RequestOutcome,
    /// The JSON-RPC error code, if the outcome is [`RequestOutcome::Error`].
    pub error_code: Option<i32>,
    /// When the request was dispatched to its handler.
    pub start_time: Instant,
    pub(crate) message: &'a RpcMessage<'a>,
    pub(crate) headers: Option<&'a HeaderMap>,
}

impl<'a> RequestRecord<'a> {
    /// Returns the JSON-RPC ID: the content of a string, or the digits of an integer.
    pub fn get_request_id(&self) -> Option<Cow<'a, str>> {
        let id = self.message.id?;
        Some(id.decode_string().unwrap_or(Cow::Borrowed(id.as_json())))
    }

    /// Returns whether the request arrived over HTTP.
    pub fn is_http(&self) -> bool {
        self.headers.is_some()
    }

    /// Returns the addressed tool, prompt or resource, if it exists.
    pub fn get_target(&self) -> Option<RequestTarget<'a>> {
        // Only a request that resolved to an app names an existing item.
        self.app?;
        let params = &self.message.params;
        match self.method {
            "tools/call" => params.name?.decode_string().map(RequestTarget::Tool),
            "prompts/get" => params.name?.decode_string().map(RequestTarget::Prompt),
            "resources/read" => params.uri?.decode_string().map(RequestTarget::Resource),
            _ => None,
        }
    }

    /// Returns the W3C `traceparent` from `_meta`, or else from the headers.
    pub fn get_traceparent(&self) -> Option<Cow<'a, str>> {
        self.get_trace_field("traceparent", self.message.meta.traceparent)
    }

    /// Returns the W3C `tracestate`, from the same source as [`Self::get_traceparent`].
    pub fn get_tracestate(&self) -> Option<Cow<'a, str>> {
        self.get_trace_field("tracestate", self.message.meta.tracestate)
    }

    fn get_trace_field(&self, header: &str, meta_field: RawField<'a>) -> Option<Cow<'a, str>> {
        match self.headers {
            Some(headers) if self.message.meta.traceparent.is_none() => {
                headers.get(header)?.to_str().ok().map(Cow::Borrowed)
            }
            _ => meta_field?.decode_string(),
        }
    }
}
