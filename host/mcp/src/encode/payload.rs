//! Serialized messages to a client, and the reply that a transport gets for each message.

use bytes::Bytes;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use wasmpane_model::json::JsonWriter;

/// Carries the messages that precede a reply: notifications, and requests to a legacy client.
pub type OutboundSender = mpsc::Sender<MessagePayload>;

/// One serialized JSON-RPC message, without line breaks.
///
/// It has three parts, so that a cached list or view is shared between replies and never copied.
#[derive(Debug)]
pub struct MessagePayload {
    prefix: Vec<u8>,
    shared: Bytes,
    suffix: &'static str,
}

impl MessagePayload {
    pub(crate) fn from_parts(prefix: JsonWriter, shared: Bytes, suffix: &'static str) -> Self {
        Self {
            prefix: prefix.into_bytes(),
            shared,
            suffix,
        }
    }

    pub(crate) fn from_value(message: &Value) -> Self {
        Self::from(message.to_string().into_bytes())
    }

    pub(crate) fn new_notification(method: &str, params: Value) -> Self {
        Self::from_value(&json!({"jsonrpc": "2.0", "method": method, "params": params}))
    }

    /// Returns the total length of the parts.
    #[inline]
    pub fn size_bytes(&self) -> usize {
        self.prefix.len() + self.shared.len() + self.suffix.len()
    }

    /// Attaches `guard`, which is dropped when the payload and its parts have been dropped.
    pub fn with_guard(self, guard: impl Send + 'static) -> Self {
        let guarded = GuardedBytes {
            bytes: self.shared,
            _guard: guard,
        };
        Self {
            shared: Bytes::from_owner(guarded),
            ..self
        }
    }

    /// Returns the parts, whose concatenation is the message. Some may be empty.
    #[inline]
    pub fn into_parts(self) -> [Bytes; 3] {
        [self.prefix.into(), self.shared, self.suffix.into()]
    }
}

impl From<Vec<u8>> for MessagePayload {
    #[inline]
    fn from(message: Vec<u8>) -> Self {
        Self {
            prefix: message,
            shared: Bytes::new(),
            suffix: "",
        }
    }
}

impl From<JsonWriter> for MessagePayload {
    #[inline]
    fn from(writer: JsonWriter) -> Self {
        Self::from(writer.into_bytes())
    }
}

struct GuardedBytes<G> {
    bytes: Bytes,
    _guard: G,
}

impl<G> AsRef<[u8]> for GuardedBytes<G> {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// The class of a reply, for a transport that has status codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReplyStatus {
    /// A result, or an error that only the JSON-RPC layer reports.
    Ok,
    /// There is no response: the message was not a request.
    Accepted,
    /// There is no response: the client cancelled the request.
    Cancelled,
    /// The message or its headers violate the protocol.
    BadRequest,
    /// The caller lacks [`McpReply::missing_scopes`].
    Forbidden,
    /// The method, the session or the endpoint's app does not exist.
    NotFound,
    /// A capacity limit is reached. The same request may succeed later.
    Overloaded,
}

/// The result of handling one message or batch.
#[derive(Debug)]
pub struct McpReply {
    /// The class of the reply.
    pub status: ReplyStatus,
    /// The JSON-RPC response. `None` if the status is `Accepted` or `Cancelled`.
    pub payload: Option<MessagePayload>,
    /// Whether the response is a JSON-RPC error or a tool result with `isError`.
    pub is_error: bool,
    /// The ID of the session that an `initialize` request created.
    pub session_id: Option<String>,
    /// The scopes that the caller's credential needs for a retry to succeed.
    pub missing_scopes: Vec<String>,
}

impl McpReply {
    pub(crate) fn new_cancelled() -> Self {
        Self {
            status: ReplyStatus::Cancelled,
            ..Self::new_accepted()
        }
    }

    pub(crate) fn new_accepted() -> Self {
        Self {
            status: ReplyStatus::Accepted,
            payload: None,
            is_error: false,
            session_id: None,
            missing_scopes: Vec::new(),
        }
    }
}

impl From<MessagePayload> for McpReply {
    #[inline]
    fn from(payload: MessagePayload) -> Self {
        Self {
            status: ReplyStatus::Ok,
            payload: Some(payload),
            is_error: false,
            session_id: None,
            missing_scopes: Vec::new(),
        }
    }
}
