//! The thread that preempts guests.
//!
//! Each tick increments the engine's epoch, which makes every running guest call its epoch
//! callback, and thereby yield or time out. The thread parks while no guest runs, so an idle server
//! uses no CPU.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;
use std::{io, thread};

use wasmtime::Engine;

/// How long a guest runs before it yields, while the ticker is at its fast interval.
pub(crate) const TIME_SLICE: Duration = Duration::from_millis(1);
/// The interval while all polls are short, when most ticks would only interrupt serving threads.
const SLOW_TICK_INTERVAL: Duration = Duration::from_millis(4);
/// The number of ticks at the `TIME_SLICE` interval after a guest poll exceeds `TIME_SLICE / 2`.
const FAST_TICK_COUNT: usize = 100;
/// The number of ticks between two attempts to park. Unparking is a system call, which a stream of
/// short calls should rarely pay for.
const TICKS_PER_BATCH: usize = 25;

/// The handle of the ticker thread. Dropping it ends the thread.
pub(crate) struct EpochTicker {
    state: Arc<TickerState>,
    thread: thread::Thread,
}

/// The thread never stays parked while a guest runs. It sets `is_parking` and then reads
/// `running_guest_count`; a guest increments `running_guest_count` and then reads `is_parking`.
/// With `SeqCst`, at least one sees the other's write, so either the thread does not park or the
/// guest unparks it. An `unpark` that precedes `park` makes `park` return at once.
#[derive(Default)]
struct TickerState {
    running_guest_count: AtomicUsize,
    is_parking: AtomicBool,
    remaining_fast_ticks: AtomicUsize,
    is_stopped: AtomicBool,
}

impl EpochTicker {
    pub(crate) fn start_thread(engine: Engine) -> io::Result<Self> {
        let state = Arc::new(TickerState::default());
        let thread_state = state.clone();
        let join_handle = thread::Builder::new()
            .name("ticker".into())
            .spawn(move || thread_state.tick_until_stopped(&engine))?;
        Ok(Self {
            state,
            thread: join_handle.thread().clone(),
        })
    }

    /// Calls `poll_guest`, and keeps the epoch advancing until it returns.
    pub(crate) fn tick_during<T>(&self, poll_guest: impl FnOnce() -> T) -> T {
        self.state.running_guest_count.fetch_add(1, SeqCst);
        if self.state.is_parking.load(SeqCst) {
            self.thread.unpark();
        }
        let result = poll_guest();
        self.state.running_guest_count.fetch_sub(1, SeqCst);
        result
    }

    /// Switches to the fast interval if a guest ran for a long `poll_time` without yielding.
    pub(crate) fn adjust_interval(&self, poll_time: Duration) {
        if poll_time > TIME_SLICE / 2 {
            self.state
                .remaining_fast_ticks
                .store(FAST_TICK_COUNT, SeqCst);
        }
    }
}

impl Drop for EpochTicker {
    /// No guest is running, because `tick_during` borrows the ticker.
    fn drop(&mut self) {
        self.state.is_stopped.store(true, SeqCst);
        self.thread.unpark();
    }
}

impl TickerState {
    fn tick_until_stopped(&self, engine: &Engine) {
        loop {
            self.park_if_idle();
            for _ in 0..TICKS_PER_BATCH {
                if self.is_stopped.load(SeqCst) {
                    return;
                }
                thread::sleep(self.take_next_interval());
                engine.increment_epoch();
            }
        }
    }

    fn park_if_idle(&self) {
        self.is_parking.store(true, SeqCst);
        if self.running_guest_count.load(SeqCst) == 0 {
            thread::park();
        }
        self.is_parking.store(false, SeqCst);
    }

    fn take_next_interval(&self) -> Duration {
        let decrement = |count: usize| count.checked_sub(1);
        match self
            .remaining_fast_ticks
            .try_update(SeqCst, SeqCst, decrement)
        {
            Ok(_) => TIME_SLICE,
            Err(_) => SLOW_TICK_INTERVAL,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use super::*;

    #[test]
    fn dropping_the_ticker_ends_its_thread() {
        let ticker = EpochTicker::start_thread(Engine::default()).unwrap();
        let state = Arc::downgrade(&ticker.state);
        drop(ticker);
        let deadline = Instant::now() + Duration::from_secs(10);
        while state.strong_count() > 0 {
            assert!(Instant::now() < deadline, "the thread is still running");
            thread::sleep(TIME_SLICE);
        }
    }
}
