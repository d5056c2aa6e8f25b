//! Bounds the database operations of background tasks.

use std::time::Duration;

use anyhow::Context;

/// Without it, a connection that was dropped silently would block a task for minutes.
const DATABASE_TIMEOUT: Duration = Duration::from_secs(15);

/// Runs `operation`, and fails if it takes longer than [`DATABASE_TIMEOUT`].
pub(super) async fn run_with_database_timeout<T>(
    operation: impl Future<Output = anyhow::Result<T>>,
) -> anyhow::Result<T> {
    tokio::time::timeout(DATABASE_TIMEOUT, operation)
        .await
        .with_context(|| format!("the database did not respond within {DATABASE_TIMEOUT:?}"))?
}
