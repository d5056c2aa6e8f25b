//! Measures how long synchronous code runs on the current thread.

use std::time::{Duration, Instant};

/// A running measurement. It must be read on the thread that started it.
pub(crate) enum Stopwatch {
    WallClock(Instant),
    #[cfg(unix)]
    ThreadCpuClock(Duration),
}

impl Stopwatch {
    /// Needs no system call, but includes any time for which the thread is preempted.
    pub(crate) fn start_wall_clock() -> Self {
        Self::WallClock(Instant::now())
    }

    /// Excludes the time for which the thread is preempted, but costs a system call per reading.
    #[cfg(unix)]
    pub(crate) fn start_cpu_clock() -> Self {
        Self::ThreadCpuClock(read_thread_cpu_time())
    }

    /// Uses the wall clock, because the thread's CPU clock is read only on Unix.
    #[cfg(not(unix))]
    pub(crate) fn start_cpu_clock() -> Self {
        Self::start_wall_clock()
    }

    pub(crate) fn read_elapsed(&self) -> Duration {
        match self {
            Self::WallClock(start) => start.elapsed(),
            #[cfg(unix)]
            Self::ThreadCpuClock(start) => read_thread_cpu_time() - *start,
        }
    }
}

#[cfg(unix)]
fn read_thread_cpu_time() -> Duration {
    use rustix::time::{ClockId, clock_gettime};

    Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default()
}
