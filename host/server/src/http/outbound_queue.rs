//! The queue for the messages that a handler sends before its reply.

use std::cell::Cell;

use tokio::sync::mpsc;
use wasmpane_mcp::{MessagePayload, OutboundSender};

const OUTBOUND_QUEUE_CAPACITY: usize = 256;

thread_local! {
    /// An empty queue that the next request on this thread can use. Most requests send nothing
    /// before their reply, and allocating a channel for each is measurably slower.
    static SPARE_QUEUE: Cell<Option<OutboundQueue>> = const { Cell::new(None) };
}

/// Carries notifications, and requests to a legacy client, to the response's event stream.
pub(super) struct OutboundQueue {
    pub(super) sender: OutboundSender,
    pub(super) receiver: mpsc::Receiver<MessagePayload>,
}

impl OutboundQueue {
    /// Returns an empty queue that has no other sender.
    pub(super) fn new() -> Self {
        SPARE_QUEUE.take().unwrap_or_else(|| {
            let (sender, receiver) = mpsc::channel(OUTBOUND_QUEUE_CAPACITY);
            Self { sender, receiver }
        })
    }

    /// Keeps the queue for a later request, unless a message is in it or could still arrive.
    pub(super) fn recycle_if_unused(self) {
        // The order matters: once no other sender exists, an empty queue stays empty.
        let is_only_sender = self.sender.weak_count() == 0 && self.sender.strong_count() == 1;
        if is_only_sender && self.receiver.is_empty() {
            SPARE_QUEUE.set(Some(self));
        }
    }
}
