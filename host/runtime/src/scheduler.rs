//! Decides on which thread a guest runs, and divides CPU time between tenants, their apps and
//! their callers.
//!
//! A call is a future. Polling it runs the guest until the guest returns, waits for I/O, or is
//! preempted by the [`EpochTicker`]. A call passes through up to two stages:
//!
//! 1. **Inline.** The task that serves the request polls the call, which needs no thread switch.
//!    Most calls end here.
//! 2. **Background.** A call that has run for a total of [`TIME_SLICE`] is a *long call*. It moves
//!    to the low-priority [`BackgroundRuntime`], where each poll needs one of the CPU permits of
//!    the [`ServerScheduler`]. There is one per thread, and owners get them in round-robin order.
//!
//! While an app has a long call, its new calls skip the first stage: they are probably long too,
//! and a burst of them would each take a time slice from the serving threads.
//!
//! In both stages, the time of each poll is billed to the app.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::Poll;
use std::time::{Duration, Instant};

use tokio_util::task::AbortOnDropHandle;
use wasmpane_model::ResourceOwner;

use crate::error::CallError;
use crate::limits::{FairQueue, LimitScope, WaitClass};
use crate::stopwatch::Stopwatch;
use crate::threads::{BackgroundRuntime, CORE_COUNT};
use crate::ticker::{EpochTicker, TIME_SLICE};
use crate::usage::AppUsageRecorder;

/// How long after a call's deadline the scheduler's timer fires. The timer is for guests that are
/// waiting. A running guest is stopped by its epoch callback, which also captures a backtrace, and
/// this delay lets that happen first.
const TIMER_GRACE_PERIOD: Duration = Duration::from_millis(25);
/// A call that has run for this long is bulk work, which its owner's shorter calls overtake.
const BULK_RUN_TIME: Duration = Duration::from_millis(10);
/// More than one, because this work cannot be preempted: an owner that is below its share must
/// find a free thread.
const BLOCKING_THREADS_PER_CORE: usize = 8;

/// A future that runs guest code.
pub(crate) type GuestFuture<T> = Pin<Box<dyn Future<Output = wasmtime::Result<T>> + Send>>;

/// The threads that all apps share, and the permits to use them.
pub(crate) struct ServerScheduler {
    ticker: EpochTicker,
    background_runtime: BackgroundRuntime,
    cpu_permits: Arc<FairQueue>,
    blocking_permits: Arc<FairQueue>,
}

impl ServerScheduler {
    pub(crate) fn new(ticker: EpochTicker) -> Self {
        let blocking_thread_count = BLOCKING_THREADS_PER_CORE * *CORE_COUNT;
        Self {
            ticker,
            background_runtime: BackgroundRuntime::default(),
            cpu_permits: FairQueue::work_conserving(LimitScope::Server, *CORE_COUNT),
            blocking_permits: FairQueue::with_shares(LimitScope::Server, blocking_thread_count),
        }
    }
}

/// Schedules the calls of one version of an app.
pub(crate) struct AppScheduler {
    pub(crate) app: ResourceOwner,
    pub(crate) server: Arc<ServerScheduler>,
    pub(crate) state: Arc<AppSchedulingState>,
    pub(crate) usage_recorder: AppUsageRecorder,
    /// The app's `limits.time`, for the timeout error.
    pub(crate) time_limit: Duration,
}

impl AppScheduler {
    /// Runs `future` for `owner` until it completes or `deadline` passes. Dropping the returned
    /// future cancels the call, in either stage.
    pub(crate) async fn run_guest<T: Send + 'static>(
        self: &Arc<Self>,
        future: GuestFuture<T>,
        owner: ResourceOwner,
        deadline: Instant,
    ) -> wasmtime::Result<T> {
        let mut call = ScheduledCall::new(self.clone(), future, owner);
        let starts_inline = !self.state.has_long_calls();

        // The fast path: a call that completes in its first poll needs no timer.
        if starts_inline && let Poll::Ready(result) = call.poll_inline().await {
            return result;
        }

        let remaining_stages = async move {
            if starts_inline && let Some(result) = call.run_inline_until_long().await {
                return result;
            }
            self.move_to_background(call).await
        };
        let timer_deadline = (deadline + TIMER_GRACE_PERIOD).into();
        // Boxed, so that the fast path's future does not have the size of the timer.
        match Box::pin(tokio::time::timeout_at(timer_deadline, remaining_stages)).await {
            Ok(result) => result,
            Err(_) => Err(CallError::from_time_limit(self.time_limit).into()),
        }
    }

    async fn move_to_background<T: Send + 'static>(
        &self,
        call: ScheduledCall<T>,
    ) -> wasmtime::Result<T> {
        let runtime = self
            .server
            .background_runtime
            .get_or_start()
            .map_err(|error| CallError::from_overload("the server", error))?;
        AbortOnDropHandle::new(runtime.spawn(call.run_time_sliced())).await?
    }

    /// Runs `work`, host code that cannot be preempted, on a blocking thread, and bills its CPU
    /// time to the app. It holds its permits until it ends, even if the caller is cancelled, which
    /// bounds the threads that one app or tenant can occupy this way.
    pub(crate) async fn run_blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        let mut permits = Vec::new();
        for queue in [&self.state.blocking_permits, &self.server.blocking_permits] {
            permits.push(queue.acquire_permit(self.app, WaitClass::Ordinary).await);
        }
        let usage_recorder = self.usage_recorder.clone();
        let task = tokio::task::spawn_blocking(move || {
            let _permits = permits;
            let stopwatch = Stopwatch::start_cpu_clock();
            let result = work();
            usage_recorder.record_cpu_time(stopwatch.read_elapsed());
            result
        });
        match task.await {
            Ok(result) => result,
            Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
            // The runtime is shutting down, and is about to drop this task too.
            Err(_) => std::future::pending().await,
        }
    }
}

/// What the schedulers of all versions of one app share.
pub(crate) struct AppSchedulingState {
    /// Only a scheduling hint, so relaxed ordering is sufficient: a stale value starts one call in
    /// the other stage.
    long_call_count: AtomicUsize,
    /// One per core, because more threads would not complete the app's work any sooner.
    blocking_permits: Arc<FairQueue>,
}

impl AppSchedulingState {
    pub(crate) fn new() -> Self {
        Self {
            long_call_count: AtomicUsize::new(0),
            blocking_permits: FairQueue::work_conserving(LimitScope::App, *CORE_COUNT),
        }
    }

    fn has_long_calls(&self) -> bool {
        self.long_call_count.load(Relaxed) > 0
    }
}

/// A call in progress. It is counted in `long_call_count` from the poll that makes it long until it
/// is dropped.
struct ScheduledCall<T> {
    scheduler: Arc<AppScheduler>,
    future: GuestFuture<T>,
    owner: ResourceOwner,
    /// The total time of all polls. It excludes the time that the call waited.
    run_time: Duration,
}

impl<T> ScheduledCall<T> {
    fn new(scheduler: Arc<AppScheduler>, future: GuestFuture<T>, owner: ResourceOwner) -> Self {
        Self {
            scheduler,
            future,
            owner,
            run_time: Duration::ZERO,
        }
    }

    fn is_long(&self) -> bool {
        self.run_time >= TIME_SLICE
    }

    /// The inline stage, after a first poll that returned `Pending`. Returns `None` if the call
    /// becomes long before it completes.
    async fn run_inline_until_long(&mut self) -> Option<wasmtime::Result<T>> {
        while !self.is_long() {
            wait_for_wakeup().await;
            if let Poll::Ready(result) = self.poll_inline().await {
                return Some(result);
            }
        }
        None
    }

    /// The background stage.
    async fn run_time_sliced(mut self) -> wasmtime::Result<T> {
        let mut class = WaitClass::Ordinary;
        loop {
            if let Poll::Ready(result) = self.poll_in_background(class).await {
                return result;
            }
            class = match class {
                WaitClass::Ordinary if self.run_time < BULK_RUN_TIME => WaitClass::Ordinary,
                WaitClass::Ordinary => WaitClass::Bulk,
                WaitClass::Bulk | WaitClass::ResumedBulk => WaitClass::ResumedBulk,
            };
            wait_for_wakeup().await;
        }
    }

    /// Uses the wall clock, which saves short calls two system calls.
    async fn poll_inline(&mut self) -> Poll<wasmtime::Result<T>> {
        self.poll_once(Stopwatch::start_wall_clock).await
    }

    /// Holds a permit for this poll only, so a guest that waits for I/O holds none. Uses the CPU
    /// clock, because low-priority threads are often preempted and the app must not pay for that.
    async fn poll_in_background(&mut self, class: WaitClass) -> Poll<wasmtime::Result<T>> {
        let cpu_permits = &self.scheduler.server.cpu_permits;
        let _permit = cpu_permits.acquire_permit(self.owner, class).await;
        self.poll_once(Stopwatch::start_cpu_clock).await
    }

    /// Polls the guest once and records the time that this takes. It never suspends: it is `async`
    /// only to obtain the current task's waker.
    async fn poll_once(&mut self, start_stopwatch: fn() -> Stopwatch) -> Poll<wasmtime::Result<T>> {
        poll_fn(|context| {
            let stopwatch = start_stopwatch();
            let ticker = &self.scheduler.server.ticker;
            let guest_poll = ticker.tick_during(|| self.future.as_mut().poll(context));
            self.record_poll_time(stopwatch.read_elapsed());
            Poll::Ready(guest_poll)
        })
        .await
    }

    fn record_poll_time(&mut self, poll_time: Duration) {
        self.scheduler.usage_recorder.record_cpu_time(poll_time);
        self.scheduler.server.ticker.adjust_interval(poll_time);

        let was_long = self.is_long();
        self.run_time += poll_time;
        if self.is_long() && !was_long {
            self.scheduler.state.long_call_count.fetch_add(1, Relaxed);
        }
    }
}

impl<T> Drop for ScheduledCall<T> {
    fn drop(&mut self) {
        if self.is_long() {
            self.scheduler.state.long_call_count.fetch_sub(1, Relaxed);
        }
    }
}

/// Suspends the current task until it is woken. It registers no waker, so it must follow a guest
/// poll that returned `Pending`: that poll registered the waker with the I/O that the guest waits
/// for, or, if the guest was preempted, has already woken the task.
async fn wait_for_wakeup() {
    futures_util::pending!();
}

#[cfg(test)]
mod tests {
    use std::thread;

    use tokio::sync::Barrier;
    use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
    use wasmtime::Engine;

    use super::*;
    use crate::limits::tests::create_owner;
    use crate::usage::UsageMeter;

    const TIME_LIMIT: Duration = Duration::from_secs(60);

    /// Has one CPU permit, so the order of polls does not depend on the number of cores.
    fn create_server() -> Arc<ServerScheduler> {
        let ticker = EpochTicker::start_thread(Engine::default()).unwrap();
        Arc::new(ServerScheduler {
            cpu_permits: FairQueue::work_conserving(LimitScope::Server, 1),
            ..ServerScheduler::new(ticker)
        })
    }

    fn create_scheduler() -> Arc<AppScheduler> {
        create_app_scheduler(create_server(), create_owner(0, 0, 0))
    }

    fn create_app_scheduler(
        server: Arc<ServerScheduler>,
        owner: ResourceOwner,
    ) -> Arc<AppScheduler> {
        Arc::new(AppScheduler {
            app: owner.get_ancestor(2),
            server,
            state: Arc::new(AppSchedulingState::new()),
            usage_recorder: UsageMeter::default().create_recorder(&"demo".parse().unwrap()),
            time_limit: TIME_LIMIT,
        })
    }

    #[tokio::test]
    async fn a_call_starts_inline_and_moves_to_the_background_after_a_time_slice() {
        let scheduler = create_scheduler();
        let future = Box::pin(async {
            let first_thread = thread::current().id();
            thread::sleep(TIME_SLICE);
            tokio::task::yield_now().await;
            Ok((first_thread, thread::current().id()))
        });
        let result = scheduler.run_guest(future, scheduler.app, Instant::now() + TIME_LIMIT);
        let (first_thread, last_thread) = result.await.unwrap();
        assert_eq!(first_thread, thread::current().id());
        assert_ne!(last_thread, first_thread);
        assert!(!scheduler.state.has_long_calls());
    }

    #[tokio::test]
    async fn a_call_starts_in_the_background_while_its_app_has_a_long_call() {
        let scheduler = create_scheduler();
        scheduler.state.long_call_count.store(1, Relaxed);
        let future = Box::pin(async { Ok(thread::current().id()) });
        let result = scheduler.run_guest(future, scheduler.app, Instant::now() + TIME_LIMIT);
        assert_ne!(result.await.unwrap(), thread::current().id());
    }

    /// Starts a call in the background that never ends. Each of its polls appends `owner` to `log`.
    fn start_spinning(
        server: &Arc<ServerScheduler>,
        owner: ResourceOwner,
        log: UnboundedSender<ResourceOwner>,
    ) -> AbortOnDropHandle<wasmtime::Result<()>> {
        let scheduler = create_app_scheduler(server.clone(), owner);
        scheduler.state.long_call_count.store(1, Relaxed);
        let future = Box::pin(poll_fn(move |context| {
            let _ = log.send(owner);
            context.waker().wake_by_ref();
            Poll::Pending
        }));
        let deadline = Instant::now() + TIME_LIMIT;
        let call = async move { scheduler.run_guest(future, owner, deadline).await };
        AbortOnDropHandle::new(tokio::spawn(call))
    }

    #[tokio::test]
    async fn an_owner_gets_no_more_time_slices_by_having_more_apps_callers_or_calls() {
        let owners_by_level: [fn(usize) -> ResourceOwner; 3] = [
            |index| create_owner(1, index, 0),
            |index| create_owner(0, 1, index),
            |_| create_owner(0, 0, 1),
        ];
        for create_large_owner in owners_by_level {
            let server = create_server();
            let small_owner = create_owner(0, 0, 0);
            // Holding the permit lets every call reach the queue before the first poll.
            let permit = server.cpu_permits.try_acquire_permit(small_owner).unwrap();
            let (log, mut polls) = unbounded_channel();
            let owners = (0..300).map(create_large_owner).chain([small_owner; 30]);
            let _calls: Vec<_> = owners
                .map(|owner| start_spinning(&server, owner, log.clone()))
                .collect();
            while server.cpu_permits.count_waiters() < 330 {
                tokio::time::sleep(TIME_SLICE).await;
            }
            drop(permit);

            let mut small_poll_count = 0;
            for _ in 0..60 {
                small_poll_count += usize::from(polls.recv().await == Some(small_owner));
            }
            assert_eq!(small_poll_count, 30);
        }
    }

    #[tokio::test]
    async fn a_call_that_waits_for_io_holds_no_cpu_permit() {
        let scheduler = create_scheduler();
        scheduler.state.long_call_count.store(1, Relaxed);
        let deadline = Instant::now() + TIME_LIMIT;
        // With one permit, the calls reach the barrier only if the others wait without it.
        let barrier = Arc::new(Barrier::new(10));
        let calls = (0..10).map(|_| {
            let barrier = barrier.clone();
            let future = Box::pin(async move { Ok(barrier.wait().await) });
            scheduler.run_guest(future, scheduler.app, deadline)
        });
        futures_util::future::try_join_all(calls).await.unwrap();
    }

    #[tokio::test]
    async fn a_waiting_call_times_out() {
        let scheduler = create_scheduler();
        let result = scheduler.run_guest::<()>(
            Box::pin(std::future::pending()),
            scheduler.app,
            Instant::now(),
        );
        let error = result.await.unwrap_err();
        let expected = CallError::from_time_limit(TIME_LIMIT);
        assert_eq!(error.downcast_ref(), Some(&expected));
    }

    #[tokio::test]
    async fn blocking_work_runs_on_another_thread_of_a_current_thread_runtime() {
        let scheduler = create_scheduler();
        let work_thread = scheduler.run_blocking(|| thread::current().id()).await;
        assert_ne!(work_thread, thread::current().id());
    }
}
