//! Bounds the number of calls in flight, and the number of calls that wait to start.

use std::sync::Arc;
use std::time::Instant;

use wasmpane_model::ResourceOwner;

use crate::error::CallError;
use crate::limits::fair_queue::{FairPermit, FairQueue, LimitScope};
use crate::limits::wait_tree::WaitClass;

/// The call permits of the server, a tenant or an app, with a bounded queue. Both the permits and
/// the queue are divided fairly, so one owner can fill neither.
pub(crate) struct ConcurrencyLimiter {
    running_permits: Arc<FairQueue>,
    queue_permits: Arc<FairQueue>,
}

impl ConcurrencyLimiter {
    pub(crate) fn new(scope: LimitScope, concurrency: usize, queue_length: usize) -> Self {
        Self {
            running_permits: FairQueue::with_shares(scope, concurrency),
            queue_permits: FairQueue::with_shares(scope, queue_length),
        }
    }

    pub(crate) fn has_capacity_of(&self, concurrency: usize, queue_length: usize) -> bool {
        self.running_permits.capacity() == concurrency
            && self.queue_permits.capacity() == queue_length
    }

    /// Waits for a permit to run. `get_deadline` is called only if the call has to wait.
    ///
    /// Fails with `CallError::Overloaded` if `owner`'s share of the queue is full or the deadline
    /// passes.
    pub(crate) async fn acquire_permit(
        &self,
        owner: ResourceOwner,
        get_deadline: impl FnOnce() -> Instant,
    ) -> Result<FairPermit, CallError> {
        match self.running_permits.try_acquire_permit(owner) {
            Some(permit) => Ok(permit),
            // Boxed, so that the future of a call that does not wait stays small.
            None => Box::pin(self.wait_in_queue(owner, get_deadline())).await,
        }
    }

    async fn wait_in_queue(
        &self,
        owner: ResourceOwner,
        deadline: Instant,
    ) -> Result<FairPermit, CallError> {
        let (scope, concurrency_key, queue_key) = match self.running_permits.scope() {
            LimitScope::Server => ("the server", "server.concurrency", "server.queue"),
            LimitScope::Tenant => ("the tenant", "server.tenant_concurrency", "server.queue"),
            LimitScope::App => ("the app", "limits.concurrency", "limits.queue"),
        };
        let Some(_queue_permit) = self.queue_permits.try_acquire_permit(owner) else {
            let cause = format!(
                "this caller's share of its queue is full ({queue_key} = {})",
                self.queue_permits.capacity()
            );
            return Err(CallError::from_overload(scope, cause));
        };
        let acquisition = self
            .running_permits
            .acquire_permit(owner, WaitClass::Ordinary);
        if let Ok(permit) = tokio::time::timeout_at(deadline.into(), acquisition).await {
            return Ok(permit);
        }
        let cause = format!(
            "the call timed out waiting for a concurrency permit ({concurrency_key} = {})",
            self.running_permits.capacity()
        );
        Err(CallError::from_overload(scope, cause))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use futures_util::FutureExt;

    use super::*;
    use crate::limits::tests::create_owner;

    #[tokio::test]
    async fn one_caller_cannot_fill_the_queue() {
        let limiter = ConcurrencyLimiter::new(LimitScope::App, 1, 32);
        let get_deadline = || Instant::now() + Duration::from_hours(1);
        let acquire =
            |caller| Box::pin(limiter.acquire_permit(create_owner(0, 0, caller), get_deadline));
        let _permit = acquire(0).await.unwrap();

        let mut waiters = Vec::new();
        let error = loop {
            let mut waiter = acquire(0);
            match waiter.as_mut().now_or_never() {
                Some(result) => break result.err().unwrap(),
                None => waiters.push(waiter),
            }
        };
        assert!(error.to_string().contains("limits.queue = 32"), "{error}");
        assert!(acquire(1).now_or_never().is_none());
    }

    #[tokio::test]
    async fn a_wait_ends_at_its_deadline() {
        let limiter = ConcurrencyLimiter::new(LimitScope::Tenant, 1, 1);
        let acquire = || limiter.acquire_permit(create_owner(0, 0, 0), Instant::now);
        let _permit = acquire().await.unwrap();
        let error = acquire().await.err().unwrap().to_string();
        assert!(error.contains("server.tenant_concurrency = 1"), "{error}");
        assert!(!limiter.running_permits.has_waiters());
    }
}
