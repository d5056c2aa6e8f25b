//! Runs the periodic work of tenancy, and saves what is buffered at shutdown.

use std::time::Duration;

use tokio::{sync::mpsc, time::sleep};
use tokio_util::sync::CancellationToken;
use wasmpane_mcp::catalog::TenantAppEvent;

use crate::tenancy::{
    change_follower::follow_changes, change_outbox::ChangeOutbox,
    database_timeout::run_with_database_timeout, registry::TenantRegistry,
    usage_writer::save_usage,
};

const PUBLISH_INTERVAL: Duration = Duration::from_millis(200);
/// A process that is killed loses at most this much of its usage and app logs.
const SAVE_INTERVAL: Duration = Duration::from_secs(5);

/// Keeps `registry` consistent with the store and the other replicas until `shutdown` is cancelled.
///
/// `local_changes` receives the changes that apps raise in any catalog. Cancel `shutdown` after the
/// last request has completed: whatever is unsaved is then written before this returns.
pub(crate) async fn run_background_tasks(
    registry: &TenantRegistry,
    mut local_changes: mpsc::UnboundedReceiver<TenantAppEvent>,
    shutdown: &CancellationToken,
) {
    let store = &registry.services.store;
    let idle_timeout = registry.services.settings.idle;
    let outbox = ChangeOutbox::default();

    // The channel is unbounded, so it is drained into the bounded outbox even while a write waits.
    let collect_local_changes = async {
        while let Some(event) = local_changes.recv().await {
            outbox.add_event(event);
        }
    };
    tokio::join!(
        shutdown.run_until_cancelled(follow_changes(registry)),
        shutdown.run_until_cancelled(collect_local_changes),
        run_periodically(PUBLISH_INTERVAL, shutdown, || outbox.publish_changes(store)),
        run_periodically(SAVE_INTERVAL, shutdown, || save_usage_and_logs(registry)),
        run_periodically(idle_timeout, shutdown, || async {
            registry.evict_idle_tenants()
        }),
    );

    while let Ok(event) = local_changes.try_recv() {
        outbox.add_event(event);
    }
    tokio::join!(outbox.publish_changes(store), save_usage_and_logs(registry));
}

/// Runs `task` after each `interval`. Shutdown interrupts the interval, but never the task.
async fn run_periodically<F: Future<Output = ()>>(
    interval: Duration,
    shutdown: &CancellationToken,
    task: impl Fn() -> F,
) {
    while shutdown
        .run_until_cancelled(sleep(interval))
        .await
        .is_some()
    {
        task().await;
    }
}

async fn save_usage_and_logs(registry: &TenantRegistry) {
    let services = &registry.services;
    let save = async {
        save_usage(&services.store, &registry.list_active_tenants()).await?;
        services.app_logs.save_all_lines(&services.store).await
    };
    if let Err(error) = run_with_database_timeout(save).await {
        tracing::warn!("cannot save usage and app logs, and will retry: {error:#}");
    }
}
