//! Runs the handler for one parsed message, with cancellation and telemetry.

use std::sync::OnceLock;

use futures_util::future::Abortable;

use crate::catalog::ListKind;
use crate::dispatch::telemetry::RequestTelemetry;
use crate::encode::error::RpcError;
use crate::encode::payload::{McpReply, OutboundSender};
use crate::methods::{
    completion, handshake, lists, logging, prompts, resources, subscriptions, tools,
};
use crate::protocol::client_state::resolve_client_state;
use crate::protocol::endpoint::{EndpointContext, MessageSource};
use crate::protocol::message::RpcMessage;
use crate::protocol::request::RequestContext;

/// Handles a request, a notification or a response.
pub(super) async fn dispatch_message(
    context: &EndpointContext,
    source: &MessageSource,
    message: &RpcMessage<'_>,
    outbound: &OutboundSender,
) -> McpReply {
    let client = match resolve_client_state(context, source, message).await {
        Ok(client) => client,
        Err(error) => return error.into_reply_with_id(message.id_json()),
    };
    let Some(id) = message.request_id() else {
        if let Some(session) = &client.session {
            session.receive_message(message);
        }
        return McpReply::new_accepted();
    };
    let request = RequestContext {
        context,
        message,
        headers: source.as_headers(),
        outbound,
        client,
        resolved_app: OnceLock::new(),
    };
    let telemetry = RequestTelemetry::start_timer(&request);
    let result = match &request.client.session {
        None => route_request(&request).await,
        // In a session, the client can cancel the request with a notification.
        Some(session) => {
            let (_in_flight, registration) = session.register_request(id);
            match Abortable::new(route_request(&request), registration).await {
                Ok(result) => result,
                // The client did not cancel the request, so it still waits for a response.
                Err(_aborted) if session.is_terminated() => Err(RpcError::not_found(
                    "the session ended during this request; send `initialize` again",
                )),
                Err(_aborted) => return McpReply::new_cancelled(),
            }
        }
    };
    telemetry.record_result(&result);
    result.unwrap_or_else(|error| error.into_reply_with_id(Some(id.as_json())))
}

/// Runs the method's handler. The less frequent ones are boxed, so that the future of a tool call
/// stays small.
async fn route_request(request: &RequestContext<'_>) -> Result<McpReply, RpcError> {
    let version = request.client.version;
    let is_modern = version.is_modern();
    match request.message.method_name() {
        "tools/call" => tools::call_tool(request).await,
        "resources/read" => Box::pin(resources::read_resource(request)).await,
        "prompts/get" => Box::pin(prompts::get_prompt(request)).await,
        "completion/complete" => Box::pin(completion::complete_argument(request)).await,
        "tools/list" => lists::list_items(request, ListKind::Tools).await,
        "resources/list" => lists::list_items(request, ListKind::Resources).await,
        "resources/templates/list" => lists::list_items(request, ListKind::Templates).await,
        "prompts/list" => lists::list_items(request, ListKind::Prompts).await,
        "server/discover" if is_modern => Box::pin(handshake::discover_server(request)).await,
        "subscriptions/listen" if is_modern => {
            Box::pin(subscriptions::listen_for_changes(request)).await
        }
        "initialize" if !is_modern => Box::pin(handshake::initialize_session(request)).await,
        "ping" if !is_modern => Ok(request.result_envelope().encode_empty_result()),
        "logging/setLevel" if !is_modern => logging::set_log_level(request),
        "resources/subscribe" if !is_modern => subscriptions::subscribe_to_resource(request),
        "resources/unsubscribe" if !is_modern => subscriptions::unsubscribe_from_resource(request),
        method => Err(RpcError::unknown_method(method, version)),
    }
}
