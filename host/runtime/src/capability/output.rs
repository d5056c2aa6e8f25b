//! A guest's standard output and standard error. They go to the app's log line by line, and never
//! to the host's own streams.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::io::AsyncWrite;
use wasmpane_model::services::AppLogLevel;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamResult};

use crate::logging::AppLogger;

/// Bounds the work of one write, during which the guest cannot be preempted.
const MAX_WRITE_BYTES: usize = 16 << 10;

/// An output stream that logs each line. Clones are handles to the same stream.
#[derive(Clone)]
pub(super) struct LogOutputStream {
    buffer: Arc<Mutex<GuestLineBuffer>>,
}

impl LogOutputStream {
    pub(super) fn new(logger: Arc<AppLogger>) -> Self {
        let buffer = GuestLineBuffer {
            logger,
            partial_line: Vec::new(),
        };
        Self {
            buffer: Arc::new(Mutex::new(buffer)),
        }
    }

    /// Logs any output after the last line break.
    pub(super) fn flush_line(&self) {
        self.buffer.lock().flush_line();
    }
}

struct GuestLineBuffer {
    logger: Arc<AppLogger>,
    partial_line: Vec<u8>,
}

impl GuestLineBuffer {
    /// Logs the lines that `bytes` completes. The excess of a long line is discarded.
    fn append_bytes(&mut self, bytes: &[u8]) {
        let capacity = self.logger.line_buffer_bytes();
        for segment in bytes.split_inclusive(|byte| *byte == b'\n') {
            let length = segment.len().min(capacity - self.partial_line.len());
            self.partial_line.extend_from_slice(&segment[..length]);
            if segment.ends_with(b"\n") {
                self.flush_line();
            }
        }
    }

    fn flush_line(&mut self) {
        if !self.partial_line.trim_ascii().is_empty() {
            let line = String::from_utf8_lossy(&self.partial_line);
            self.logger.log_guest_output(AppLogLevel::Info, &line);
        }
        self.partial_line.clear();
    }
}

impl Drop for GuestLineBuffer {
    /// The last output of a guest that crashed often explains the crash.
    fn drop(&mut self) {
        self.flush_line();
    }
}

impl IsTerminal for LogOutputStream {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for LogOutputStream {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(self.clone())
    }
}

#[async_trait::async_trait]
impl Pollable for LogOutputStream {
    async fn ready(&mut self) {}
}

impl OutputStream for LogOutputStream {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.buffer.lock().append_bytes(&bytes);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(MAX_WRITE_BYTES)
    }
}

impl AsyncWrite for LogOutputStream {
    fn poll_write(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.buffer.lock().append_bytes(bytes);
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
