//! Reads the body of an MCP request within `limits.request`, `server.client_time` and
//! `server.bodies`.
//!
//! `axum::body::to_bytes` is not enough here: a large body is charged to its caller while it
//! arrives, before it is buffered.

use std::pin::pin;

use axum::response::Response;
use bytes::Bytes;
use futures_util::future::poll_immediate;
use http::StatusCode;
use http_body::Body;
use http_body_util::BodyExt;
use tokio::time::timeout;
use wasmpane_mcp::encode_size_rejection;
use wasmpane_model::{LedgerReservation, ResourceOwner};

use super::rejection::build_rejection;
use super::response::build_json_response;
use super::state::HttpState;

/// Bodies up to this size do not count against `server.bodies`. The connection limit bounds their
/// total well enough.
const MAX_UNCOUNTED_BYTES: usize = 64 << 10;

pub(super) enum BodyError {
    TooLarge {
        limit_bytes: usize,
    },
    Truncated,
    TimedOut,
    /// The caller's share of `server.bodies` is in use.
    Overloaded,
}

impl BodyError {
    pub(super) fn into_response(self) -> Response {
        match self {
            Self::TooLarge { limit_bytes } => build_json_response(
                StatusCode::PAYLOAD_TOO_LARGE,
                Some(encode_size_rejection(limit_bytes)),
            ),
            Self::Truncated => build_rejection(StatusCode::BAD_REQUEST, "the body is truncated"),
            Self::TimedOut => build_rejection(
                StatusCode::REQUEST_TIMEOUT,
                "the body did not arrive within server.client_time",
            ),
            Self::Overloaded => build_rejection(
                StatusCode::TOO_MANY_REQUESTS,
                "too many large requests are under way (server.bodies); try again later",
            ),
        }
    }
}

/// A body that keeps its reservation until the last reference to its bytes is dropped.
#[derive(Default)]
struct BufferedBody {
    bytes: Vec<u8>,
    reservation: Option<LedgerReservation>,
}

impl AsRef<[u8]> for BufferedBody {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// Reads all of `body` for `owner`. A small body that arrives as one frame is not copied.
pub(super) async fn read_request_body(
    state: &HttpState,
    owner: ResourceOwner,
    body: impl Body<Data = Bytes> + Unpin,
) -> Result<Bytes, BodyError> {
    let mut collecting = pin!(collect_frames(state, owner, body));
    // Most bodies arrive with their headers, so the timer is created only if this one has not.
    if let Some(result) = poll_immediate(&mut collecting).await {
        return result;
    }
    Box::pin(timeout(state.settings.client_time, collecting))
        .await
        .unwrap_or(Err(BodyError::TimedOut))
}

async fn collect_frames(
    state: &HttpState,
    owner: ResourceOwner,
    mut body: impl Body<Data = Bytes> + Unpin,
) -> Result<Bytes, BodyError> {
    let limit_bytes = state.settings.request;
    let content_length = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    if content_length > limit_bytes {
        return Err(BodyError::TooLarge { limit_bytes });
    }

    let mut buffer = BufferedBody::default();
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|_| BodyError::Truncated)?;
        let Ok(chunk) = frame.into_data() else {
            continue; // Trailers are ignored.
        };
        let expected_size = content_length.max(buffer.bytes.len() + chunk.len());
        if expected_size > limit_bytes {
            return Err(BodyError::TooLarge { limit_bytes });
        }
        if expected_size > MAX_UNCOUNTED_BYTES {
            let reservation = buffer
                .reservation
                .get_or_insert_with(|| state.body_ledger.create_reservation(owner));
            if !reservation.try_resize(expected_size) {
                return Err(BodyError::Overloaded);
            }
        } else if buffer.bytes.is_empty() && body.is_end_stream() {
            return Ok(chunk);
        }
        buffer.bytes.reserve(expected_size - buffer.bytes.len());
        buffer.bytes.extend_from_slice(&chunk);
    }
    Ok(Bytes::from_owner(buffer))
}
