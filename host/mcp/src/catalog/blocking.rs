//! Moves the catalog's CPU-bound work off the async worker threads.

/// Runs `work` on the blocking thread pool and returns its result. A panic in `work` propagates.
pub(super) async fn run_on_blocking_pool<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(result) => result,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        // Only a runtime shutdown cancels the task, and the shutdown also drops the calling task.
        Err(_) => std::future::pending().await,
    }
}
