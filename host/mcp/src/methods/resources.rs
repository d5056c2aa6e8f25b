//! `resources/read`: serves a fixed view from the cache, or contents that the guest generates.

use std::sync::Arc;

use wasmpane_model::json::JsonWriter;
use wasmpane_model::reply::ResourceContents;
use wasmpane_model::{Caller, Digest};
use wasmpane_runtime::CallContext;

use crate::catalog::{EndpointIndex, ResolvedItem, ResolvedResource};
use crate::encode::envelope::CacheHint;
use crate::encode::error::RpcError;
use crate::encode::payload::McpReply;
use crate::encode::resource::{ResourceRead, read_fixed_view};
use crate::encode::view::RelayVariant;
use crate::methods::guest_call::{CallOutcome, run_guest_call};
use crate::methods::input_required::CallTarget;
use crate::methods::resource_scopes::find_unsatisfied_scopes;
use crate::methods::validation::{ValidationCost, report_invalid_reply, run_blocking_validation};
use crate::protocol::params::parse_required_string;
use crate::protocol::request::RequestContext;

/// The TTL of a fixed view whose URI changes with its content.
const VERSIONED_VIEW_TTL_MS: u32 = 24 * 3600 * 1000;

pub(crate) async fn read_resource(request: &RequestContext<'_>) -> Result<McpReply, RpcError> {
    let uri = parse_required_string("uri", request.message.params.uri)?;
    let endpoint = request.wait_for_endpoint().await?;
    let build_unknown_error = || RpcError::unknown_resource(&uri, request.client.version);
    let resolved = endpoint
        .resolve_resource(&uri)
        .ok_or_else(build_unknown_error)?;
    let app = resolved.item.app();
    let resource = resolved.item.resource();
    request.authorize_item(app, &resource.listing, build_unknown_error)?;
    if let Some(scopes) = find_unsatisfied_scopes(&resolved, &request.context.caller) {
        return Err(request.build_scope_error(&scopes, build_unknown_error));
    }

    if let Some(html_digest) = resource.as_view().and_then(|view| view.html) {
        return serve_fixed_view(request, &endpoint, &resolved, &uri, &html_digest).await;
    }

    let target = CallTarget {
        app,
        subject: &resolved.app_uri,
        arguments_json: "{}",
    };
    let call_guest = |mut call: CallContext| {
        call.declared_uri = Some(resource.declared_uri.as_str().into());
        app.sandboxed
            .read_resource(call, &resolved.app_uri, &resolved.variables)
    };
    let contents = match run_guest_call(request, &target, call_guest).await? {
        CallOutcome::Complete(contents) if !contents.is_empty() => contents,
        CallOutcome::Complete(_) | CallOutcome::NotFound => return Err(build_unknown_error()),
        CallOutcome::InputRequired(reply) => return Ok(reply),
        CallOutcome::Failed(message) => return Err(RpcError::internal_error(message)),
    };

    let envelope = request.result_envelope();
    let writer = envelope.begin_cacheable_result(CacheHint::UNCACHED);
    let caller = &request.context.caller;
    match append_generated_contents(writer, &endpoint, &resolved, caller, &uri, contents).await {
        Ok(writer) => Ok(envelope.finish_cacheable_result(writer)),
        Err(error) => {
            let message = report_invalid_reply(app, &resource.uri, &error);
            Err(RpcError::internal_error(message))
        }
    }
}

async fn serve_fixed_view(
    request: &RequestContext<'_>,
    endpoint: &Arc<EndpointIndex>,
    resolved: &ResolvedResource<'_>,
    requested_uri: &str,
    html_digest: &Digest,
) -> Result<McpReply, RpcError> {
    let item = resolved.item;
    let caller = &request.context.caller;
    let variant = RelayVariant::for_caller(endpoint, item.owner, caller);
    let members = match read_fixed_view(endpoint, item, caller, variant, html_digest).await {
        Ok(members) => members,
        Err(error) => {
            tracing::warn!(
                target: "wasmpane::mcp",
                tenant = %item.app().id.tenant,
                app = %item.app().id.name,
                "cannot read the view {:?}: {error:#}",
                resolved.app_uri,
            );
            return Err(RpcError::internal_error(
                "the view cannot be read; the server's log has the cause",
            ));
        }
    };
    // The URI stays the same when the caller gains a scope, but a page that omits items does not.
    let is_complete = variant.omitted_items_digest.is_none();
    let ttl_ms = if is_complete && item.is_current_version(requested_uri) {
        VERSIONED_VIEW_TTL_MS
    } else {
        CacheHint::RELOADABLE_TTL_MS
    };
    let hint = CacheHint {
        ttl_ms,
        is_same_for_all_callers: item.resource().listing.scopes.is_empty()
            && !variant.depends_on_scopes,
    };
    Ok(request
        .result_envelope()
        .encode_view_result(requested_uri, members, hint))
}

/// Validates the guest's `contents` and appends them to `writer`.
async fn append_generated_contents(
    mut writer: JsonWriter,
    endpoint: &Arc<EndpointIndex>,
    resolved: &ResolvedResource<'_>,
    caller: &Caller,
    requested_uri: &str,
    contents: Vec<ResourceContents>,
) -> anyhow::Result<JsonWriter> {
    let cost = ValidationCost::from_contents(&contents);
    if cost.is_inline() {
        let _reservation = cost.reserve_memory(resolved.item.app(), caller)?;
        let read = ResourceRead {
            endpoint,
            item: resolved.item,
            caller,
            requested_uri,
            app_uri: &resolved.app_uri,
        };
        read.write_contents(&mut writer, contents)?;
        return Ok(writer);
    }
    let owned_caller = caller.clone();
    let requested_uri = requested_uri.to_owned();
    let app_uri = resolved.app_uri.to_string();
    let write_contents = move |endpoint: &EndpointIndex, item: ResolvedItem<'_>| {
        let read = ResourceRead {
            endpoint,
            item,
            caller: &owned_caller,
            requested_uri: &requested_uri,
            app_uri: &app_uri,
        };
        read.write_contents(&mut writer, contents)?;
        Ok(writer)
    };
    Box::pin(run_blocking_validation(
        endpoint,
        resolved.item,
        caller,
        cost,
        write_contents,
    ))
    .await?
}
