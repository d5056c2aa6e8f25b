//! `logging/setLevel`, with which a legacy client enables log messages for its session.

use crate::encode::error::RpcError;
use crate::encode::payload::McpReply;
use crate::protocol::params::parse_optional_param;
use crate::protocol::request::RequestContext;

pub(crate) fn set_log_level(request: &RequestContext<'_>) -> Result<McpReply, RpcError> {
    let level = parse_optional_param("level", request.message.params.level)?
        .ok_or_else(|| RpcError::invalid_params("`level` must be given"))?;
    if let Some(session) = &request.client.session {
        session.set_log_level(level);
    }
    Ok(request.result_envelope().encode_empty_result())
}
