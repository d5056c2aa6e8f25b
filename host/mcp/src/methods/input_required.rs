//! Exchanges a guest's input requests and their responses with the client.
//!
//! A modern client gets an `input_required` result with an encrypted `requestState`, and repeats
//! its request with the responses. A legacy client gets requests from the server in its session.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use wasmpane_model::input::BoundResponses;
use wasmpane_model::json::{JsonObject, parse_strict};

use crate::catalog::LoadedApp;
use crate::encode::error::RpcError;
use crate::encode::payload::McpReply;
use crate::methods::input_history::InputHistory;
use crate::methods::input_requests::InputRequests;
use crate::methods::input_response::{PendingRequests, bind_responses};
use crate::protocol::params::{parse_object_or_empty, parse_optional_param};
use crate::protocol::request::RequestContext;

/// How long the user has to respond.
const INPUT_TIMEOUT: Duration = Duration::from_mins(15);

/// What a guest is called for. A `requestState` is valid only for the same target, in the same
/// version of the app.
pub(super) struct CallTarget<'a> {
    pub app: &'a LoadedApp,
    /// The app's own name of the tool or prompt, or its own URI of the resource.
    pub subject: &'a str,
    pub arguments_json: &'a str,
}

/// The plaintext of a `requestState`.
#[derive(Serialize, Deserialize)]
struct SuspendedCall {
    /// The input requests that the client received. Responses with other keys are ignored.
    pending: PendingRequests,
    /// The responses to earlier input requests.
    bound_responses: BoundResponses,
    guest_state: Option<String>,
}

/// Encodes the `input_required` result for a modern client.
pub(super) async fn encode_input_required(
    request: &RequestContext<'_>,
    target: &CallTarget<'_>,
    input_requests: &InputRequests,
    history: &InputHistory,
) -> Result<McpReply, RpcError> {
    let requests = &input_requests.published;
    let suspended = SuspendedCall {
        pending: input_requests.pending.clone(),
        bound_responses: BoundResponses::clone(&history.bound_responses),
        guest_state: history.guest_state.clone(),
    };
    let purpose = build_token_purpose(request, target);
    let codec = &request.context.server.token_codec;
    let token = codec
        .encrypt_token(&suspended, &purpose, INPUT_TIMEOUT)
        .await?;

    let envelope = request.result_envelope();
    let mut writer = envelope.begin_input_required_result();
    if !requests.is_empty() {
        writer
            .write_raw(r#""inputRequests":"#)
            .write_value(requests)
            .write_raw(",");
    }
    writer.write_raw(r#""requestState":"#).write_string(&token);
    Ok(envelope.finish_result(writer, ""))
}

/// Validates the `inputResponses` and `requestState` of a modern client's repeated request.
pub(super) async fn restore_input_history(
    request: &RequestContext<'_>,
    target: &CallTarget<'_>,
) -> Result<Box<InputHistory>, RpcError> {
    let params = &request.message.params;
    let responses = parse_object_or_empty("inputResponses", params.input_responses)?;
    let mut history = Box::<InputHistory>::default();
    let Some(token) = parse_optional_param::<String>("requestState", params.request_state)? else {
        require_objects(responses.values())?;
        history.unbound_responses = responses;
        return Ok(history);
    };

    let purpose = build_token_purpose(request, target);
    let codec = &request.context.server.token_codec;
    let Some(suspended) = codec
        .decrypt_token::<SuspendedCall>(&token, &purpose)
        .await?
    else {
        return Err(RpcError::invalid_params(
            "`requestState` was changed, has expired, or belongs to another request or another \
             version of the app; start again without it",
        ));
    };
    let pending = suspended.pending;
    require_objects(pending.keys().filter_map(|key| responses.get(key)))?;
    history.guest_state = suspended.guest_state;
    history.add_responses(suspended.bound_responses);
    history.add_responses(validate_responses(target, pending, responses).await);
    Ok(history)
}

fn require_objects<'a>(mut responses: impl Iterator<Item = &'a Value>) -> Result<(), RpcError> {
    if responses.all(Value::is_object) {
        Ok(())
    } else {
        Err(RpcError::invalid_params(
            "each of `inputResponses` must be an object",
        ))
    }
}

/// Returns those of `responses` that are valid for `pending`. The work is billed to the app.
pub(super) async fn validate_responses(
    target: &CallTarget<'_>,
    pending: PendingRequests,
    responses: JsonObject,
) -> BoundResponses {
    if pending.is_empty() || responses.is_empty() {
        return BoundResponses::new();
    }
    let bind = move || bind_responses(pending, responses);
    target.app.sandboxed.run_blocking(bind).await
}

/// Sends `input_requests` to a legacy client one at a time, and returns the responses by key. The
/// error is a message for the caller.
pub(super) async fn collect_legacy_responses(
    request: &RequestContext<'_>,
    input_requests: &InputRequests,
) -> Result<JsonObject, String> {
    let shutdown_token = request.context.server.shutdown_token();
    let mut responses = JsonObject::new();
    for (key, input_request) in input_requests.to_legacy_requests() {
        let Some(session) = &request.client.session else {
            return Err("the app needs input, which a client can give only in a session".into());
        };
        let exchange = session.send_request(input_request, request.outbound);
        let exchange = tokio::time::timeout(INPUT_TIMEOUT, exchange);
        let response = match shutdown_token.run_until_cancelled(exchange).await {
            Some(Ok(response)) => response?,
            Some(Err(_elapsed)) => {
                return Err(format!(
                    "the client did not respond within {INPUT_TIMEOUT:?}"
                ));
            }
            None => return Err("the server is stopping; call again".into()),
        };
        responses.insert(key, response);
    }
    Ok(responses)
}

/// Returns the associated data that binds a `requestState` to its method, caller and `target`.
fn build_token_purpose(request: &RequestContext<'_>, target: &CallTarget<'_>) -> String {
    let mut arguments =
        parse_strict(target.arguments_json).unwrap_or_else(|_| target.arguments_json.into());
    // A client may serialize the same arguments in another order when it repeats the request.
    arguments.sort_all_objects();
    let purpose = json!([
        request.message.method_name(),
        target.app.id.tenant,
        target.app.id.name,
        target.app.digest(),
        request.context.caller.storage_id(),
        target.subject,
        arguments,
    ]);
    purpose.to_string()
}
