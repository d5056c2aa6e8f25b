//! Decodes the bytes from a transport as one message or as a batch.

use bytes::Bytes;

use crate::dispatch::batch::dispatch_batch;
use crate::dispatch::router::dispatch_message;
use crate::encode::error::RpcError;
use crate::encode::payload::{McpReply, OutboundSender};
use crate::protocol::endpoint::{EndpointContext, MessageSource};
use crate::protocol::parser::parse_message;

/// Handles the JSON-RPC message or batch in `body`, and returns the reply.
///
/// Messages that must reach the client before the reply are sent to `outbound`. Dropping the future
/// cancels the request.
pub async fn handle_message(
    context: EndpointContext,
    source: MessageSource,
    body: Bytes,
    outbound: OutboundSender,
) -> McpReply {
    let Ok(text) = simdutf8::basic::from_utf8(&body) else {
        return RpcError::invalid_json("it is not UTF-8").into_reply();
    };
    if text.trim_ascii_start().starts_with('[') {
        return Box::pin(dispatch_batch(&context, &source, text, &outbound)).await;
    }
    match parse_message(text) {
        Ok(message) => dispatch_message(&context, &source, &message, &outbound).await,
        Err(invalid) => invalid.into_reply(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Transports spawn the future. This reports a value that is not `Send` in this crate.
    #[test]
    fn the_future_can_be_spawned() {
        fn assert_spawnable<F: Future + Send + 'static>(
            _: fn(EndpointContext, MessageSource, Bytes, OutboundSender) -> F,
        ) {
        }
        assert_spawnable(handle_message);
    }
}
