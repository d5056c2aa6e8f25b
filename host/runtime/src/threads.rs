//! The low-priority threads on which long calls run.

use std::io;
use std::num::NonZero;
use std::sync::{LazyLock, OnceLock};

use thread_priority::{ThreadPriority, ThreadPriorityValue};
use tokio::runtime::{Builder, Runtime};

/// On a scale of 0 to 99, where 50 is normal. With a much lower value, other programs on a busy
/// machine would starve the background threads.
const BACKGROUND_PRIORITY: u8 = 30;

/// The number of cores that the process may use. It is cached because reading it opens files.
pub(crate) static CORE_COUNT: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZero::get));

/// A tokio runtime with one low-priority thread per core. It starts at its first use, so a sandbox
/// that has only short calls never creates the threads.
#[derive(Default)]
pub(crate) struct BackgroundRuntime {
    runtime: OnceLock<io::Result<Runtime>>,
}

impl BackgroundRuntime {
    pub(crate) fn get_or_start(&self) -> Result<&Runtime, &io::Error> {
        self.runtime.get_or_init(build_runtime).as_ref()
    }
}

impl Drop for BackgroundRuntime {
    fn drop(&mut self) {
        // Dropping a `Runtime` waits for its threads, which panics in an asynchronous context.
        if let Some(Ok(runtime)) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

fn build_runtime() -> io::Result<Runtime> {
    Builder::new_multi_thread()
        .thread_name("long-calls")
        .worker_threads(*CORE_COUNT)
        .on_thread_start(lower_thread_priority)
        // Each poll here takes a whole time slice, so tokio's default of 61 polls between checks
        // for timers and new tasks would delay both.
        .event_interval(1)
        .global_queue_interval(1)
        .enable_all()
        .build()
}

/// Lowers the priority of the current thread, and of the threads that it starts afterwards.
pub(crate) fn lower_thread_priority() {
    let priority =
        ThreadPriorityValue::try_from(BACKGROUND_PRIORITY).expect("the priority is in range");
    // This fails only if the process was started with an even lower priority.
    let _ = ThreadPriority::Crossplatform(priority).set_for_current();
}
