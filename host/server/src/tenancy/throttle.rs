//! Shares the runtime's worker threads between tenants.
//!
//! A request that is too short to move to a background thread still occupies its worker, and
//! hundreds of them in the runtime's queue would all run before another tenant's request. So the
//! requests of a tenant with slow polls wait in a queue of that tenant's instead.

use std::{
    future::poll_fn,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    time::{Duration, Instant},
};

use futures_util::FutureExt;
use tokio::{runtime::Handle, sync::Semaphore};

/// A poll that takes longer is slow. This is many times the cost of queueing a request.
const SLOW_POLL_THRESHOLD: Duration = Duration::from_micros(30);
/// A slow poll adds this to the penalty and a fast poll subtracts one, so a tenant cannot avoid the
/// queue by mixing the two.
const SLOW_POLL_PENALTY: u32 = 32;
const MAX_PENALTY: u32 = 2 * SLOW_POLL_PENALTY;

/// Queues a tenant's requests while its recent polls are slow.
pub(super) struct TenantThrottle {
    /// A heuristic that guards no other memory, so relaxed ordering is sufficient.
    penalty: AtomicU32,
    /// Lets one queued request per worker thread into the runtime's queue at a time.
    queue: Semaphore,
}

impl TenantThrottle {
    pub fn new() -> Self {
        let worker_count = Handle::current().metrics().num_workers();
        Self {
            penalty: AtomicU32::new(0),
            queue: Semaphore::new(worker_count),
        }
    }

    /// Waits in the queue if the tenant is throttled, then runs `future` and times its polls.
    pub async fn run_throttled<F: Future + Unpin>(&self, mut future: F) -> F::Output {
        // One slow poll is tolerated: any poll looks slow if the thread is preempted during it.
        if self.penalty.load(Relaxed) > SLOW_POLL_PENALTY {
            // The permit covers only this yield, during which the runtime runs every other ready
            // task and polls for new requests. Holding it longer would limit calls that only wait.
            let _permit = self.queue.acquire().await;
            tokio::task::yield_now().await;
        }
        poll_fn(|context| {
            let start = Instant::now();
            let poll = future.poll_unpin(context);
            self.record_poll(start.elapsed());
            poll
        })
        .await
    }

    fn record_poll(&self, duration: Duration) {
        if duration > SLOW_POLL_THRESHOLD {
            let increase = |penalty: u32| (penalty + SLOW_POLL_PENALTY).min(MAX_PENALTY);
            self.penalty.update(Relaxed, Relaxed, increase);
        } else {
            // At zero, the common case, this writes nothing.
            let _ = self
                .penalty
                .try_update(Relaxed, Relaxed, |penalty| penalty.checked_sub(1));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use futures_util::future::{join_all, lazy};
    use tokio::task::JoinHandle;

    use super::*;

    /// The task returns the number of requests that completed before it.
    fn spawn_slow_request(
        throttle: &Arc<TenantThrottle>,
        completed_count: &Arc<AtomicU32>,
    ) -> JoinHandle<u32> {
        let throttle = throttle.clone();
        let completed_count = completed_count.clone();
        let request = lazy(move |_| {
            std::thread::sleep(SLOW_POLL_THRESHOLD * 2);
            completed_count.fetch_add(1, Relaxed)
        });
        tokio::spawn(async move { throttle.run_throttled(request).await })
    }

    #[tokio::test]
    async fn request_does_not_wait_behind_the_backlog_of_another_tenant() {
        let busy_tenant = Arc::new(TenantThrottle::new());
        let other_tenant = Arc::new(TenantThrottle::new());
        let completed_count = Arc::new(AtomicU32::new(0));

        spawn_slow_request(&busy_tenant, &completed_count)
            .await
            .unwrap();
        let backlog: Vec<_> = (0..200)
            .map(|_| spawn_slow_request(&busy_tenant, &completed_count))
            .collect();
        let position = spawn_slow_request(&other_tenant, &completed_count)
            .await
            .unwrap();

        assert!(position < 10, "{position} requests completed first");
        assert_eq!(
            join_all(backlog).await.into_iter().flatten().max(),
            Some(201)
        );
    }
}
