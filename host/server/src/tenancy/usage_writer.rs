//! Saves the usage of tenants' apps to the store.

use std::sync::Arc;

use wasmpane_store::{Store, Timestamp, UsageRecord};

use crate::tenancy::{tenant::ActiveTenant, usage_checkpoint::UsageByApp};

/// Usage that was taken from a tenant's checkpoint, and is not in the store yet.
struct PendingUsage {
    /// Prevents the tenant's eviction, since a failed write returns `amounts` to its checkpoint.
    tenant: Arc<ActiveTenant>,
    amounts: UsageByApp,
}

/// Adds the unsaved usage of `tenants` to today's totals. After an error, it is still unsaved.
pub(crate) async fn save_usage(store: &Store, tenants: &[Arc<ActiveTenant>]) -> anyhow::Result<()> {
    let mut batch = Vec::new();
    for tenant in tenants {
        let amounts = tenant.usage_checkpoint.take_unsaved_usage();
        if !amounts.is_empty() {
            batch.push(PendingUsage {
                tenant: tenant.clone(),
                amounts,
            });
        }
    }
    if batch.is_empty() {
        return Ok(());
    }
    // In a task of its own, the write commits or is undone even if the caller is cancelled.
    tokio::spawn(write_batch(store.clone(), batch)).await?
}

async fn write_batch(store: Store, batch: Vec<PendingUsage>) -> anyhow::Result<()> {
    let day = Timestamp::now().format_date();
    let mut records = Vec::new();
    for pending in &batch {
        for (app, amount) in &pending.amounts {
            records.push(UsageRecord {
                tenant: pending.tenant.name().to_string(),
                day: day.clone(),
                app: app.to_string(),
                calls: amount.call_count as i64,
                cpu_micros: amount.cpu_time.as_micros() as i64,
            });
        }
    }
    let result = store.usage().add_usage(&records).await;
    if result.is_err() {
        for PendingUsage { tenant, amounts } in batch {
            tenant.usage_checkpoint.restore_unsaved_usage(amounts);
        }
    }
    result
}
