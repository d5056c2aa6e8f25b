//! Converts MCP replies to HTTP responses: one JSON object, or a stream of server-sent events.

use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::{HeaderValue, StatusCode, header};
use http_body::{Frame, SizeHint};
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;
use wasmpane_mcp::{McpReply, MessagePayload, ReplyStatus, SESSION_ID_HEADER};

/// The longest silence on an event stream. Proxies close a stream that stays silent.
const KEEP_ALIVE_INTERVAL: Duration = Duration::from_secs(15);

/// What happens to the work for a request when its client disconnects.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum DisconnectPolicy {
    /// The work is cancelled. This is how a client of the current protocol version cancels.
    Cancel,
    /// The work runs to its end. A legacy client cancels only with `notifications/cancelled`.
    Continue,
}

/// Builds the response for `reply`, which is `application/json` if `reply` has a payload.
pub(super) fn build_reply_response(reply: McpReply) -> Response {
    let status = match reply.status {
        ReplyStatus::Ok => StatusCode::OK,
        ReplyStatus::Accepted => StatusCode::ACCEPTED,
        ReplyStatus::Cancelled => return build_empty_event_stream(),
        ReplyStatus::BadRequest => StatusCode::BAD_REQUEST,
        ReplyStatus::Forbidden => StatusCode::FORBIDDEN,
        ReplyStatus::NotFound => StatusCode::NOT_FOUND,
        ReplyStatus::Overloaded => StatusCode::TOO_MANY_REQUESTS,
    };
    let mut response = build_json_response(status, reply.payload);
    if let Some(session_id) = reply.session_id
        && let Ok(session_id) = HeaderValue::try_from(session_id)
    {
        response.headers_mut().insert(SESSION_ID_HEADER, session_id);
    }
    response
}

/// A request must get either JSON or an event stream, and a cancelled one gets no JSON-RPC
/// response. Only an event stream can be empty.
fn build_empty_event_stream() -> Response {
    let mut response = Response::new(Body::empty());
    let content_type = HeaderValue::from_static("text/event-stream");
    response
        .headers_mut()
        .insert(header::CONTENT_TYPE, content_type);
    response
}

/// Builds a response whose body is `payload`. A 429 asks for a retry after one second.
pub(super) fn build_json_response(status: StatusCode, payload: Option<MessagePayload>) -> Response {
    let mut response = Response::new(Body::empty());
    *response.status_mut() = status;
    if let Some(payload) = payload {
        *response.body_mut() = Body::new(PayloadBody(payload.into_parts()));
        let content_type = const { HeaderValue::from_static("application/json") };
        response
            .headers_mut()
            .insert(header::CONTENT_TYPE, content_type);
    }
    if status == StatusCode::TOO_MANY_REQUESTS {
        response
            .headers_mut()
            .insert(header::RETRY_AFTER, HeaderValue::from_static("1"));
    }
    response
}

/// Builds a `text/event-stream` response that sends `first_message` and then each message that
/// `producer` puts into `receiver`.
///
/// `producer` runs as its own task, so a client that stops reading does not keep an instance.
pub(super) fn build_event_stream_response(
    first_message: Option<MessagePayload>,
    receiver: mpsc::Receiver<MessagePayload>,
    producer: impl Future<Output = ()> + Send + 'static,
    disconnect_policy: DisconnectPolicy,
) -> Response {
    let task = tokio::spawn(producer);
    // The stream owns this guard, and a disconnect drops the stream.
    let abort_guard = match disconnect_policy {
        DisconnectPolicy::Cancel => Some(AbortOnDropHandle::new(task)),
        DisconnectPolicy::Continue => None,
    };

    let first_event = match first_message {
        Some(message) => encode_event(message),
        None => encode_keep_alive(),
    };
    let later_events = stream::unfold(
        (receiver, abort_guard),
        |(mut receiver, abort_guard)| async move {
            let event = match timeout(KEEP_ALIVE_INTERVAL, receiver.recv()).await {
                Ok(Some(message)) => encode_event(message),
                Ok(None) => return None,
                Err(_elapsed) => encode_keep_alive(),
            };
            Some((event, (receiver, abort_guard)))
        },
    );
    let chunks = stream::iter([first_event])
        .chain(later_events)
        .flat_map(stream::iter);

    let mut response = Response::new(Body::from_stream(chunks.map(Ok::<_, Infallible>)));
    for (name, value) in [
        ("content-type", "text/event-stream"),
        ("cache-control", "no-cache"),
        ("x-accel-buffering", "no"),
    ] {
        let value = HeaderValue::from_static(value);
        response.headers_mut().insert(name, value);
    }
    response
}

fn encode_event(message: MessagePayload) -> Vec<Bytes> {
    let [head, shared, tail] = message.into_parts();
    let prefix = Bytes::from("event: message\ndata: ");
    vec![prefix, head, shared, tail, Bytes::from("\n\n")]
}

/// Returns an SSE comment, which clients ignore.
fn encode_keep_alive() -> Vec<Bytes> {
    vec![Bytes::from(":\n\n")]
}

/// A body of known length that is written from a payload's parts without copying them.
struct PayloadBody([Bytes; 3]);

impl http_body::Body for PayloadBody {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let next_part = self.0.iter_mut().find(|part| !part.is_empty());
        Poll::Ready(next_part.map(|part| Ok(Frame::data(std::mem::take(part)))))
    }

    fn is_end_stream(&self) -> bool {
        self.0.iter().all(Bytes::is_empty)
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.0.iter().map(|part| part.len() as u64).sum())
    }
}
