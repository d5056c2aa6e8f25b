//! Writes an app's lines to `tracing` and to the app log sink: rate-limited, masked, truncated and
//! escaped.
//!
//! The `tracing` targets are `guest` for the app's own output, `denial` for an operation that the
//! sandbox denied, and `fault` for a call that it rejected or terminated.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use tracing::Level;
use wasmpane_model::services::{AppLogLevel, AppLogSink};
use wasmpane_model::{AppLimits, AppName, TenantName};

use crate::error::CallError;
use crate::logging::rate_limit::{LineDecision, LogRateLimiter, LogRateLimiters};
use crate::logging::secrets::SecretMasker;
use crate::setup::AppSetup;
use crate::trap::{classify_error, format_backtrace};

/// Guest text is truncated to about this length.
const MAX_LINE_BYTES: usize = 4096;
const RATE_LIMIT_WARNING: &str = "too many log lines; some are dropped";

/// The logger of one version of an app. A line that has no receiver is not formatted, and does not
/// count against the rate limit.
pub(crate) struct AppLogger {
    app: AppName,
    tenant: TenantName,
    secret_masker: Arc<SecretMasker>,
    rate_limiters: Arc<LogRateLimiters>,
    /// `None` for the default tenant, whose operator reads the host's own log.
    sink: Option<Arc<dyn AppLogSink>>,
}

impl AppLogger {
    pub(crate) fn new(
        setup: &AppSetup,
        rate_limiters: Arc<LogRateLimiters>,
        sink: Option<Arc<dyn AppLogSink>>,
    ) -> Self {
        Self {
            app: setup.id.name.clone(),
            tenant: setup.id.tenant.clone(),
            secret_masker: Arc::new(SecretMasker::from_settings(setup.settings.values())),
            rate_limiters,
            sink: sink.filter(|_| !setup.id.tenant.is_default_tenant()),
        }
    }

    pub(crate) fn secret_masker(&self) -> &Arc<SecretMasker> {
        &self.secret_masker
    }

    /// Returns about the first `MAX_LINE_BYTES` of `text`, with the app's secrets masked.
    pub(crate) fn mask_and_truncate<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.secret_masker.mask_prefix(text, MAX_LINE_BYTES)
    }

    /// How many bytes of a line must be buffered to recognize a secret that spans the truncation.
    pub(crate) fn line_buffer_bytes(&self) -> usize {
        MAX_LINE_BYTES + self.secret_masker.max_pattern_bytes()
    }

    /// Logs `text`, which the guest wrote.
    pub(crate) fn log_guest_output(&self, level: AppLogLevel, text: &str) {
        let has_receiver = self.get_sink(level).is_some() || is_guest_level_enabled(level);
        if !has_receiver || !self.try_acquire_line(&self.rate_limiters.guest) {
            return;
        }
        self.write_guest_line(level, &self.sanitize_line(text));
    }

    /// Logs why the sandbox denied an operation.
    pub(crate) fn log_denial(&self, reason: &str) {
        let has_receiver = self.sink.is_some() || tracing::enabled!(target: "denial", Level::WARN);
        if !has_receiver || !self.try_acquire_line(&self.rate_limiters.denial) {
            return;
        }
        let Self { app, tenant, .. } = self;
        let line = self.sanitize_line(reason);
        tracing::warn!(target: "denial", %app, %tenant, "{line}");
        self.write_to_sink(AppLogLevel::Warning, &line);
    }

    /// Logs the `error` of a call to `tool`, and returns the form of it that the caller may see.
    pub(crate) fn report_call_error(
        &self,
        tool: &str,
        error: &wasmtime::Error,
        limits: &AppLimits,
    ) -> CallError {
        let mut call_error = classify_error(error, limits);
        if let CallError::Terminated(message) = &mut call_error {
            *message = self.sanitize_line(message);
        }
        let has_receiver = self.sink.is_some() || tracing::enabled!(target: "fault", Level::WARN);
        if has_receiver && self.try_acquire_line(&self.rate_limiters.fault) {
            let backtrace = format_backtrace(error).map(|text| self.sanitize_line(&text));
            self.write_fault_line(tool, &call_error, backtrace.as_deref());
        }
        call_error
    }

    fn write_guest_line(&self, level: AppLogLevel, line: &str) {
        let Self { app, tenant, .. } = self;
        // The level of a `tracing` event must be a constant.
        match level {
            AppLogLevel::Debug => tracing::debug!(target: "guest", %app, %tenant, "{line}"),
            AppLogLevel::Info => tracing::info!(target: "guest", %app, %tenant, "{line}"),
            AppLogLevel::Warning => tracing::warn!(target: "guest", %app, %tenant, "{line}"),
            AppLogLevel::Error => tracing::error!(target: "guest", %app, %tenant, "{line}"),
        }
        self.write_to_sink(level, line);
    }

    fn write_fault_line(&self, tool: &str, error: &CallError, backtrace: Option<&str>) {
        let Self { app, tenant, .. } = self;
        tracing::warn!(target: "fault", %app, %tenant, tool, backtrace, "{error}");
        if let Some(sink) = &self.sink {
            let line = match backtrace {
                Some(backtrace) => format!("{error} tool={tool} backtrace={backtrace}"),
                None => format!("{error} tool={tool}"),
            };
            sink.write_app_log(tenant, app, AppLogLevel::Warning, &line);
        }
    }

    fn write_to_sink(&self, level: AppLogLevel, line: &str) {
        if let Some(sink) = self.get_sink(level) {
            sink.write_app_log(&self.tenant, &self.app, level, line);
        }
    }

    /// Returns the sink, if there is one and it receives lines of `level`.
    fn get_sink(&self, level: AppLogLevel) -> Option<&dyn AppLogSink> {
        self.sink.as_deref().filter(|_| level >= AppLogLevel::Info)
    }

    /// Masks and truncates `text`, and escapes its line breaks and terminal control codes, with
    /// which a guest could forge the host's own lines.
    fn sanitize_line(&self, text: &str) -> String {
        let mut line = String::new();
        for character in self.mask_and_truncate(text).trim_end().chars() {
            if character.is_control() && character != '\t' {
                line.extend(character.escape_default());
            } else {
                line.push(character);
            }
        }
        line
    }

    /// Returns whether `limiter` allows one more line, and periodically warns when it does not.
    fn try_acquire_line(&self, limiter: &Mutex<LogRateLimiter>) -> bool {
        let decision = limiter.lock().check_line(Instant::now());
        match decision {
            LineDecision::Write => true,
            LineDecision::Drop => false,
            LineDecision::DropAndWarn => {
                self.write_guest_line(AppLogLevel::Warning, RATE_LIMIT_WARNING);
                false
            }
        }
    }
}

fn is_guest_level_enabled(level: AppLogLevel) -> bool {
    match level {
        AppLogLevel::Debug => tracing::enabled!(target: "guest", Level::DEBUG),
        AppLogLevel::Info => tracing::enabled!(target: "guest", Level::INFO),
        AppLogLevel::Warning => tracing::enabled!(target: "guest", Level::WARN),
        AppLogLevel::Error => tracing::enabled!(target: "guest", Level::ERROR),
    }
}

#[cfg(test)]
mod tests {
    use wasmpane_model::AppId;

    use super::*;
    use crate::setup::ComponentSource;

    #[derive(Default)]
    struct RecordingLogSink(Mutex<Vec<String>>);

    impl AppLogSink for RecordingLogSink {
        fn write_app_log(&self, _: &TenantName, _: &AppName, level: AppLogLevel, message: &str) {
            self.0.lock().push(format!("{level:?}: {message}"));
        }
    }

    /// Returns what the sink receives when `write_lines` uses a logger of an app of `tenant`.
    fn record_lines(tenant: TenantName, write_lines: impl FnOnce(&AppLogger)) -> Vec<String> {
        let setup = AppSetup {
            id: AppId {
                tenant_id: Default::default(),
                tenant,
                name: "demo".parse().unwrap(),
                source: "demo.wasm".into(),
            },
            source: ComponentSource::File("demo.wasm".into()),
            limits: AppLimits::default(),
            settings: Default::default(),
            event_sender: tokio::sync::mpsc::unbounded_channel().0,
        };
        let sink = Arc::new(RecordingLogSink::default());
        write_lines(&AppLogger::new(&setup, Arc::default(), Some(sink.clone())));
        sink.0.lock().clone()
    }

    #[test]
    fn the_sink_receives_info_and_above_without_a_tracing_subscriber() {
        let lines = record_lines("acme".parse().unwrap(), |logger| {
            logger.log_guest_output(AppLogLevel::Debug, "hidden");
            logger.log_guest_output(AppLogLevel::Info, "two\nlines\n");
            logger.log_denial("not granted");
            let error = wasmtime::Trap::UnreachableCodeReached.into();
            logger.report_call_error("add", &error, &AppLimits::default());
        });
        let expected = [
            r"Info: two\nlines",
            "Warning: not granted",
            "Warning: the app crashed (trap: unreachable) tool=add",
        ];
        assert_eq!(lines, expected);
    }

    #[test]
    fn the_sink_receives_the_rate_limit_warning() {
        let lines = record_lines("acme".parse().unwrap(), |logger| {
            for _ in 0..5000 {
                logger.log_guest_output(AppLogLevel::Info, "line");
            }
        });
        assert!(lines.contains(&format!("Warning: {RATE_LIMIT_WARNING}")));
    }

    #[test]
    fn the_sink_receives_nothing_from_the_default_tenant() {
        let lines = record_lines(TenantName::default_tenant(), |logger| {
            logger.log_denial("not granted");
        });
        assert!(lines.is_empty());
    }
}
