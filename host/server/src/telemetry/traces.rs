//! Exports one OpenTelemetry span per request over OTLP, named by MCP's semantic conventions.

use std::collections::HashMap;
use std::env;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, SystemTime};

use anyhow::{Context as _, anyhow, ensure};
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{Span, SpanBuilder, SpanKind, Status, TracerProvider};
use opentelemetry::{Context, KeyValue};
use opentelemetry_otlp::{OTEL_EXPORTER_OTLP_TIMEOUT_DEFAULT, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::{SdkTracer, SdkTracerProvider, SpanData, SpanExporter};
use wasmpane_mcp::{RequestOutcome, RequestRecord, RequestTarget};
use wasmpane_model::must_bypass_proxy;

/// Spans wait in a queue, so the text that a client can put into one is bounded.
const MAX_TEXT_BYTES: usize = 512;
/// The JSON-RPC error codes that blame the request. By the conventions, they do not make a server's
/// span an error.
const CALLER_ERROR_CODES: [i32; 5] = [-32700, -32600, -32601, -32602, -32002];

/// Sends spans to a collector. It has its own tracer provider, and sets no global one.
#[derive(Clone, Debug)]
pub struct TraceExporter {
    provider: SdkTracerProvider,
    tracer: SdkTracer,
}

impl TraceExporter {
    /// Starts an exporter if the standard `OTEL_*` environment variables name a collector.
    ///
    /// # Errors
    ///
    /// Fails if the endpoint is invalid, or if the protocol is not `http/protobuf`.
    pub fn from_env() -> anyhow::Result<Option<Self>> {
        let is_disabled = read_variable("OTEL_SDK_DISABLED").is_some_and(|value| value == "true")
            || read_variable("OTEL_TRACES_EXPORTER").is_some_and(|value| value == "none");
        let Some(endpoint) = read_otlp_variable("ENDPOINT").filter(|_| !is_disabled) else {
            return Ok(None);
        };
        ensure!(
            read_otlp_variable("PROTOCOL").is_none_or(|protocol| protocol == "http/protobuf"),
            "traces are sent only as http/protobuf; set OTEL_EXPORTER_OTLP_PROTOCOL to that, \
             and use the collector's port 4318"
        );

        let mut builder = opentelemetry_otlp::SpanExporter::builder().with_http();
        if endpoint.parse().is_ok_and(|url| must_bypass_proxy(&url)) {
            builder = builder.with_http_client(build_direct_client()?);
        }
        let exporter = builder.build().context(
            "cannot export traces; set OTEL_EXPORTER_OTLP_ENDPOINT to a collector's OTLP/HTTP \
                 address, such as http://localhost:4318",
        )?;
        let provider = SdkTracerProvider::builder()
            .with_batch_exporter(FailureLoggingExporter {
                exporter,
                is_failing: AtomicBool::new(false),
            })
            .with_resource(build_resource())
            .build();
        let tracer = provider.tracer("wasmpane");
        Ok(Some(Self { provider, tracer }))
    }

    /// Sends the queued spans and stops the exporter. Blocks for a few seconds at most.
    pub fn flush_and_stop(&self) {
        if let Err(error) = self.provider.shutdown() {
            tracing::warn!("the last traces were not sent: {error}");
        }
    }

    /// The span is created after the request has ended, so the request's future holds no state
    /// for it.
    pub(super) fn record_span(&self, record: &RequestRecord<'_>) {
        let mut span = SpanBuilder::from_name(record.method)
            .with_kind(SpanKind::Server)
            .with_start_time(SystemTime::now() - record.start_time.elapsed())
            .start_with_context(&self.tracer, &extract_parent_context(record));
        if !span.is_recording() {
            return;
        }
        span.set_attributes([
            KeyValue::new("mcp.method.name", record.method),
            KeyValue::new("mcp.protocol.version", record.protocol_version.as_str()),
            KeyValue::new("wasmpane.tenant", record.tenant.to_string()),
        ]);
        if let Some(id) = record.get_request_id() {
            span.set_attribute(KeyValue::new("jsonrpc.request.id", truncate_text(&id)));
        }
        if record.is_http() {
            span.set_attribute(KeyValue::new("network.transport", "tcp"));
            span.set_attribute(KeyValue::new("network.protocol.name", "http"));
        } else {
            span.set_attribute(KeyValue::new("network.transport", "pipe"));
        }
        if record.method == "tools/call" {
            span.set_attribute(KeyValue::new("gen_ai.operation.name", "execute_tool"));
        }
        if let Some(app) = record.app {
            span.set_attribute(KeyValue::new("wasmpane.app", app.to_string()));
        }
        if let Some(target) = record.get_target() {
            describe_target(&mut span, record.method, &target);
        }
        if let Some(code) = record.error_code {
            span.set_attribute(KeyValue::new("rpc.status_code", code.to_string()));
        }
        if let Some(error_type) = get_error_type(record) {
            span.set_attribute(KeyValue::new("error.type", error_type));
            // The error's own message is not exported, because it can quote arguments.
            span.set_status(Status::error(record.outcome.as_str()));
        }
    }
}

/// Returns the value of `error.type`, or `None` if the server did not fail.
fn get_error_type(record: &RequestRecord<'_>) -> Option<String> {
    match (record.outcome, record.error_code) {
        (RequestOutcome::Ok, _) => None,
        // Closing the stream is how a client ends a subscription.
        (RequestOutcome::Cancelled, _) if record.method == "subscriptions/listen" => None,
        (_, Some(code)) if CALLER_ERROR_CODES.contains(&code) => None,
        (_, Some(code)) => Some(code.to_string()),
        (outcome, None) => Some(outcome.as_str().into()),
    }
}

/// Returns a client like the exporter's default one, but without the system's proxy.
fn build_direct_client() -> anyhow::Result<reqwest::blocking::Client> {
    let timeout = read_otlp_variable("TIMEOUT")
        .and_then(|milliseconds| milliseconds.parse().ok())
        .map_or(OTEL_EXPORTER_OTLP_TIMEOUT_DEFAULT, Duration::from_millis);
    let builder = reqwest::blocking::Client::builder()
        .timeout(timeout)
        .no_proxy();
    // A blocking client must not be built on a thread of a tokio runtime.
    let result = thread::Builder::new().spawn(|| builder.build())?.join();
    Ok(result.map_err(|_| anyhow!("building the trace exporter's HTTP client panicked"))??)
}

fn truncate_text(text: &str) -> String {
    text[..text.floor_char_boundary(MAX_TEXT_BYTES)].to_owned()
}

/// Returns the lower-case value of the environment variable `name`, unless it is empty or unset.
fn read_variable(name: &str) -> Option<String> {
    let value = env::var(name).ok().filter(|value| !value.is_empty())?;
    Some(value.to_ascii_lowercase())
}

/// Reads an OTLP option. Its variable for traces overrides the one for all signals.
fn read_otlp_variable(option: &str) -> Option<String> {
    read_variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{option}"))
        .or_else(|| read_variable(&format!("OTEL_EXPORTER_OTLP_{option}")))
}

fn build_resource() -> Resource {
    let version = KeyValue::new("service.version", env!("CARGO_PKG_VERSION"));
    let builder = Resource::builder().with_attribute(version);
    let has_service_name = read_variable("OTEL_SERVICE_NAME").is_some()
        || read_variable("OTEL_RESOURCE_ATTRIBUTES")
            .is_some_and(|attributes| attributes.contains("service.name="));
    if has_service_name {
        builder.build()
    } else {
        builder.with_service_name("wasmpane").build()
    }
}

fn describe_target(span: &mut impl Span, method: &str, target: &RequestTarget<'_>) {
    let (key, value) = match target {
        RequestTarget::Tool(name) => ("gen_ai.tool.name", name),
        RequestTarget::Prompt(name) => ("gen_ai.prompt.name", name),
        RequestTarget::Resource(uri) => ("mcp.resource.uri", uri),
    };
    // Backends group spans by name, and a template matches any number of URIs.
    if !matches!(target, RequestTarget::Resource(_)) {
        span.update_name(format!("{method} {value}"));
    }
    span.set_attribute(KeyValue::new(key, truncate_text(value)));
}

/// Returns the caller's span context, from `_meta` or else from the HTTP headers.
fn extract_parent_context(record: &RequestRecord<'_>) -> Context {
    let mut carrier = HashMap::new();
    for (key, value) in [
        ("traceparent", record.get_traceparent()),
        ("tracestate", record.get_tracestate()),
    ] {
        if let Some(value) = value
            && value.len() <= MAX_TEXT_BYTES
        {
            carrier.insert(key.to_owned(), value.into_owned());
        }
    }
    TraceContextPropagator::new().extract_with_context(&Context::new(), &carrier)
}

/// Logs a warning when exports begin to fail. The SDK alone would drop the spans silently.
#[derive(Debug)]
struct FailureLoggingExporter {
    exporter: opentelemetry_otlp::SpanExporter,
    is_failing: AtomicBool,
}

impl SpanExporter for FailureLoggingExporter {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let result = self.exporter.export(batch).await;
        let was_failing = self.is_failing.swap(result.is_err(), Ordering::Relaxed);
        if let Err(error) = &result
            && !was_failing
        {
            tracing::warn!(
                "traces are being lost; check the collector at OTEL_EXPORTER_OTLP_ENDPOINT: {error}"
            );
        }
        result
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.exporter.set_resource(resource);
    }
}
