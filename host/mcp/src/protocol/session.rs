//! The state that is kept between one client's messages: for a connection such as stdio, or for a
//! legacy session over HTTP.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

use futures_util::future::{AbortHandle, AbortRegistration};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use wasmpane_model::json::parse_strict;
use wasmpane_model::sanitize_text;

use crate::encode::payload::{MessagePayload, OutboundSender};
use crate::protocol::log_level::McpLogLevel;
use crate::protocol::message::RpcMessage;
use crate::protocol::negotiation::NegotiatedParams;
use crate::protocol::raw_json::RawJson;

/// The client's result for a request from the server, or an error message.
pub(crate) type ClientResponse = Result<Value, String>;

/// The state of one client.
// The fields are independent, so each has its own lock. No lock is held across an await or while
// another of them is acquired.
#[derive(Default)]
pub struct ClientSession {
    negotiated_params: Mutex<Option<NegotiatedParams>>,
    /// Used as a latch: cancelled when the handshake is complete.
    initialized: CancellationToken,
    /// Cancelled when the session is terminated, so that nothing waits for the client any longer.
    terminated: CancellationToken,
    log_level: Mutex<Option<McpLogLevel>>,
    subscribed_uris: Mutex<BTreeSet<String>>,
    /// Cancels the current notification stream. A session has at most one.
    notification_stream: Mutex<CancellationToken>,
    last_activity: Mutex<Option<Instant>>,
    /// The client's requests that are being handled, by normalized ID.
    in_flight_requests: Mutex<HashMap<String, AbortHandle>>,
    /// The server's requests that the client has not responded to, by normalized ID.
    pending_responses: Mutex<HashMap<String, oneshot::Sender<ClientResponse>>>,
}

impl ClientSession {
    /// Terminates the session and cancels its requests.
    pub fn terminate(&self) {
        self.terminated.cancel();
        for handle in self.in_flight_requests.lock().values() {
            handle.abort();
        }
    }

    pub(crate) fn is_terminated(&self) -> bool {
        self.terminated.is_cancelled()
    }

    pub(crate) fn negotiated_params(&self) -> Option<NegotiatedParams> {
        self.negotiated_params.lock().clone()
    }

    pub(crate) fn set_negotiated_params(&self, params: NegotiatedParams) {
        *self.negotiated_params.lock() = Some(params);
    }

    pub(crate) fn mark_initialized(&self) {
        self.initialized.cancel();
    }

    pub(crate) fn is_initialized(&self) -> bool {
        self.initialized.is_cancelled()
    }

    pub(crate) async fn wait_until_initialized(&self) {
        self.initialized.cancelled().await;
    }

    pub(crate) fn log_level(&self) -> Option<McpLogLevel> {
        *self.log_level.lock()
    }

    pub(crate) fn set_log_level(&self, level: McpLogLevel) {
        *self.log_level.lock() = Some(level);
    }

    /// Returns the URIs of the client's `resources/subscribe` requests.
    pub(crate) fn subscribed_uris(&self) -> &Mutex<BTreeSet<String>> {
        &self.subscribed_uris
    }

    /// Cancels the current notification stream and returns the token for a new one. The token is
    /// cancelled by the next call, or when the session is terminated.
    pub(crate) fn replace_notification_stream(&self) -> CancellationToken {
        let token = self.terminated.child_token();
        let previous = std::mem::replace(&mut *self.notification_stream.lock(), token.clone());
        previous.cancel();
        token
    }

    /// Resets the idle timer, and returns how long the session had been idle.
    pub(crate) fn record_activity(&self) -> Duration {
        let now = Instant::now();
        match self.last_activity.lock().replace(now) {
            Some(previous) => now - previous,
            None => Duration::ZERO,
        }
    }

    pub(crate) fn read_idle_time(&self) -> Duration {
        let last_activity = *self.last_activity.lock();
        last_activity.map_or(Duration::ZERO, |time| time.elapsed())
    }

    /// Returns a guard that resets the idle timer on drop, so that a long wait is not idle time.
    pub(crate) fn track_activity(&self) -> SessionActivityGuard<'_> {
        SessionActivityGuard { session: self }
    }

    /// Lets the client abort its request `id` until the returned guard is dropped.
    pub(crate) fn register_request(
        &self,
        id: RawJson<'_>,
    ) -> (InFlightRequestGuard<'_>, AbortRegistration) {
        let (handle, registration) = AbortHandle::new_pair();
        let key = normalize_id(id);
        self.in_flight_requests.lock().insert(key.clone(), handle);
        (InFlightRequestGuard { session: self, key }, registration)
    }

    /// Handles a notification or a response. One that refers to an unknown request is ignored.
    pub(crate) fn receive_message(&self, message: &RpcMessage<'_>) {
        match message.method.as_deref() {
            Some("notifications/initialized") if self.negotiated_params().is_some() => {
                self.mark_initialized();
            }
            Some("notifications/cancelled") => {
                if let Some(id) = message.params.request_id
                    && let Some(handle) = self.in_flight_requests.lock().get(&normalize_id(id))
                {
                    handle.abort();
                }
            }
            Some(_) => {}
            None => self.receive_response(message),
        }
    }

    fn receive_response(&self, message: &RpcMessage<'_>) {
        let Some(id) = message.id else { return };
        let sender = self.pending_responses.lock().remove(&normalize_id(id));
        if let Some(sender) = sender {
            // This fails only if the waiting request has just been cancelled.
            let _ = sender.send(parse_client_response(message));
        }
    }

    /// Sends `request`, an object with `method` and `params`, to the client and waits for the
    /// response. Fails if the client disconnects or the session is terminated.
    pub(crate) async fn send_request(
        &self,
        mut request: Value,
        outbound: &OutboundSender,
    ) -> ClientResponse {
        let id = Value::from(format!("ask-{:016x}", fastrand::u64(..)));
        request["jsonrpc"] = "2.0".into();
        request["id"] = id.clone();

        let (sender, receiver) = oneshot::channel();
        self.pending_responses.lock().insert(id.to_string(), sender);
        let _activity = self.track_activity();
        let _pending = PendingResponseGuard {
            session: self,
            outbound,
            id,
        };
        let exchange = async {
            outbound
                .send(MessagePayload::from_value(&request))
                .await
                .ok()?;
            tokio::select! {
                response = receiver => response.ok(),
                () = outbound.closed() => None,
            }
        };
        let response = self
            .terminated
            .run_until_cancelled(exchange)
            .await
            .flatten();
        response.unwrap_or_else(|| Err("the client disconnected before it responded".into()))
    }
}

/// See [`ClientSession::track_activity`].
pub(crate) struct SessionActivityGuard<'a> {
    session: &'a ClientSession,
}

impl Drop for SessionActivityGuard<'_> {
    fn drop(&mut self) {
        self.session.record_activity();
    }
}

/// See [`ClientSession::register_request`].
pub(crate) struct InFlightRequestGuard<'a> {
    session: &'a ClientSession,
    key: String,
}

impl Drop for InFlightRequestGuard<'_> {
    fn drop(&mut self) {
        self.session.in_flight_requests.lock().remove(&self.key);
    }
}

/// Cancels a request to the client if it is still pending on drop, so that the client stops showing
/// a form whose response nobody waits for.
struct PendingResponseGuard<'a> {
    session: &'a ClientSession,
    outbound: &'a OutboundSender,
    id: Value,
}

impl Drop for PendingResponseGuard<'_> {
    fn drop(&mut self) {
        let sender = self
            .session
            .pending_responses
            .lock()
            .remove(&self.id.to_string());
        if sender.is_some() {
            let params = json!({"requestId": self.id});
            let notification = MessagePayload::new_notification("notifications/cancelled", params);
            // Best effort: a destructor cannot wait for capacity in the queue.
            let _ = self.outbound.try_send(notification);
        }
    }
}

fn parse_client_response(message: &RpcMessage<'_>) -> ClientResponse {
    if let Some(error) = message.error {
        let error = error.as_json();
        return Err(sanitize_text(format_args!(
            "the client rejected the app's request: {error}"
        )));
    }
    match message.result.map(|result| parse_strict(result.as_json())) {
        Some(Ok(result)) if result.is_object() => Ok(result),
        _ => Err("the `result` of the client's response is not an object".into()),
    }
}

/// Returns a key that does not depend on how a string ID is escaped.
fn normalize_id(id: RawJson<'_>) -> String {
    match id.decode_string() {
        Some(text) => format!("\"{text}\""),
        None => id.as_json().to_owned(),
    }
}
