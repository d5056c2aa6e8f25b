//! Records each MCP request: always in the metrics, and as a span if traces are exported.

mod metrics;
#[cfg(feature = "opentelemetry")]
mod traces;

use std::sync::Arc;

use wasmpane_mcp::{RequestObserver, RequestRecord};
use wasmpane_runtime::CallError;

pub(crate) use self::metrics::ServerMetrics;
#[cfg(feature = "opentelemetry")]
pub use self::traces::TraceExporter;

/// Passes the protocol layer's records to the metrics and the trace exporter.
pub(crate) struct TelemetryObserver {
    pub(crate) metrics: Arc<ServerMetrics>,
    #[cfg(feature = "opentelemetry")]
    pub(crate) trace_exporter: Option<TraceExporter>,
}

impl RequestObserver for TelemetryObserver {
    fn record_request(&self, record: &RequestRecord<'_>) {
        self.metrics.record_request(record);
        #[cfg(feature = "opentelemetry")]
        if let Some(trace_exporter) = &self.trace_exporter {
            trace_exporter.record_span(record);
        }
    }

    fn count_call_error(&self, error: &CallError) {
        self.metrics.count_call_error(error);
    }
}
