//! The stdio transport: one JSON-RPC message per line, from one client.

mod backlog;
mod lines;

use std::sync::Arc;
use std::thread;

use futures_util::FutureExt;
use tokio::sync::{Semaphore, mpsc};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use wasmpane_mcp::{
    ClientSession, EndpointContext, MessagePayload, MessageSource, OutboundSender,
    encode_size_rejection, handle_message, stream_session_notifications,
};

use self::backlog::ReplyBacklog;
use self::lines::{InputLine, read_input_lines, write_output_lines};

/// Each message in flight holds its request, and then its reply until that is queued.
const MAX_MESSAGES_IN_FLIGHT: usize = 1024;
const INPUT_QUEUE_CAPACITY: usize = 16;
const OUTPUT_QUEUE_CAPACITY: usize = 256;

/// Serves standard input and output until the input ends or `shutdown` is cancelled, and then
/// finishes the calls in flight. A line longer than `max_request_bytes` gets an error.
pub(crate) async fn serve_stdio(
    context: EndpointContext,
    max_request_bytes: usize,
    shutdown: CancellationToken,
) {
    let (line_sender, line_receiver) = mpsc::channel(INPUT_QUEUE_CAPACITY);
    let (outbound, outbound_receiver) = mpsc::channel(OUTPUT_QUEUE_CAPACITY);
    // The standard streams cannot be polled on every platform, so each has a thread. The reader's
    // is detached, because a blocked read would keep the runtime from shutting down.
    thread::spawn(move || read_input_lines(max_request_bytes, &line_sender));
    let writer = tokio::task::spawn_blocking(move || write_output_lines(outbound_receiver));

    let connection = StdioConnection {
        context: context.clone(),
        session: Arc::default(),
        outbound,
        backlog: ReplyBacklog::default(),
        max_request_bytes,
    };
    // If this future is dropped, the guard ends the notification task, which holds the catalog.
    let shutdown_guard = context.server.shutdown_token().clone().drop_guard();
    let tasks = TaskTracker::new();
    tasks.spawn(stream_session_notifications(
        context.clone(),
        connection.session.clone(),
        connection.outbound.clone(),
    ));
    shutdown
        .run_until_cancelled(dispatch_lines(connection, line_receiver, &tasks))
        .await;

    drop(shutdown_guard);
    tasks.close();
    tasks.wait().await;
    // Every sender is gone now, so the writer ends once it has written the queued replies.
    let _ = writer.await;
}

/// Starts a handler for each line. Returns when the input ends or the output is closed.
async fn dispatch_lines(
    connection: StdioConnection,
    mut lines: mpsc::Receiver<InputLine>,
    tasks: &TaskTracker,
) {
    let connection = Arc::new(connection);
    let permits = Arc::new(Semaphore::new(MAX_MESSAGES_IN_FLIGHT));
    while let Some(line) = lines.recv().await {
        // Backpressure: while the client reads no output, no input is handled.
        let output_capacity = connection.outbound.reserve();
        if connection
            .backlog
            .run_unless_full(output_capacity)
            .await
            .is_err()
        {
            return;
        }
        let Ok(permit) = permits.clone().acquire_owned().await else {
            return;
        };
        let connection = connection.clone();
        let mut handler = Box::pin(async move {
            if let Some(payload) = connection.handle_line(line).await {
                let payload = connection.backlog.track_payload(payload);
                // This fails only if the output is closed.
                let _ = connection.outbound.send(payload).await;
            }
            drop(permit);
        });
        // The first poll is here, so that a handshake or a cancellation takes effect in the order
        // of the lines.
        if (&mut handler).now_or_never().is_none() {
            tasks.spawn(handler);
        }
    }
}

struct StdioConnection {
    context: EndpointContext,
    session: Arc<ClientSession>,
    outbound: OutboundSender,
    backlog: ReplyBacklog,
    max_request_bytes: usize,
}

impl StdioConnection {
    /// Returns the reply to `line`, if it has one.
    async fn handle_line(&self, line: InputLine) -> Option<MessagePayload> {
        let InputLine::Message(message) = line else {
            return Some(encode_size_rejection(self.max_request_bytes));
        };
        let source = MessageSource::Connection(self.session.clone());
        let handler = handle_message(self.context.clone(), source, message, self.outbound.clone());
        self.backlog.run_unless_full(handler).await.payload
    }
}
