//! JSON-RPC batches, which only protocol version 2025-03-26 has. Their messages run sequentially.

use serde_json::value::RawValue;

use crate::dispatch::router::dispatch_message;
use crate::encode::error::RpcError;
use crate::encode::payload::{McpReply, MessagePayload, OutboundSender, ReplyStatus};
use crate::protocol::endpoint::{EndpointContext, MessageSource};
use crate::protocol::headers::parse_legacy_version_header;
use crate::protocol::message::RpcMessage;
use crate::protocol::parser::parse_message;

const MAX_BATCH_MESSAGES: usize = 32;
/// All responses are buffered until the last one is ready. Once they exceed this size, the
/// remaining requests are rejected.
const MAX_BATCH_RESPONSE_BYTES: usize = 4 << 20;

/// Handles `text`, a JSON array of messages, and returns the array of their responses.
pub(super) async fn dispatch_batch(
    context: &EndpointContext,
    source: &MessageSource,
    text: &str,
    outbound: &OutboundSender,
) -> McpReply {
    let elements: Vec<&RawValue> = match serde_json::from_str(text) {
        Ok(elements) => elements,
        Err(error) => return RpcError::invalid_json(error).into_reply(),
    };
    if !supports_batches(source) || !(1..=MAX_BATCH_MESSAGES).contains(&elements.len()) {
        return reject_batch();
    }
    let messages: Vec<_> = elements
        .iter()
        .map(|element| parse_message(element.get()))
        .collect();
    if !messages.iter().flatten().all(is_allowed_in_batch) {
        return reject_batch();
    }

    let mut responses = Vec::new();
    let mut has_cancelled_request = false;
    for message in messages {
        let is_full = responses.len() > MAX_BATCH_RESPONSE_BYTES;
        let reply = match message {
            Ok(message) if is_full && message.request_id().is_some() => reject_overflow(&message),
            Ok(message) => dispatch_message(context, source, &message, outbound).await,
            Err(invalid) => invalid.into_reply(),
        };
        // The session or the endpoint's app is gone, which applies to the whole batch.
        if reply.status == ReplyStatus::NotFound {
            return reply;
        }
        has_cancelled_request |= reply.status == ReplyStatus::Cancelled;
        if let Some(payload) = reply.payload {
            responses.push(if responses.is_empty() { b'[' } else { b',' });
            for part in payload.into_parts() {
                responses.extend_from_slice(&part);
            }
        }
    }
    if responses.is_empty() && has_cancelled_request {
        return McpReply::new_cancelled();
    }
    if responses.is_empty() {
        return McpReply::new_accepted();
    }
    responses.push(b']');
    MessagePayload::from(responses).into()
}

fn supports_batches(source: &MessageSource) -> bool {
    match source {
        MessageSource::Connection(session) => session
            .negotiated_params()
            .is_some_and(|params| params.version.supports_batches()),
        MessageSource::Headers(headers) => match parse_legacy_version_header(headers) {
            Ok(Some(version)) => version.supports_batches(),
            // The absence of the header implies 2025-03-26.
            Ok(None) => true,
            Err(_) => false,
        },
    }
}

fn is_allowed_in_batch(message: &RpcMessage<'_>) -> bool {
    message.meta.protocol_version.is_none() && message.method_name() != "initialize"
}

fn reject_batch() -> McpReply {
    let message = format_args!(
        "send one message at a time; only protocol version 2025-03-26 has batches, \
         of 1 to {MAX_BATCH_MESSAGES} messages"
    );
    RpcError::invalid_request(message).into_reply()
}

fn reject_overflow(request: &RpcMessage<'_>) -> McpReply {
    let message = format_args!(
        "the batch's responses exceed {MAX_BATCH_RESPONSE_BYTES} bytes; send this request by itself"
    );
    RpcError::invalid_request(message).into_reply_with_id(request.id_json())
}
