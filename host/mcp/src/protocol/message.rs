//! A parsed JSON-RPC message. Values stay unparsed, so that arguments reach the guest unchanged.

use std::borrow::Cow;

use crate::protocol::raw_json::RawJson;

/// The size limit of a progress token or a subscription ID, which every notification repeats.
pub(crate) const MAX_REPEATED_ID_BYTES: usize = 256;

/// A member of a message. `None` if it is absent or, unless noted otherwise, null.
pub(crate) type RawField<'a> = Option<RawJson<'a>>;

/// A request, a notification, or a legacy client's response to a request from the server.
pub(crate) struct RpcMessage<'a> {
    /// A string or an integer. `None` in a notification.
    pub id: RawField<'a>,
    /// `None` in a response.
    pub method: Option<Cow<'a, str>>,
    pub params: MessageParams<'a>,
    pub meta: RequestMeta<'a>,
    /// The `result` of a response.
    pub result: RawField<'a>,
    /// The `error` of a response.
    pub error: RawField<'a>,
}

impl<'a> RpcMessage<'a> {
    /// Returns the method, or an empty string for a response.
    pub(crate) fn method_name(&self) -> &str {
        self.method.as_deref().unwrap_or_default()
    }

    /// Returns the ID as JSON text.
    pub(crate) fn id_json(&self) -> Option<&'a str> {
        self.id.map(RawJson::as_json)
    }

    /// Returns the ID if the message is a request, and so needs a response.
    pub(crate) fn request_id(&self) -> Option<RawJson<'a>> {
        self.id.filter(|_| self.method.is_some())
    }

    /// Returns the progress token, unless it is invalid or too long.
    pub(crate) fn progress_token(&self) -> Option<RawJson<'a>> {
        let token = self.meta.progress_token?;
        (token.as_json().len() <= MAX_REPEATED_ID_BYTES && token.is_valid_id()).then_some(token)
    }
}

/// The union of all methods' parameters.
#[derive(Default)]
pub(crate) struct MessageParams<'a> {
    pub name: RawField<'a>,
    pub arguments: RawField<'a>,
    /// The whole `_meta` object.
    pub meta: RawField<'a>,
    pub uri: RawField<'a>,
    pub cursor: RawField<'a>,
    pub input_responses: RawField<'a>,
    pub request_state: RawField<'a>,
    pub notifications: RawField<'a>,
    /// `ref` of `completion/complete`.
    pub reference: RawField<'a>,
    pub argument: RawField<'a>,
    pub context: RawField<'a>,
    pub protocol_version: RawField<'a>,
    pub capabilities: RawField<'a>,
    pub level: RawField<'a>,
    pub request_id: RawField<'a>,
}

/// The members of `params._meta` that the host reads.
#[derive(Default)]
pub(crate) struct RequestMeta<'a> {
    /// Present even if null, because the key alone marks the message as modern.
    pub protocol_version: RawField<'a>,
    pub client_capabilities: RawField<'a>,
    pub log_level: RawField<'a>,
    pub progress_token: RawField<'a>,
    pub traceparent: RawField<'a>,
    pub tracestate: RawField<'a>,
    /// The name of the app whose view sent the request, as set by the relay.
    pub view_app: RawField<'a>,
}
