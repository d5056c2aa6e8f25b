//! Reports each request to the server's observer and to the debug log.

use std::time::Instant;

use crate::encode::error::RpcError;
use crate::encode::payload::McpReply;
use crate::protocol::observer::{RequestOutcome, RequestRecord};
use crate::protocol::request::RequestContext;

/// The methods that are recorded by name. A client can send any name, and the number of labels must
/// stay bounded.
const METHOD_LABELS: [&str; 15] = [
    "tools/call",
    "resources/read",
    "prompts/get",
    "completion/complete",
    "tools/list",
    "resources/list",
    "resources/templates/list",
    "prompts/list",
    "server/discover",
    "subscriptions/listen",
    "initialize",
    "ping",
    "logging/setLevel",
    "resources/subscribe",
    "resources/unsubscribe",
];

/// Reports a request on drop, because the future of a cancelled request never completes.
pub(super) struct RequestTelemetry<'a> {
    request: &'a RequestContext<'a>,
    start_time: Instant,
    outcome: RequestOutcome,
    error_code: Option<i32>,
}

impl<'a> RequestTelemetry<'a> {
    pub(super) fn start_timer(request: &'a RequestContext<'a>) -> Self {
        Self {
            request,
            start_time: Instant::now(),
            outcome: RequestOutcome::Cancelled,
            error_code: None,
        }
    }

    /// Reports the request as finished with `result`.
    pub(super) fn record_result(mut self, result: &Result<McpReply, RpcError>) {
        self.error_code = result.as_ref().err().map(RpcError::code);
        self.outcome = match result {
            Ok(reply) if reply.is_error => RequestOutcome::ToolError,
            Ok(_) => RequestOutcome::Ok,
            Err(_) => RequestOutcome::Error,
        };
    }
}

impl Drop for RequestTelemetry<'_> {
    fn drop(&mut self) {
        let request = self.request;
        let record = RequestRecord {
            method: get_method_label(request.message.method_name()),
            protocol_version: request.client.version,
            tenant: request.context.catalog.tenant(),
            app: request.resolved_app.get(),
            outcome: self.outcome,
            error_code: self.error_code,
            start_time: self.start_time,
            message: request.message,
            headers: request.headers,
        };
        request.context.server.observer.record_request(&record);
        tracing::debug!(
            target: "wasmpane::mcp",
            tenant = %record.tenant,
            app = record.app.map(|app| &**app),
            revision = record.protocol_version.as_str(),
            outcome = record.outcome.as_str(),
            "{} took {:.2?}",
            record.method,
            record.start_time.elapsed(),
        );
    }
}

fn get_method_label(method: &str) -> &'static str {
    METHOD_LABELS
        .into_iter()
        .find(|label| *label == method)
        .unwrap_or("_OTHER")
}
