//! Publishes the changes that apps raise in this process, so that other replicas can apply them.

use std::collections::{HashMap, HashSet};

use parking_lot::Mutex;
use wasmpane_mcp::catalog::TenantAppEvent;
use wasmpane_model::TenantName;
use wasmpane_runtime::AppChange;
use wasmpane_store::{ChangeRecord, Store, TenantChange};

use crate::tenancy::database_timeout::run_with_database_timeout;

/// Beyond this, a tenant's resource changes are discarded. A manifest change never is.
const MAX_PENDING_CHANGES_PER_TENANT: usize = 1024;

/// The changes that are not published yet, without duplicates.
#[derive(Default)]
pub(super) struct ChangeOutbox {
    /// Never locked across an `await`, so events are accepted while the store is slow.
    pending_changes: Mutex<HashMap<TenantName, HashSet<TenantChange>>>,
}

impl ChangeOutbox {
    pub fn add_event(&self, event: TenantAppEvent) {
        let change = match event.change {
            AppChange::Manifest => TenantChange::Manifest(event.app),
            AppChange::Resource(uri) => TenantChange::Resource(event.app, uri),
        };
        self.add_record(ChangeRecord {
            tenant: event.tenant,
            change,
        });
    }

    fn add_record(&self, ChangeRecord { tenant, change }: ChangeRecord) {
        let mut pending_changes = self.pending_changes.lock();
        let changes = pending_changes.entry(tenant).or_default();
        if changes.len() < MAX_PENDING_CHANGES_PER_TENANT
            || matches!(change, TenantChange::Manifest(_))
        {
            changes.insert(change);
        }
    }

    /// Writes the pending changes to the store's change feed. After an error, they stay pending.
    pub async fn publish_changes(&self, store: &Store) {
        let pending_changes = std::mem::take(&mut *self.pending_changes.lock());
        let mut records = Vec::new();
        for (tenant, changes) in pending_changes {
            for change in changes {
                records.push(ChangeRecord {
                    tenant: tenant.clone(),
                    change,
                });
            }
        }
        let result = run_with_database_timeout(store.changes().publish_changes(&records)).await;
        if let Err(error) = result {
            tracing::debug!("cannot publish changes to other replicas, and will retry: {error:#}");
            for record in records {
                self.add_record(record);
            }
        }
    }
}
