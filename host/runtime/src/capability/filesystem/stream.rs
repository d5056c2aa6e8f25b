//! An output stream of a file that charges each write to the directory quota.

use std::fs::File;
use std::io;
use std::mem;
use std::sync::Arc;

use bytes::Bytes;
use tokio_util::task::AbortOnDropHandle;
use wasmtime_wasi::p2::{DynOutputStream, OutputStream, Pollable, StreamError, StreamResult};

use crate::capability::filesystem::quota::{DirectoryQuota, DirectoryQuotaExceeded};
use crate::limits::MAX_BUFFER_BYTES;
use crate::logging::AppLogger;

/// Wasmtime's stream of a file, and what is needed to charge its writes.
pub(super) struct ChargedFileWriter {
    pub(super) stream: DynOutputStream,
    pub(super) file: Arc<File>,
    /// The offset of the next write, or `None` if the stream appends.
    pub(super) offset: Option<u64>,
    pub(super) quota: Arc<DirectoryQuota>,
    pub(super) logger: Arc<AppLogger>,
}

impl ChargedFileWriter {
    /// Returns the writer for the next write. After an error, the stream is closed.
    async fn write_bytes(mut self, bytes: Bytes) -> StreamResult<Self> {
        let offset = self.offset;
        let byte_count = bytes.len() as u64;
        let get_new_length = |length| offset.unwrap_or(length).saturating_add(byte_count);
        let guard = self.quota.acquire_lock().await;
        let _guard = guard
            .charge_file_growth(&self.file, get_new_length, &self.logger)
            .await?;
        self.stream.blocking_write_and_flush(bytes).await?;
        self.offset = offset.map(|offset| offset.saturating_add(byte_count));
        Ok(self)
    }
}

/// Charging can wait for a lock, and `write` must not wait, so that write continues in a task.
pub(super) enum ChargedFileStream {
    Ready(ChargedFileWriter),
    Writing(AbortOnDropHandle<StreamResult<ChargedFileWriter>>),
    /// Holds the error for the next operation: first its cause, and from then on `Closed`.
    Failed(StreamError),
}

impl ChargedFileStream {
    /// Takes the writer out, and leaves the stream closed.
    fn take_writer(&mut self) -> StreamResult<ChargedFileWriter> {
        match mem::replace(self, Self::Failed(StreamError::Closed)) {
            Self::Ready(writer) => Ok(writer),
            Self::Writing(_) => Err(StreamError::trap(
                "it wrote more than `check-write` allowed",
            )),
            Self::Failed(error) => Err(error),
        }
    }
}

#[async_trait::async_trait]
impl OutputStream for ChargedFileStream {
    fn check_write(&mut self) -> StreamResult<usize> {
        match self {
            Self::Ready(_) => Ok(MAX_BUFFER_BYTES),
            Self::Writing(_) => Ok(0),
            Self::Failed(error) => Err(mem::replace(error, StreamError::Closed)),
        }
    }

    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        if bytes.is_empty() {
            return self.flush();
        }
        let task = tokio::spawn(self.take_writer()?.write_bytes(bytes));
        *self = Self::Writing(AbortOnDropHandle::new(task));
        Ok(())
    }

    /// Nothing is buffered except the write in progress, for which `check_write` reports 0.
    fn flush(&mut self) -> StreamResult<()> {
        self.check_write()?;
        Ok(())
    }

    async fn blocking_write_and_flush(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.ready().await;
        if bytes.is_empty() {
            return self.flush();
        }
        *self = Self::Ready(self.take_writer()?.write_bytes(bytes).await?);
        Ok(())
    }

    /// Completes the write in progress, so that it cannot overtake a later operation on the file.
    async fn cancel(&mut self) {
        self.ready().await;
    }
}

#[async_trait::async_trait]
impl Pollable for ChargedFileStream {
    async fn ready(&mut self) {
        if let Self::Writing(task) = self {
            *self = match task.await {
                Ok(Ok(writer)) => Self::Ready(writer),
                Ok(Err(error)) => Self::Failed(error),
                Err(error) => Self::Failed(StreamError::Trap(error.into())),
            };
        }
    }
}

impl From<DirectoryQuotaExceeded> for StreamError {
    /// Wasmtime derives the guest's error code from the operating system's.
    fn from(_: DirectoryQuotaExceeded) -> Self {
        #[cfg(unix)]
        let error = io::Error::from(rustix::io::Errno::NOSPC);
        #[cfg(not(unix))]
        let error = io::Error::from(io::ErrorKind::StorageFull);
        Self::LastOperationFailed(error.into())
    }
}
