//! The record of administrative actions. An entry commits in the same transaction as the change
//! that it describes.

use std::sync::Arc;

use serde::Serialize;
use wasmpane_model::TenantName;

use crate::{
    changes::{ChangeFeed, ChangeRecord, TenantChange},
    database::{LazyDatabase, SqlStatement, WriteTransaction},
    garbage::MAX_CHUNK_ROWS,
    timestamp::Timestamp,
};

/// The actor of a change from the command line. No caller has this identifier.
pub const OPERATOR_ACTOR: &str = "operator";

const ENTRIES_PER_PAGE: i64 = 200;

/// The number of entries by a tenant's own administrators that are retained. The operator's entries
/// are never deleted, so a tenant cannot displace them.
pub(crate) const MAX_ADMINISTRATOR_ENTRIES: i64 = 10_000;
/// A longer action by an administrator is truncated.
const MAX_ACTION_BYTES: usize = 1024;

/// One administrative action.
#[derive(Debug, Serialize)]
pub struct AuditEntry {
    /// The sequence number, which increases with each entry.
    pub number: i64,
    /// When the action was performed.
    pub time: Timestamp,
    /// The caller's identifier, or `operator` for the command line.
    pub actor: String,
    /// A description of the action.
    pub action: String,
}

/// The audit entries of all tenants.
#[derive(Clone)]
pub struct AuditLog {
    database: Arc<LazyDatabase>,
    changes: ChangeFeed,
}

impl AuditLog {
    pub(crate) fn new(database: Arc<LazyDatabase>, changes: ChangeFeed) -> Self {
        Self { database, changes }
    }

    /// Returns up to 200 entries of `tenant`, newest first. With `before`, only entries that have
    /// a lower number are returned.
    pub async fn list_entries(
        &self,
        tenant: &TenantName,
        before: Option<i64>,
    ) -> anyhow::Result<Vec<AuditEntry>> {
        let sql = "SELECT number, time, actor, action FROM audit
                   WHERE tenant = $1 AND number < $2 ORDER BY number DESC LIMIT $3";
        let rows = SqlStatement::new(sql)
            .bind_text(tenant)
            .bind_integer(before.unwrap_or(i64::MAX))
            .bind_integer(ENTRIES_PER_PAGE)
            .fetch_all(&mut self.database.acquire_reader().await?)
            .await?;
        let entries = rows
            .into_iter()
            .map(|(number, unix_millis, actor, action)| AuditEntry {
                number,
                time: Timestamp::from_unix_millis(unix_millis),
                actor,
                action,
            });
        Ok(entries.collect())
    }

    /// Begins a transaction that, if it commits, records `action` and publishes `change`.
    ///
    /// The transaction holds the lock on the change feed's counter, so audited transactions run
    /// one at a time across all processes. A check followed by a write in one of them is therefore
    /// atomic with respect to all the others.
    pub(crate) async fn begin_transaction(
        &self,
        tenant: &TenantName,
        actor: &str,
        action: &str,
        change: TenantChange,
    ) -> anyhow::Result<WriteTransaction> {
        let record = ChangeRecord {
            tenant: tenant.clone(),
            change,
        };
        let mut transaction = self.database.begin_transaction().await?;
        let sequence = self
            .changes
            .insert_changes(&mut transaction, &[record])
            .await?;
        let mut action = action;
        if actor != OPERATOR_ACTOR {
            action = &action[..action.floor_char_boundary(MAX_ACTION_BYTES)];
            delete_oldest_entries(&mut transaction, tenant).await?;
        }
        SqlStatement::new("INSERT INTO audit VALUES ($1, $2, $3, $4, $5)")
            .bind_text(tenant)
            .bind_integer(sequence)
            .bind_integer(Timestamp::now().as_unix_millis())
            .bind_text(actor)
            .bind_text(action)
            .execute(&mut transaction)
            .await?;
        Ok(transaction)
    }
}

/// Frees the capacity for one more entry by an administrator of `tenant`. A larger excess is
/// deleted over several calls, so that each transaction stays short.
async fn delete_oldest_entries(
    transaction: &mut WriteTransaction,
    tenant: &TenantName,
) -> anyhow::Result<()> {
    let sql = "DELETE FROM audit WHERE tenant = $1 AND number IN (
                 SELECT number FROM audit WHERE tenant = $1 AND actor <> $2 AND number <= (
                   SELECT number FROM audit WHERE tenant = $1 AND actor <> $2
                   ORDER BY number DESC LIMIT 1 OFFSET $3)
                 ORDER BY number LIMIT $4)";
    SqlStatement::new(sql)
        .bind_text(tenant)
        .bind_text(OPERATOR_ACTOR)
        .bind_integer(MAX_ADMINISTRATOR_ENTRIES - 1)
        .bind_integer(MAX_CHUNK_ROWS as i64)
        .execute(transaction)
        .await?;
    Ok(())
}
