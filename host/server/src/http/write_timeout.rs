//! A TCP stream whose writes fail when the client reads nothing for too long.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::{Sleep, sleep};

use super::connection_handle::ConnectionHandle;
use super::write_budget::UnreadReservation;

/// Up to this size, copying the slices of a write into one buffer is cheaper than `writev`.
const MAX_COALESCED_BYTES: usize = 2048;

/// While a write is blocked, its bytes count against `server.unread`. After `write_timeout` the
/// write fails, which closes the connection and frees its response.
pub(super) struct WriteTimeoutStream<'a> {
    stream: &'a mut TcpStream,
    connection: &'a Arc<ConnectionHandle>,
    write_timeout: Duration,
    /// The largest write since the last flush. A response stays in memory whole, however much of
    /// it has been sent.
    buffered_bytes: usize,
    blocked_write: Option<BlockedWrite>,
    coalescing_buffer: Vec<u8>,
}

struct BlockedWrite {
    _reservation: UnreadReservation,
    timer: Pin<Box<Sleep>>,
}

impl<'a> WriteTimeoutStream<'a> {
    pub(super) fn new(
        stream: &'a mut TcpStream,
        connection: &'a Arc<ConnectionHandle>,
        write_timeout: Duration,
    ) -> Self {
        Self {
            stream,
            connection,
            write_timeout,
            buffered_bytes: 0,
            blocked_write: None,
            coalescing_buffer: Vec::new(),
        }
    }
}

impl AsyncRead for WriteTimeoutStream<'_> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(cx, buffer)
    }
}

impl AsyncWrite for WriteTimeoutStream<'_> {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let this = self.get_mut();
        let size_bytes: usize = slices.iter().map(|slice| slice.len()).sum();
        this.buffered_bytes = this.buffered_bytes.max(size_bytes);

        let stream = Pin::new(&mut this.stream);
        let result = if size_bytes <= MAX_COALESCED_BYTES {
            this.coalescing_buffer.clear();
            for slice in slices {
                this.coalescing_buffer.extend_from_slice(slice);
            }
            stream.poll_write(cx, &this.coalescing_buffer)
        } else {
            stream.poll_write_vectored(cx, slices)
        };
        if result.is_ready() {
            this.blocked_write = None;
            return result;
        }

        let blocked_write = this.blocked_write.get_or_insert_with(|| BlockedWrite {
            _reservation: this.connection.reserve_unread_bytes(this.buffered_bytes),
            timer: Box::pin(sleep(this.write_timeout)),
        });
        ready!(blocked_write.timer.as_mut().poll(cx));
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.buffered_bytes = 0;
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
