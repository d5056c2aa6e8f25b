//! `prompts/get`: checks the required arguments, calls the guest, and encodes its messages.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::json;
use wasmpane_model::reply::PromptMessage;

use crate::catalog::{EndpointIndex, ResolvedItem};
use crate::encode::content::ContentEncoder;
use crate::encode::error::RpcError;
use crate::encode::payload::McpReply;
use crate::encode::prompt::write_prompt_messages;
use crate::methods::guest_call::{CallOutcome, run_guest_call};
use crate::methods::input_required::CallTarget;
use crate::methods::validation::{ValidationCost, report_invalid_reply, run_validation};
use crate::protocol::params::{parse_optional_param, parse_required_string};
use crate::protocol::request::RequestContext;

pub(crate) async fn get_prompt(request: &RequestContext<'_>) -> Result<McpReply, RpcError> {
    let params = &request.message.params;
    let published_name = parse_required_string("name", params.name)?;
    let arguments: BTreeMap<String, String> =
        parse_optional_param("arguments", params.arguments)?.unwrap_or_default();

    let endpoint = request.wait_for_endpoint().await?;
    let item = find_authorized_prompt(request, &endpoint, &published_name)?;
    let app = item.app();
    let prompt = item.prompt();
    for required in &prompt.required_arguments {
        if !arguments.contains_key(required) {
            let message = format!("the prompt needs the argument {required:?}");
            return Err(RpcError::invalid_params(message));
        }
    }

    let name = &*prompt.listing.name;
    let arguments_json = json!(arguments).to_string();
    let target = CallTarget {
        app,
        subject: name,
        arguments_json: &arguments_json,
    };
    let arguments: Vec<_> = arguments.into_iter().collect();
    let call_guest = |call| app.sandboxed.get_prompt(call, name, &arguments);
    match run_guest_call(request, &target, call_guest).await? {
        CallOutcome::Complete(messages) => {
            encode_prompt_reply(request, &endpoint, item, messages).await
        }
        CallOutcome::InputRequired(reply) => Ok(reply),
        CallOutcome::Failed(message) => Err(RpcError::internal_error(message)),
        CallOutcome::NotFound => Err(RpcError::invalid_params(format_args!(
            "the app has no prompt {published_name:?} for these arguments"
        ))),
    }
}

/// Returns the prompt that is published as `name`, if the caller may use it.
pub(super) fn find_authorized_prompt<'a>(
    request: &RequestContext<'_>,
    endpoint: &'a EndpointIndex,
    name: &str,
) -> Result<ResolvedItem<'a>, RpcError> {
    let build_unknown_error = || {
        RpcError::invalid_params(format_args!(
            "there is no prompt {name:?}; `prompts/list` names them"
        ))
    };
    let item = endpoint.find_prompt(name).ok_or_else(build_unknown_error)?;
    request.authorize_item(item.app(), &item.prompt().listing, build_unknown_error)?;
    Ok(item)
}

async fn encode_prompt_reply(
    request: &RequestContext<'_>,
    endpoint: &Arc<EndpointIndex>,
    item: ResolvedItem<'_>,
    messages: Vec<PromptMessage>,
) -> Result<McpReply, RpcError> {
    let prompt = item.prompt();
    let envelope = request.result_envelope();
    let mut writer = envelope.begin_result();
    if let Some(description) = &prompt.description {
        writer
            .write_raw(r#""description":"#)
            .write_string(description)
            .write_raw(",");
    }
    let caller = request.context.caller.clone();
    let feature_level = request.client.version.feature_level();
    let cost = ValidationCost::from_blocks(messages.iter().map(|message| &message.content));
    let encoded = run_validation(
        endpoint,
        item,
        &request.context.caller,
        cost,
        move |endpoint, item| {
            let encoder = ContentEncoder::new(endpoint, item, &caller, feature_level);
            write_prompt_messages(&encoder, &mut writer, messages)?;
            anyhow::Ok(writer)
        },
    )
    .await;
    match encoded {
        Ok(writer) => Ok(envelope.finish_result(writer, "")),
        Err(error) => {
            let message = report_invalid_reply(item.app(), &prompt.listing.name, &error);
            Err(RpcError::internal_error(message))
        }
    }
}
