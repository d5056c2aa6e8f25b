//! `tools/list`, `resources/list`, `resources/templates/list` and `prompts/list`.

use crate::catalog::ListKind;
use crate::encode::error::RpcError;
use crate::encode::list::get_list_page;
use crate::encode::list_cursor::ListCursor;
use crate::encode::payload::McpReply;
use crate::protocol::params::parse_optional_param;
use crate::protocol::request::RequestContext;

pub(crate) async fn list_items(
    request: &RequestContext<'_>,
    kind: ListKind,
) -> Result<McpReply, RpcError> {
    let cursor = parse_optional_param::<String>("cursor", request.message.params.cursor)?;
    let cursor = match cursor.as_deref() {
        None | Some("") => None,
        Some(text) => Some(ListCursor::parse(text).ok_or_else(build_cursor_error)?),
    };
    let endpoint = request.wait_for_endpoint().await?;
    let feature_level = request.client.version.feature_level();
    let caller = &request.context.caller;
    let page_size = request.context.server.page_size;
    let lists = &endpoint.list_cache;
    let page = if lists.needs_blocking_thread(kind, feature_level, page_size) {
        let endpoint = endpoint.clone();
        let caller = caller.clone();
        let build_page = move || {
            get_list_page(
                &endpoint,
                kind,
                feature_level,
                &caller,
                cursor.as_ref(),
                page_size,
            )
        };
        Box::pin(lists.run_blocking(build_page)).await
    } else {
        get_list_page(
            &endpoint,
            kind,
            feature_level,
            caller,
            cursor.as_ref(),
            page_size,
        )
    };
    let page = page.ok_or_else(build_cursor_error)?;
    Ok(request.result_envelope().encode_list_result(kind, page))
}

fn build_cursor_error() -> RpcError {
    RpcError::invalid_params(
        "`cursor` is malformed, or the list has changed around it; list again without it",
    )
}
