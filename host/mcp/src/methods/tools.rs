//! `tools/call`: validates the arguments, calls the guest, and validates and encodes its result.
//!
//! Any failure that the model could act on is a tool result with `isError`, not a JSON-RPC error.

use std::sync::Arc;

use wasmpane_model::Caller;
use wasmpane_model::reply::ToolResult;

use crate::catalog::{EndpointIndex, ResolvedItem};
use crate::encode::content::ContentEncoder;
use crate::encode::error::RpcError;
use crate::encode::masking::estimate_masking_cost;
use crate::encode::payload::McpReply;
use crate::encode::tool_result::write_tool_result;
use crate::methods::guest_call::{CallOutcome, run_guest_call};
use crate::methods::input_required::CallTarget;
use crate::methods::validation::{
    ValidationCost, report_invalid_reply, reserve_schema_memory, run_blocking_validation,
    run_validation,
};
use crate::protocol::headers::validate_param_headers;
use crate::protocol::params::parse_required_string;
use crate::protocol::request::RequestContext;

pub(crate) async fn call_tool(request: &RequestContext<'_>) -> Result<McpReply, RpcError> {
    let params = &request.message.params;
    let published_name = parse_required_string("name", params.name)?;
    let arguments = match params.arguments {
        None => "{}",
        Some(arguments) if arguments.is_object() => arguments.as_json(),
        Some(_) => return Err(RpcError::invalid_params("`arguments` must be an object")),
    };

    let endpoint = request.wait_for_endpoint().await?;
    let item = find_authorized_tool(request, &endpoint, &published_name)?;
    let app = item.app();
    let tool = item.tool();
    if let Some(headers) = request.headers
        && request.client.version.is_modern()
        && !tool.header_params.is_empty()
    {
        validate_param_headers(headers, &tool.header_params, arguments)?;
    }
    let caller = &request.context.caller;
    if let Err(message) = validate_arguments(&endpoint, item, caller, arguments).await {
        return Ok(request.result_envelope().encode_tool_error(&message));
    }

    let name = &*tool.listing.name;
    let target = CallTarget {
        app,
        subject: name,
        arguments_json: arguments,
    };
    let call_guest = |call| app.sandboxed.call_tool(call, name, arguments);
    let result = match run_guest_call(request, &target, call_guest).await? {
        CallOutcome::Complete(result) => result,
        CallOutcome::InputRequired(reply) => return Ok(reply),
        CallOutcome::Failed(message) => {
            return Ok(request.result_envelope().encode_tool_error(&message));
        }
        CallOutcome::NotFound => {
            let message = format!("the app {} does not implement its tool {name}", app.id.name);
            return Ok(request.result_envelope().encode_tool_error(&message));
        }
    };
    Ok(encode_tool_reply(request, &endpoint, item, result).await)
}

fn find_authorized_tool<'a>(
    request: &RequestContext<'_>,
    endpoint: &'a EndpointIndex,
    name: &str,
) -> Result<ResolvedItem<'a>, RpcError> {
    let build_unknown_error = || {
        RpcError::invalid_params(format_args!(
            "there is no tool {name:?}; `tools/list` names them"
        ))
    };
    let item = endpoint.find_tool(name).ok_or_else(build_unknown_error)?;
    request.authorize_item(item.app(), &item.tool().listing, build_unknown_error)?;
    Ok(item)
}

/// Validates `arguments` against the tool's input schema. The error is the message for `caller`.
async fn validate_arguments(
    endpoint: &Arc<EndpointIndex>,
    item: ResolvedItem<'_>,
    caller: &Caller,
    arguments: &str,
) -> Result<(), String> {
    let describe_overload = |cause| format!("the arguments cannot be validated: {cause}");
    reserve_schema_memory(item).map_err(describe_overload)?;
    let schema = &item.tool().input_schema;
    let cost = ValidationCost::from_schema(schema, arguments);
    let result = if cost.is_inline() {
        let reservation = cost.reserve_memory(item.app(), caller);
        let _reservation = reservation.map_err(describe_overload)?;
        schema.validate_json(arguments)
    } else {
        let arguments = arguments.to_owned();
        let validation = run_blocking_validation(endpoint, item, caller, cost, move |_, item| {
            item.tool().input_schema.validate_json(&arguments)
        });
        Box::pin(validation).await.map_err(describe_overload)?
    };
    result.map_err(|mismatch| {
        format!("the arguments do not match the tool's inputSchema: {mismatch}")
    })
}

/// Validates and encodes the guest's `result`. An invalid one becomes a tool error.
async fn encode_tool_reply(
    request: &RequestContext<'_>,
    endpoint: &Arc<EndpointIndex>,
    item: ResolvedItem<'_>,
    result: ToolResult,
) -> McpReply {
    let cost = ValidationCost::from_tool_result(&result, item.tool().output_schema.as_ref())
        .with_steps(estimate_masking_cost(item.app(), &result));
    let is_error = result.is_error;
    let caller = request.context.caller.clone();
    let feature_level = request.client.version.feature_level();
    let envelope = request.result_envelope();
    let mut writer = envelope.begin_result();
    let encoded = run_validation(
        endpoint,
        item,
        &request.context.caller,
        cost,
        move |endpoint, item| {
            let encoder = ContentEncoder::new(endpoint, item, &caller, feature_level);
            let output_schema = item.tool().output_schema.as_ref();
            let meta_members = write_tool_result(&encoder, &mut writer, result, output_schema)?;
            anyhow::Ok((writer, meta_members))
        },
    )
    .await;
    match encoded {
        Ok((writer, meta_members)) => McpReply {
            is_error,
            ..envelope.finish_result(writer, &meta_members)
        },
        Err(error) => {
            let message = report_invalid_reply(item.app(), &item.tool().listing.name, &error);
            envelope.encode_tool_error(&message)
        }
    }
}
