//! `completion/complete`: suggests values for an argument of a prompt or a resource template.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::catalog::{EndpointIndex, LoadedApp};
use crate::encode::error::RpcError;
use crate::encode::payload::McpReply;
use crate::methods::guest_call::build_call_context;
use crate::methods::prompts::find_authorized_prompt;
use crate::protocol::params::{parse_object_or_empty, parse_required_struct};
use crate::protocol::request::RequestContext;

/// The protocol's limit for one result.
const MAX_COMPLETION_VALUES: usize = 100;

#[derive(Deserialize, Serialize)]
#[serde(tag = "type")]
enum CompletionReference {
    #[serde(rename = "ref/prompt")]
    Prompt { name: String },
    #[serde(rename = "ref/resource")]
    Resource { uri: String },
}

#[derive(Deserialize, Serialize)]
struct CompletionArgument {
    name: String,
    value: String,
}

pub(crate) async fn complete_argument(request: &RequestContext<'_>) -> Result<McpReply, RpcError> {
    let params = &request.message.params;
    let reference: CompletionReference = parse_required_struct("ref", params.reference)?;
    let argument: CompletionArgument = parse_required_struct("argument", params.argument)?;

    let endpoint = request.wait_for_endpoint().await?;
    let (app, app_reference) = resolve_reference(request, &endpoint, &reference)?;
    let mut guest_params = json!({"ref": app_reference, "argument": argument});
    if params.context.is_some() {
        guest_params["context"] = Value::Object(parse_object_or_empty("context", params.context)?);
    }
    let mut values = fetch_completions(request, app, &guest_params.to_string()).await?;

    let total = values.len();
    values.truncate(MAX_COMPLETION_VALUES);
    let completion = json!({"values": values, "total": total, "hasMore": total > values.len()});
    let envelope = request.result_envelope();
    let mut writer = envelope.begin_result();
    writer
        .write_raw(r#""completion":"#)
        .write_value(&completion);
    Ok(envelope.finish_result(writer, ""))
}

/// Authorizes the item that `reference` names. Returns its app, and a reference with the name or
/// URI that the app declared.
fn resolve_reference<'a>(
    request: &RequestContext<'_>,
    endpoint: &'a EndpointIndex,
    reference: &CompletionReference,
) -> Result<(&'a LoadedApp, CompletionReference), RpcError> {
    match reference {
        CompletionReference::Prompt { name } => {
            let item = find_authorized_prompt(request, endpoint, name)?;
            let name = item.prompt().listing.name.clone();
            Ok((item.app(), CompletionReference::Prompt { name }))
        }
        CompletionReference::Resource { uri } => {
            let build_unknown_error =
                || RpcError::invalid_params(format_args!("there is no template {uri:?}"));
            let item = endpoint
                .find_listed_resource(uri)
                .ok_or_else(build_unknown_error)?;
            request.authorize_item(item.app(), &item.resource().listing, build_unknown_error)?;
            let uri = item.resource().declared_uri.clone();
            Ok((item.app(), CompletionReference::Resource { uri }))
        }
    }
}

/// Calls the guest. An app without the export, or one that returns a failure, has no suggestions.
async fn fetch_completions(
    request: &RequestContext<'_>,
    app: &LoadedApp,
    params_json: &str,
) -> Result<Vec<String>, RpcError> {
    if !app.raw_manifest().exports_prompts {
        return Ok(Vec::new());
    }
    let call = build_call_context(request);
    match app.sandboxed.complete_argument(call, params_json).await {
        Ok(values) => Ok(values.unwrap_or_default()),
        Err(error) => {
            request.context.server.observer.count_call_error(&error);
            Err(RpcError::internal_error(error))
        }
    }
}
