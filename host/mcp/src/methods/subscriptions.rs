//! How a client subscribes to change notifications.
//!
//! A modern client sends `subscriptions/listen`, which stays open. A legacy session gets every list
//! change without asking, and the updates of the resources that it names in `resources/subscribe`.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::json;
use wasmpane_model::json::{JsonMembers, JsonObject};

use crate::encode::error::RpcError;
use crate::encode::payload::{McpReply, MessagePayload, OutboundSender};
use crate::methods::change_listener::{ChangeFilter, ChangeListener};
use crate::protocol::endpoint::EndpointContext;
use crate::protocol::message::MAX_REPEATED_ID_BYTES;
use crate::protocol::params::{parse_required_string, parse_required_struct};
use crate::protocol::request::RequestContext;
use crate::protocol::session::ClientSession;

const MAX_SUBSCRIPTIONS: usize = 256;
const MAX_URI_BYTES: usize = 2048;
/// The limit for all URIs of one client, which are kept for the lifetime of its session.
const MAX_TOTAL_URI_BYTES: usize = 32 << 10;

/// The `notifications` parameter of `subscriptions/listen`.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct SubscriptionFilter {
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    tools_list_changed: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    prompts_list_changed: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    resources_list_changed: bool,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    resource_subscriptions: BTreeSet<String>,
}

/// Handles `subscriptions/listen`. Returns when the client disconnects or the server shuts down.
pub(crate) async fn listen_for_changes(request: &RequestContext<'_>) -> Result<McpReply, RpcError> {
    let context = request.context;
    let message = request.message;
    let requested: SubscriptionFilter =
        parse_required_struct("notifications", message.params.notifications)?;
    validate_subscribed_uris(&requested.resource_subscriptions)?;
    if message
        .id_json()
        .is_some_and(|id| id.len() > MAX_REPEATED_ID_BYTES)
    {
        return Err(RpcError::invalid_request(format_args!(
            "give this request an `id` of at most {MAX_REPEATED_ID_BYTES} bytes"
        )));
    }
    let _reservation = context.reserve_notification_stream()?;

    let mut meta = JsonObject::new();
    meta.insert(
        "io.modelcontextprotocol/subscriptionId".into(),
        json!(message.id),
    );
    let acknowledgement = MessagePayload::new_notification(
        "notifications/subscriptions/acknowledged",
        json!({"notifications": requested, "_meta": meta}),
    );
    let filter = ChangeFilter {
        tools: requested.tools_list_changed,
        prompts: requested.prompts_list_changed,
        resources: requested.resources_list_changed,
        subscribed_uris: &Mutex::new(requested.resource_subscriptions),
    };
    // Created before the acknowledgement is sent, so that no later change is missed.
    let listener = ChangeListener::new(context);
    let stream = async {
        if request.outbound.send(acknowledgement).await.is_ok() {
            listener
                .forward_changes(context, &filter, Some(&meta), request.outbound)
                .await;
        }
    };
    context
        .server
        .shutdown_token()
        .run_until_cancelled(stream)
        .await;

    let envelope = request.result_envelope();
    Ok(envelope.finish_result(envelope.begin_result(), &JsonMembers::from(meta)))
}

/// Sends a legacy session's change notifications to `outbound`, once its handshake is complete.
///
/// The future completes when the session ends, the session opens another stream, or the server
/// shuts down. The subscription starts at this call and not at the first poll, so that the client
/// misses nothing after it has seen the stream open.
pub fn stream_session_notifications(
    context: EndpointContext,
    session: Arc<ClientSession>,
    outbound: OutboundSender,
) -> impl Future<Output = ()> {
    let stream_token = session.replace_notification_stream();
    // A stdio client may never send `initialize`. It gets no listener before then, because a
    // listener would keep an outdated snapshot in memory.
    let listener = session
        .is_initialized()
        .then(|| ChangeListener::new(&context));
    async move {
        let _activity = session.track_activity();
        let stream = forward_session_changes(&context, &session, listener, &outbound);
        let stream = context.server.shutdown_token().run_until_cancelled(stream);
        stream_token.run_until_cancelled(stream).await;
    }
}

/// If `listener` is `None`, waits for the handshake and creates one.
async fn forward_session_changes(
    context: &EndpointContext,
    session: &ClientSession,
    listener: Option<ChangeListener>,
    outbound: &OutboundSender,
) {
    session.wait_until_initialized().await;
    let listener = listener.unwrap_or_else(|| ChangeListener::new(context));
    let filter = ChangeFilter {
        tools: true,
        prompts: true,
        resources: true,
        subscribed_uris: session.subscribed_uris(),
    };
    listener
        .forward_changes(context, &filter, None, outbound)
        .await;
}

/// Handles the legacy `resources/subscribe`. Without a session it has no effect.
pub(crate) fn subscribe_to_resource(request: &RequestContext<'_>) -> Result<McpReply, RpcError> {
    let uri = parse_required_string("uri", request.message.params.uri)?;
    if let Some(session) = &request.client.session {
        let mut uris = session.subscribed_uris().lock();
        let is_new = uris.insert(uri.to_string());
        if is_new && let Err(error) = validate_subscribed_uris(&uris) {
            uris.remove(&*uri);
            return Err(error);
        }
    }
    Ok(request.result_envelope().encode_empty_result())
}

/// Handles the legacy `resources/unsubscribe`.
pub(crate) fn unsubscribe_from_resource(
    request: &RequestContext<'_>,
) -> Result<McpReply, RpcError> {
    let uri = parse_required_string("uri", request.message.params.uri)?;
    if let Some(session) = &request.client.session {
        session.subscribed_uris().lock().remove(&*uri);
    }
    Ok(request.result_envelope().encode_empty_result())
}

fn validate_subscribed_uris(uris: &BTreeSet<String>) -> Result<(), RpcError> {
    if uris.len() > MAX_SUBSCRIPTIONS
        || uris.iter().any(|uri| uri.len() > MAX_URI_BYTES)
        || uris.iter().map(String::len).sum::<usize>() > MAX_TOTAL_URI_BYTES
    {
        return Err(RpcError::invalid_params(format_args!(
            "subscribe to at most {MAX_SUBSCRIPTIONS} URIs, of {MAX_URI_BYTES} bytes each and \
             {MAX_TOTAL_URI_BYTES} in all"
        )));
    }
    Ok(())
}
