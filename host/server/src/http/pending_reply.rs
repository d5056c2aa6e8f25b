//! Decides what happens to a message's handler when its client disconnects.

use std::pin::Pin;

use wasmpane_mcp::McpReply;

use super::response::DisconnectPolicy;
use crate::tenancy::TenantPermit;

/// A message that is being handled.
///
/// hyper drops a request's future when its client disconnects, which drops this value. Its
/// [`DisconnectPolicy`] then decides whether the handler is cancelled or moves to its own task.
pub(super) struct PendingReply<F: Future<Output = McpReply> + Send + 'static> {
    /// `None` once the reply has been returned.
    handler: Option<Pin<Box<F>>>,
    /// Counts the request against its tenant's quota until the handler ends.
    permit: Option<TenantPermit>,
    disconnect_policy: DisconnectPolicy,
}

impl<F: Future<Output = McpReply> + Send + 'static> PendingReply<F> {
    pub(super) fn new(
        handler: Pin<Box<F>>,
        permit: Option<TenantPermit>,
        disconnect_policy: DisconnectPolicy,
    ) -> Self {
        Self {
            handler: Some(handler),
            permit,
            disconnect_policy,
        }
    }

    /// Runs the handler to its end. This is cancel safe: a second call resumes the handler.
    pub(super) async fn wait_for_reply(&mut self) -> McpReply {
        let handler = self.handler.as_mut().expect("a message has one reply");
        let reply = match &self.permit {
            Some(permit) => permit.run_throttled(handler).await,
            None => handler.await,
        };
        self.handler = None;
        self.permit = None;
        reply
    }
}

impl<F: Future<Output = McpReply> + Send + 'static> Drop for PendingReply<F> {
    fn drop(&mut self) {
        if self.disconnect_policy == DisconnectPolicy::Continue
            && let Some(handler) = self.handler.take()
            && !std::thread::panicking()
        {
            let permit = self.permit.take();
            tokio::spawn(async move {
                handler.await;
                drop(permit);
            });
        }
    }
}
