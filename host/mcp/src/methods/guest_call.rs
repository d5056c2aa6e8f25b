//! Runs a guest for a request until it has a result.
//!
//! A guest that needs input returns, and is called again with the responses. A modern client drives
//! that loop by repeating its request. For a legacy client the loop runs here.

use std::mem;

use wasmpane_model::reply::GuestFailure;
use wasmpane_runtime::{CallContext, CallResult};

use crate::catalog::LoadedApp;
use crate::encode::error::RpcError;
use crate::encode::masking::MASKING_COST_PER_BYTE;
use crate::encode::payload::McpReply;
use crate::methods::guest_notifications::create_notification_handler;
use crate::methods::input_history::InputHistory;
use crate::methods::input_requests::InputRequests;
use crate::methods::input_required::{
    CallTarget, collect_legacy_responses, encode_input_required, restore_input_history,
    validate_responses,
};
use crate::methods::input_response::{PendingRequests, ResponseKind};
use crate::methods::validation::{ValidationCost, report_invalid_reply};
use crate::protocol::request::RequestContext;

/// Without this limit, a guest that returns only state would run forever for a legacy client.
const MAX_LEGACY_EXCHANGES: usize = 32;
/// A modern client's next request includes the state, and must stay below the request size limit.
const MAX_GUEST_STATE_BYTES: usize = 256 << 10;
/// The same applies to the earlier responses, and to the schemas of the pending forms.
const MAX_RETAINED_INPUT_BYTES: usize = 512 << 10;
/// The size of a retained request or response besides its key and its JSON text.
const RETAINED_ENTRY_OVERHEAD_BYTES: usize = 128;

/// How a guest's work on a request ended.
pub(super) enum CallOutcome<T> {
    Complete(T),
    /// Holds the reply that requests input from a modern client.
    InputRequired(McpReply),
    /// Holds the error message for the caller.
    Failed(String),
    NotFound,
}

/// What follows a guest's request for input.
enum InputStep {
    /// Call the guest again, with the responses in the history.
    Resume,
    /// Send this reply to a modern client.
    Suspend(McpReply),
    /// Fail with this message.
    Fail(String),
}

/// Invokes `call_guest` until the guest finishes, fails, or needs input from a modern client.
pub(super) async fn run_guest_call<T, F: Future<Output = CallResult<T>>>(
    request: &RequestContext<'_>,
    target: &CallTarget<'_>,
    call_guest: impl Fn(CallContext) -> F,
) -> Result<CallOutcome<T>, RpcError> {
    let app = target.app;
    let params = &request.message.params;
    let is_retry = params.input_responses.is_some() || params.request_state.is_some();
    let mut history = None;
    if is_retry && request.client.version.is_modern() {
        history = Some(Box::pin(restore_input_history(request, target)).await?);
    }
    let notification_handler = create_notification_handler(request, &app.id.name);

    // Each further run follows a replay or an exchange with a legacy client, and both are bounded.
    loop {
        let call = CallContext {
            input_responses: history.as_deref_mut().map(InputHistory::take_guest_input),
            notification_handler: notification_handler.clone(),
            ..build_call_context(request)
        };
        let (requests_json, state) = match call_guest(call).await {
            Ok(Ok(value)) => return Ok(CallOutcome::Complete(value)),
            Ok(Err(GuestFailure::NeedsInput { requests, state })) => (requests, state),
            Ok(Err(GuestFailure::NotFound)) => return Ok(CallOutcome::NotFound),
            Ok(Err(GuestFailure::Failed(message))) => {
                let message = Box::pin(mask_failure_message(app, message)).await;
                return Ok(CallOutcome::Failed(message));
            }
            Err(error) => {
                request.context.server.observer.count_call_error(&error);
                return Ok(CallOutcome::Failed(error.to_string()));
            }
        };
        let history = history.get_or_insert_default();
        history.guest_state = state;
        match Box::pin(resolve_input_requests(
            request,
            target,
            history,
            requests_json,
        ))
        .await?
        {
            InputStep::Resume => {}
            InputStep::Suspend(reply) => return Ok(CallOutcome::InputRequired(reply)),
            InputStep::Fail(message) => return Ok(CallOutcome::Failed(message)),
        }
    }
}

/// Masks the secrets of `app` in `message`, on a blocking thread if the message is long.
async fn mask_failure_message(app: &LoadedApp, message: String) -> String {
    let masker = app.sandboxed.secret_masker().clone();
    if !masker.has_secrets() {
        return message;
    }
    let steps = message.len().saturating_mul(MASKING_COST_PER_BYTE);
    let mask_message = move || masker.mask_text(&message).into_owned();
    if ValidationCost::default().with_steps(steps).is_inline() {
        mask_message()
    } else {
        app.sandboxed.run_blocking(mask_message).await
    }
}

/// Returns the parts of `request` that a guest may see.
pub(super) fn build_call_context(request: &RequestContext<'_>) -> CallContext {
    CallContext {
        caller: request.context.caller.clone(),
        client_capabilities: request.client.capabilities.clone(),
        meta: request
            .message
            .params
            .meta
            .map(|meta| meta.as_json().into()),
        declared_uri: None,
        input_responses: None,
        notification_handler: None,
    }
}

/// Validates the guest's `requests_json` and state. Serves the requests from `history` if it has a
/// response to any of them, and otherwise passes them to the client.
async fn resolve_input_requests(
    request: &RequestContext<'_>,
    target: &CallTarget<'_>,
    history: &mut InputHistory,
    requests_json: String,
) -> Result<InputStep, RpcError> {
    let reject_reply =
        |error| InputStep::Fail(report_invalid_reply(target.app, target.subject, &error));
    let state = history.guest_state.as_deref();
    let input_requests = match validate_input_requests(request, target, requests_json, state).await
    {
        Ok(input_requests) => input_requests,
        Err(error) => return Ok(reject_reply(error)),
    };

    // Nothing shows which request the client saw for these, unless that request is constant.
    let unbound_responses = mem::take(&mut history.unbound_responses);
    let constant_requests = input_requests.constant.clone();
    history.add_responses(validate_responses(target, constant_requests, unbound_responses).await);

    if history.schedule_replay(&input_requests.pending) {
        return Ok(InputStep::Resume);
    }
    history.begin_exchange(&input_requests.pending);
    if let Err(error) = validate_retained_size(history, &input_requests.pending) {
        return Ok(reject_reply(error));
    }
    request_client_input(request, target, history, input_requests).await
}

/// Passes `input_requests` to the client. A legacy client's responses are added to `history`.
async fn request_client_input(
    request: &RequestContext<'_>,
    target: &CallTarget<'_>,
    history: &mut InputHistory,
    input_requests: InputRequests,
) -> Result<InputStep, RpcError> {
    let client = &request.client;
    let missing = input_requests.find_missing_capabilities(&client.capabilities, client.version);

    if client.version.is_modern() {
        if let Some(missing) = missing {
            return Err(RpcError::missing_capability(missing));
        }
        let reply = encode_input_required(request, target, &input_requests, history).await?;
        return Ok(InputStep::Suspend(reply));
    }
    if let Some(missing) = missing {
        return Ok(InputStep::Fail(format!(
            "the app needs the client capability {missing}"
        )));
    }
    if history.exchange_count > MAX_LEGACY_EXCHANGES {
        return Ok(InputStep::Fail(format!(
            "the app {} asked for input more than {MAX_LEGACY_EXCHANGES} times",
            target.app.id.name
        )));
    }
    let responses = match collect_legacy_responses(request, &input_requests).await {
        Ok(responses) => responses,
        Err(message) => return Ok(InputStep::Fail(message)),
    };
    history.add_responses(validate_responses(target, input_requests.pending, responses).await);
    Ok(InputStep::Resume)
}

async fn validate_input_requests(
    request: &RequestContext<'_>,
    target: &CallTarget<'_>,
    requests_json: String,
    state: Option<&str>,
) -> anyhow::Result<InputRequests> {
    anyhow::ensure!(
        state.is_none_or(|state| state.len() <= MAX_GUEST_STATE_BYTES),
        "its state is over {MAX_GUEST_STATE_BYTES} bytes"
    );
    let app_name = target.app.id.name.clone();
    let cost = ValidationCost::from_json(&requests_json);
    let reservation = cost.reserve_memory(target.app, &request.context.caller)?;
    let parse_requests = move || {
        let _reservation = reservation;
        InputRequests::from_guest_json(&app_name, &requests_json)
    };
    target.app.sandboxed.run_blocking(parse_requests).await
}

/// Limits what the host keeps while the client responds to `pending`.
fn validate_retained_size(history: &InputHistory, pending: &PendingRequests) -> anyhow::Result<()> {
    let mut size_bytes = 0;
    for (key, bound) in history.bound_responses.iter() {
        size_bytes += RETAINED_ENTRY_OVERHEAD_BYTES + key.len() + bound.response_json.len();
    }
    for (key, request) in pending {
        size_bytes += RETAINED_ENTRY_OVERHEAD_BYTES + key.len();
        if let ResponseKind::Form { schema_json } = &request.response_kind {
            size_bytes += schema_json.len();
        }
    }
    anyhow::ensure!(
        size_bytes <= MAX_RETAINED_INPUT_BYTES,
        "its forms and the earlier responses total {size_bytes} bytes, which is over \
         {MAX_RETAINED_INPUT_BYTES}; request less input in one call"
    );
    Ok(())
}
