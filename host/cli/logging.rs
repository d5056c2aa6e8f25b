//! The log on standard error: readable text, or one JSON object per line.

use std::io::{IsTerminal, Write, stderr};

use tracing::Level;
use tracing_appender::non_blocking::{NonBlocking, NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;
use tracing_subscriber::{EnvFilter, Layer, Registry, fmt};

/// The target prefixes that may log below the warning level. Libraries trace what guests and
/// clients send, which may contain secrets.
const OWN_TARGETS: [&str; 4] = ["wasmpane", "guest", "denial", "fault"];
/// Some clients never read standard error, and a full pipe must not block the server. A thread
/// writes the log, and lines beyond this many are dropped while it is blocked.
const MAX_BUFFERED_LINES: usize = 4096;

/// An additional consumer of the log's events.
pub(crate) type LogLayer = Box<dyn Layer<Registry> + Send + Sync>;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

#[derive(clap::Args)]
pub(crate) struct LogOptions {
    /// How the log is written; WASMPANE_LOG sets its level, such as `debug`
    #[arg(
        long,
        env = "WASMPANE_LOG_FORMAT",
        value_name = "FORMAT",
        default_value = "text"
    )]
    log_format: LogFormat,
}

impl LogOptions {
    /// Installs the global subscriber. `WASMPANE_LOG` overrides `default_level`, which does not
    /// apply to `extra_layer`.
    pub(crate) fn start_logging(
        &self,
        default_level: Level,
        extra_layer: Option<LogLayer>,
    ) -> LogFlushGuard {
        let (writer, worker_guard) = NonBlockingBuilder::default()
            .buffered_lines_limit(MAX_BUFFERED_LINES)
            .thread_name("log-writer")
            .finish(stderr());
        let output = fmt::layer().with_writer(writer.clone());
        let output = match self.log_format {
            LogFormat::Text => output
                .with_ansi(stderr().is_terminal())
                .with_target(false)
                .boxed(),
            LogFormat::Json => output.json().flatten_event(true).boxed(),
        };
        let level_filter = EnvFilter::builder()
            .with_default_directive(default_level.into())
            .with_env_var("WASMPANE_LOG")
            .from_env_lossy();
        let target_filter = Targets::new()
            .with_targets(OWN_TARGETS.map(|target| (target, LevelFilter::TRACE)))
            .with_default(Level::WARN);

        let mut layers = Vec::from_iter(extra_layer);
        layers.push(output.with_filter(level_filter).boxed());
        tracing_subscriber::registry()
            .with(layers)
            .with(target_filter)
            .init();
        // Only libraries use `log`. Without this limit, each of Wasmtime's trace records is
        // evaluated by `target_filter`.
        log::set_max_level(log::LevelFilter::Warn);
        LogFlushGuard {
            writer,
            worker_guard: Some(worker_guard),
        }
    }
}

/// Waits up to a second for the buffered lines to be written when it is dropped.
#[must_use]
pub(crate) struct LogFlushGuard {
    writer: NonBlocking,
    worker_guard: Option<WorkerGuard>,
}

impl Drop for LogFlushGuard {
    fn drop(&mut self) {
        // If the buffer is full, `WorkerGuard` prints a complaint to standard output, which may
        // carry MCP messages. An empty write detects that case; nothing can be flushed in it.
        let dropped_before = self.writer.error_counter().dropped_lines();
        let _ = self.writer.write(&[]);
        if self.writer.error_counter().dropped_lines() > dropped_before {
            std::mem::forget(self.worker_guard.take());
        }
    }
}
