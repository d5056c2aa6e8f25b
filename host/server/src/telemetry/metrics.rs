//! Prometheus metrics.
//!
//! No label value comes from a client, an app or a tenant, so none of them can increase the
//! number of series.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};

use http::StatusCode;
use prometheus_client::encoding::{EncodeLabelSet, LabelSetEncoder, text};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::metrics::info::Info;
use prometheus_client::registry::{Registry, Unit};
use wasmpane_mcp::{RequestOutcome, RequestRecord};
use wasmpane_model::AppName;
use wasmpane_runtime::CallError;

/// Bucket bounds in seconds, from a warm call to the default time limit.
const DURATION_BUCKETS: [f64; 12] = [
    0.0001, 0.0005, 0.001, 0.005, 0.01, 0.05, 0.1, 0.5, 1.0, 5.0, 10.0, 30.0,
];
/// After this many histograms, a new one has no `app` label. Even the default tenant can load any
/// number of apps over time.
const MAX_HISTOGRAMS: usize = 1000;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct RequestLabels {
    method: &'static str,
    app: Option<AppName>,
    outcome: RequestOutcome,
}

impl EncodeLabelSet for RequestLabels {
    fn encode(&self, encoder: &mut LabelSetEncoder<'_>) -> fmt::Result {
        [
            ("method", self.method),
            ("app", self.app.as_deref().unwrap_or_default()),
            ("outcome", self.outcome.as_str()),
        ]
        .encode(encoder)
    }
}

/// The metrics of one host.
pub(crate) struct ServerMetrics {
    pub(crate) open_connections: Gauge,
    /// The number of loaded apps of the default tenant.
    pub(crate) loaded_apps: Gauge,
    request_durations: Family<RequestLabels, Histogram>,
    histogram_count: AtomicUsize,
    http_errors: Family<[(&'static str, u16); 1], Counter>,
    call_errors: Family<[(&'static str, &'static str); 1], Counter>,
    registry: Registry,
}

impl ServerMetrics {
    pub(crate) fn new() -> Self {
        let mut metrics = Self {
            open_connections: Gauge::default(),
            loaded_apps: Gauge::default(),
            request_durations: Family::new_with_constructor(|| Histogram::new(DURATION_BUCKETS)),
            histogram_count: AtomicUsize::new(0),
            http_errors: Family::default(),
            call_errors: Family::default(),
            registry: Registry::with_prefix("wasmpane"),
        };
        metrics.registry.register(
            "build",
            "The running release",
            Info::new([("version", env!("CARGO_PKG_VERSION"))]),
        );
        metrics.registry.register_with_unit(
            "request_duration",
            "MCP requests",
            Unit::Seconds,
            metrics.request_durations.clone(),
        );
        metrics.registry.register(
            "http_errors",
            "HTTP responses with a status of 400 or more",
            metrics.http_errors.clone(),
        );
        metrics.registry.register(
            "faults",
            "Calls that the sandbox rejected as overloaded, or terminated",
            metrics.call_errors.clone(),
        );
        metrics.registry.register(
            "connections",
            "Open HTTP connections",
            metrics.open_connections.clone(),
        );
        metrics.registry.register(
            "apps",
            "Loaded apps of the default tenant",
            metrics.loaded_apps.clone(),
        );
        metrics
    }

    /// Counts an HTTP response if `status` is an error.
    pub(crate) fn count_http_status(&self, status: StatusCode) {
        if status >= StatusCode::BAD_REQUEST {
            let labels = [("status", status.as_u16())];
            self.http_errors.get_or_create(&labels).inc();
        }
    }

    /// A client sees these as ordinary tool errors, but an operator needs to distinguish them.
    pub(super) fn count_call_error(&self, error: &CallError) {
        let kind = match error {
            CallError::Overloaded(_) => "busy",
            CallError::Terminated(_) => "stopped",
        };
        self.call_errors.get_or_create(&[("kind", kind)]).inc();
    }

    /// Returns all metrics in the OpenMetrics text format.
    pub(crate) fn encode_text(&self) -> String {
        let mut output = String::new();
        text::encode(&mut output, &self.registry).expect("writing to a string cannot fail");
        output
    }

    pub(super) fn record_request(&self, record: &RequestRecord<'_>) {
        let app = if record.tenant.is_default_tenant() {
            record.app.cloned()
        } else {
            None
        };
        let labels = RequestLabels {
            method: record.method,
            app,
            outcome: record.outcome,
        };
        self.observe_duration(labels, record.start_time.elapsed().as_secs_f64());
    }

    fn observe_duration(&self, mut labels: RequestLabels, seconds: f64) {
        if let Some(histogram) = self.request_durations.get(&labels) {
            histogram.observe(seconds);
            return;
        }
        if labels.app.is_some()
            && self.histogram_count.fetch_add(1, Ordering::Relaxed) >= MAX_HISTOGRAMS
        {
            labels.app = None;
        }
        self.request_durations
            .get_or_create(&labels)
            .observe(seconds);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn apps_above_the_limit_share_one_histogram() {
        let metrics = ServerMetrics::new();
        for index in (0..MAX_HISTOGRAMS + 50).chain([0]) {
            let labels = RequestLabels {
                method: "ping",
                app: format!("app-{index}").parse().ok(),
                outcome: RequestOutcome::Ok,
            };
            metrics.observe_duration(labels, 0.1);
        }
        let text = metrics.encode_text();
        assert_eq!(text.matches("_count{").count(), MAX_HISTOGRAMS + 1);
        assert!(text.contains("_count{method=\"ping\",app=\"\",outcome=\"ok\"} 50\n"));
        assert!(text.contains("_count{method=\"ping\",app=\"app-0\",outcome=\"ok\"} 2\n"));
    }
}
