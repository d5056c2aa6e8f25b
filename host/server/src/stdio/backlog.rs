//! Bounds the memory of replies that a stdio client has not read yet.

use std::future::poll_fn;
use std::pin::pin;
use std::task::ready;

use tokio::sync::watch;
use wasmpane_mcp::MessagePayload;

const MAX_BACKLOG_BYTES: usize = 32 << 20;
/// Smaller replies are not counted. The capacity of the output queue bounds their total.
const MIN_COUNTED_BYTES: usize = 16 << 10;

/// The total size of the large replies that have not been written.
#[derive(Default)]
pub(super) struct ReplyBacklog {
    total_bytes: watch::Sender<usize>,
}

impl ReplyBacklog {
    /// Counts `payload` until it has been written or dropped.
    pub(super) fn track_payload(&self, payload: MessagePayload) -> MessagePayload {
        let size_bytes = payload.size_bytes();
        if size_bytes < MIN_COUNTED_BYTES {
            return payload;
        }
        self.total_bytes.send_modify(|total| *total += size_bytes);
        payload.with_guard(BacklogGuard {
            total_bytes: self.total_bytes.clone(),
            size_bytes,
        })
    }

    /// Runs `work`, but suspends it whenever the backlog is full, so that it adds no reply.
    pub(super) async fn run_unless_full<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        let mut capacity_wait = pin!(None);
        poll_fn(|cx| {
            if capacity_wait.is_none() && *self.total_bytes.borrow() > MAX_BACKLOG_BYTES {
                capacity_wait.set(Some(self.wait_for_capacity()));
            }
            if let Some(waiting) = capacity_wait.as_mut().as_pin_mut() {
                ready!(Future::poll(waiting, cx));
                capacity_wait.set(None);
            }
            work.as_mut().poll(cx)
        })
        .await
    }

    async fn wait_for_capacity(&self) {
        let mut receiver = self.total_bytes.subscribe();
        // This cannot fail, because `self` holds the sender.
        let _ = receiver.wait_for(|total| *total <= MAX_BACKLOG_BYTES).await;
    }
}

struct BacklogGuard {
    total_bytes: watch::Sender<usize>,
    size_bytes: usize,
}

impl Drop for BacklogGuard {
    fn drop(&mut self) {
        self.total_bytes
            .send_modify(|total| *total -= self.size_bytes);
    }
}
