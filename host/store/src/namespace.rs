//! The entries of one app, and the accounting of their size.
//!
//! A namespace holds the app's shared bucket and one bucket for each of its users. Every write goes
//! through a [`LockedNamespace`], which keeps the recorded sizes equal to the size of the entries.

use std::collections::HashMap;

use wasmpane_model::{AppId, Digest, TenantName, compute_required_reserve, services::StorageError};

use crate::{
    database::{SqlConnection, SqlStatement, WriteTransaction},
    garbage::{generate_row_set_id, mark_as_garbage},
    tenant_identity::try_lock_tenant,
};

/// The longest key. A key and its owner must stay below PostgreSQL's size limit for index entries.
pub(crate) const MAX_KEY_BYTES: usize = 1024;

/// The bytes charged for an entry besides its owner, key and value. Without this charge, empty
/// values could fill a disk within any quota.
pub(crate) const ENTRY_OVERHEAD_BYTES: usize = 32;

/// The length of a namespace's identifier: half of a digest.
const NAMESPACE_ID_BYTES: usize = 16;

/// The owners of the app's own bucket and of the local user's. They are not limited to a share.
const UNRESTRICTED_OWNERS: [&str; 2] = ["", "local"];

/// The columns `space`, `bytes` and `import_id`.
type NamespaceRow = (Vec<u8>, i64, Option<Vec<u8>>);

/// The namespace of one app.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct StorageNamespace {
    /// Derived from `app`, so that a read needs no prior look-up.
    digest: Digest,
    app: AppId,
}

impl StorageNamespace {
    pub(crate) fn from_app(app: &AppId) -> Self {
        Self {
            digest: Digest::compute([&*app.tenant, &*app.name, &*app.source].join("/")),
            app: app.clone(),
        }
    }

    /// The value of the column `namespaces.id`.
    fn id(&self) -> &[u8] {
        &self.digest.as_ref()[..NAMESPACE_ID_BYTES]
    }

    pub(crate) fn tenant(&self) -> &TenantName {
        &self.app.tenant
    }

    /// Creates a statement with `namespaces.id` as `$1` and `namespaces.tenant_id` as `$2`. With
    /// both, a call that outlives its tenant never matches the row of a new tenant.
    pub(crate) fn build_statement(&self, sql: &'static str) -> SqlStatement<'_> {
        SqlStatement::new(sql)
            .bind_bytes(self.id())
            .bind_integer(self.app.tenant_id.0)
    }

    /// Returns whether the namespace has entries, or an import that is being merged.
    pub(crate) async fn has_data(
        &self,
        connection: &mut impl SqlConnection,
    ) -> anyhow::Result<bool> {
        let sql = "SELECT 1 FROM namespaces
                   WHERE id = $1 AND tenant_id = $2 AND (bytes > 0 OR import_id IS NOT NULL)";
        self.build_statement(sql).has_rows(connection).await
    }

    /// Excludes other writers of this namespace until `transaction` ends. Returns `None` if the
    /// namespace does not exist.
    pub(crate) async fn lock_existing(
        &self,
        transaction: &mut WriteTransaction,
    ) -> anyhow::Result<Option<LockedNamespace<'_>>> {
        // The no-op update takes the row lock.
        let sql = "UPDATE namespaces SET bytes = bytes WHERE id = $1 AND tenant_id = $2
                   RETURNING space, bytes, import_id";
        let row = self
            .build_statement(sql)
            .fetch_optional(transaction)
            .await?;
        Ok(row.map(|row| LockedNamespace::from_row(self, row)))
    }

    /// Like [`Self::lock_existing`], but creates a missing namespace. Returns `None` if its tenant
    /// was removed.
    pub(crate) async fn acquire_lock(
        &self,
        transaction: &mut WriteTransaction,
    ) -> anyhow::Result<Option<LockedNamespace<'_>>> {
        if let Some(locked) = self.lock_existing(transaction).await? {
            return Ok(Some(locked));
        }
        if !try_lock_tenant(transaction, &self.app.tenant, self.app.tenant_id).await? {
            return Ok(None);
        }
        // Another process may have created the row meanwhile.
        let sql = "INSERT INTO namespaces (id, tenant_id, tenant, app, source, space, bytes)
                   VALUES ($1, $2, $3, $4, $5, $6, 0)
                   ON CONFLICT (id) DO UPDATE SET bytes = namespaces.bytes
                   RETURNING space, bytes, import_id";
        let row = self
            .build_statement(sql)
            .bind_text(&self.app.tenant)
            .bind_text(&self.app.name)
            .bind_text(&self.app.source)
            .bind_bytes(generate_row_set_id())
            .fetch_one(transaction)
            .await?;
        Ok(Some(LockedNamespace::from_row(self, row)))
    }
}

/// A request to set or delete one entry.
pub(crate) struct EntryWrite {
    /// The user's storage identifier, or empty for the app's shared bucket.
    pub(crate) owner: String,
    pub(crate) key: String,
    /// `None` deletes the entry.
    pub(crate) value: Option<Vec<u8>>,
    pub(crate) condition: WriteCondition,
    /// The limit on the size of the whole namespace.
    pub(crate) app_quota_bytes: usize,
}

impl EntryWrite {
    /// Returns the bytes charged for this entry when its value has `value_bytes`.
    fn compute_charged_bytes(&self, value_bytes: Option<usize>) -> i64 {
        let fixed_bytes = ENTRY_OVERHEAD_BYTES + self.owner.len() + self.key.len();
        value_bytes.map_or(0, |value_bytes| fixed_bytes + value_bytes) as i64
    }
}

/// The precondition of an [`EntryWrite`].
pub(crate) enum WriteCondition {
    Unconditional,
    /// The entry must have this value. `None` means that it must not exist.
    ValueEquals(Option<Vec<u8>>),
}

/// The result of an [`EntryWrite`].
pub(crate) enum WriteOutcome {
    Applied,
    ConditionFailed,
    Rejected(StorageError),
    /// The write must be submitted again after the namespace's import is merged.
    ImportPending(EntryWrite),
}

/// A namespace whose row a transaction has locked, so no other writer can change its entries.
///
/// Pass that same transaction to each method, and call [`Self::save_changes`] before committing.
pub(crate) struct LockedNamespace<'a> {
    namespace: &'a StorageNamespace,
    /// The value of `entries.space`.
    space: Vec<u8>,
    /// The size after the changes so far.
    used_bytes: usize,
    /// The published import that is not yet merged into the entries.
    import_id: Option<Vec<u8>>,
    /// The new size of each user's bucket that has changed.
    changed_user_bytes: HashMap<String, usize>,
    is_changed: bool,
}

impl<'a> LockedNamespace<'a> {
    fn from_row(namespace: &'a StorageNamespace, (space, bytes, import_id): NamespaceRow) -> Self {
        Self {
            namespace,
            space,
            used_bytes: bytes as usize,
            import_id,
            changed_user_bytes: HashMap::new(),
            is_changed: false,
        }
    }

    pub(crate) fn space(&self) -> &[u8] {
        &self.space
    }

    pub(crate) fn used_bytes(&self) -> usize {
        self.used_bytes
    }

    pub(crate) fn import_id(&self) -> Option<&[u8]> {
        self.import_id.as_deref()
    }

    pub(crate) fn set_import_id(&mut self, import_id: Option<Vec<u8>>) {
        self.import_id = import_id;
        self.is_changed = true;
    }

    /// Applies `write` if its condition holds and no quota forbids it. `tenant_limit_bytes` is the
    /// size up to which the tenant's quota lets this namespace grow.
    pub(crate) async fn apply_write(
        &mut self,
        transaction: &mut WriteTransaction,
        write: EntryWrite,
        tenant_limit_bytes: usize,
    ) -> anyhow::Result<WriteOutcome> {
        if self.import_id.is_some() {
            return Ok(WriteOutcome::ImportPending(write));
        }
        let (old_value_bytes, is_condition_met) = self.inspect_entry(transaction, &write).await?;
        if !is_condition_met {
            return Ok(WriteOutcome::ConditionFailed);
        }

        let growth_bytes = write.compute_charged_bytes(write.value.as_ref().map(Vec::len))
            - write.compute_charged_bytes(old_value_bytes);
        let user_bytes = self
            .compute_user_bytes(transaction, &write.owner, growth_bytes)
            .await?;
        // Only growth is checked, so an app that exceeds a lowered quota can still shrink.
        if growth_bytes > 0 {
            let used_bytes = self.used_bytes + growth_bytes as usize;
            let app_quota_bytes = write.app_quota_bytes;
            let result = check_quotas(used_bytes, user_bytes, app_quota_bytes, tenant_limit_bytes);
            if let Err(error) = result {
                return Ok(WriteOutcome::Rejected(error));
            }
        }

        let sql = if write.value.is_some() {
            "INSERT INTO entries VALUES ($1, $2, $3, $4)
             ON CONFLICT (space, owner, key) DO UPDATE SET value = excluded.value"
        } else {
            "DELETE FROM entries WHERE space = $1 AND owner = $2 AND key = $3"
        };
        let mut statement = SqlStatement::new(sql)
            .bind_bytes(&self.space)
            .bind_text(&write.owner)
            .bind_bytes(write.key.as_bytes());
        if let Some(value) = write.value {
            statement = statement.bind_bytes(value);
        }
        statement.execute(transaction).await?;
        self.set_sizes(write.owner, user_bytes, growth_bytes);
        Ok(WriteOutcome::Applied)
    }

    /// Returns the length of the value that `write` replaces, and whether its condition holds. The
    /// value itself stays in the database.
    async fn inspect_entry(
        &self,
        transaction: &mut WriteTransaction,
        write: &EntryWrite,
    ) -> anyhow::Result<(Option<usize>, bool)> {
        let (sql, expected_value) = match &write.condition {
            WriteCondition::ValueEquals(Some(expected_value)) => (
                "SELECT CAST(length(value) AS BIGINT), value = $4 FROM entries
                 WHERE space = $1 AND owner = $2 AND key = $3",
                Some(expected_value),
            ),
            _ => (
                "SELECT CAST(length(value) AS BIGINT), FALSE FROM entries
                 WHERE space = $1 AND owner = $2 AND key = $3",
                None,
            ),
        };
        let mut statement = SqlStatement::new(sql)
            .bind_bytes(&self.space)
            .bind_text(&write.owner)
            .bind_bytes(write.key.as_bytes());
        if let Some(expected_value) = expected_value {
            statement = statement.bind_bytes(expected_value);
        }
        let row: Option<(i64, bool)> = statement.fetch_optional(transaction).await?;
        let is_condition_met = match &write.condition {
            WriteCondition::Unconditional => true,
            WriteCondition::ValueEquals(None) => row.is_none(),
            WriteCondition::ValueEquals(Some(_)) => row.is_some_and(|(_, is_equal)| is_equal),
        };
        Ok((row.map(|(length, _)| length as usize), is_condition_met))
    }

    /// Records that the bucket of `owner` has grown by `growth_bytes`, regardless of quotas.
    pub(crate) async fn record_growth(
        &mut self,
        transaction: &mut WriteTransaction,
        owner: String,
        growth_bytes: i64,
    ) -> anyhow::Result<()> {
        let user_bytes = self
            .compute_user_bytes(transaction, &owner, growth_bytes)
            .await?;
        self.set_sizes(owner, user_bytes, growth_bytes);
        Ok(())
    }

    /// Returns the size of the bucket of `owner` after it grows by `growth_bytes`, or `None` if
    /// that size needs no check and no update.
    async fn compute_user_bytes(
        &self,
        transaction: &mut WriteTransaction,
        owner: &str,
        growth_bytes: i64,
    ) -> anyhow::Result<Option<usize>> {
        if growth_bytes == 0 || UNRESTRICTED_OWNERS.contains(&owner) {
            return Ok(None);
        }
        let user_bytes = match self.changed_user_bytes.get(owner) {
            Some(user_bytes) => *user_bytes,
            None => {
                let sql = "SELECT bytes FROM user_buckets WHERE space = $1 AND owner = $2";
                let row: Option<(i64,)> = SqlStatement::new(sql)
                    .bind_bytes(&self.space)
                    .bind_text(owner)
                    .fetch_optional(transaction)
                    .await?;
                row.map_or(0, |(user_bytes,)| user_bytes as usize)
            }
        };
        Ok(Some(
            user_bytes.saturating_add_signed(growth_bytes as isize),
        ))
    }

    fn set_sizes(&mut self, owner: String, user_bytes: Option<usize>, growth_bytes: i64) {
        if let Some(user_bytes) = user_bytes {
            self.changed_user_bytes.insert(owner, user_bytes);
        }
        self.used_bytes = self.used_bytes.saturating_add_signed(growth_bytes as isize);
        self.is_changed |= growth_bytes != 0;
    }

    /// Transfers all entries to `destination`, which must be empty, and deletes this namespace.
    pub(crate) async fn move_entries(
        self,
        transaction: &mut WriteTransaction,
        mut destination: LockedNamespace<'_>,
    ) -> anyhow::Result<()> {
        self.delete_row(transaction).await?;
        destination.space = self.space;
        destination.used_bytes = self.used_bytes;
        destination.set_import_id(self.import_id);
        destination.save_changes(transaction).await
    }

    /// Deletes the namespace. Its entries become garbage.
    pub(crate) async fn delete_namespace(
        self,
        transaction: &mut WriteTransaction,
    ) -> anyhow::Result<()> {
        self.delete_row(transaction).await?;
        mark_namespace_as_garbage(transaction, &self.space, self.import_id()).await
    }

    async fn delete_row(&self, transaction: &mut WriteTransaction) -> anyhow::Result<()> {
        self.namespace
            .build_statement("DELETE FROM namespaces WHERE id = $1 AND tenant_id = $2")
            .execute(transaction)
            .await?;
        Ok(())
    }

    /// Updates the rows of the namespace and of its users' buckets.
    pub(crate) async fn save_changes(
        self,
        transaction: &mut WriteTransaction,
    ) -> anyhow::Result<()> {
        if !self.is_changed {
            return Ok(());
        }
        let sql = "UPDATE namespaces SET space = $3, bytes = $4, import_id = $5
                   WHERE id = $1 AND tenant_id = $2";
        self.namespace
            .build_statement(sql)
            .bind_bytes(&self.space)
            .bind_integer(self.used_bytes as i64)
            .bind_optional_bytes(self.import_id())
            .execute(transaction)
            .await?;
        for (owner, user_bytes) in &self.changed_user_bytes {
            let sql = if *user_bytes > 0 {
                "INSERT INTO user_buckets VALUES ($1, $2, $3)
                 ON CONFLICT (space, owner) DO UPDATE SET bytes = excluded.bytes"
            } else {
                "DELETE FROM user_buckets WHERE space = $1 AND owner = $2"
            };
            let mut statement = SqlStatement::new(sql)
                .bind_bytes(&self.space)
                .bind_text(owner);
            if *user_bytes > 0 {
                statement = statement.bind_integer(*user_bytes as i64);
            }
            statement.execute(transaction).await?;
        }
        Ok(())
    }
}

/// Checks the sizes that a write would cause: `used_bytes` of the namespace, and `user_bytes` of
/// the bucket if it is limited to a share.
fn check_quotas(
    used_bytes: usize,
    user_bytes: Option<usize>,
    app_quota_bytes: usize,
    tenant_limit_bytes: usize,
) -> Result<(), StorageError> {
    if used_bytes > app_quota_bytes {
        return Err(StorageError::AppQuotaExceeded);
    }
    if used_bytes > tenant_limit_bytes {
        return Err(StorageError::TenantQuotaExceeded);
    }
    let capacity_bytes = app_quota_bytes.min(tenant_limit_bytes);
    if let Some(user_bytes) = user_bytes
        && capacity_bytes - used_bytes < compute_required_reserve(capacity_bytes, &[user_bytes])
    {
        return Err(StorageError::UserQuotaExceeded);
    }
    Ok(())
}

async fn mark_namespace_as_garbage(
    transaction: &mut WriteTransaction,
    space: &[u8],
    import_id: Option<&[u8]>,
) -> anyhow::Result<()> {
    if let Some(import_id) = import_id {
        mark_as_garbage(transaction, import_id).await?;
    }
    mark_as_garbage(transaction, space).await
}

/// Deletes all namespaces of `tenant`. Their entries become garbage.
pub(crate) async fn delete_tenant_namespaces(
    transaction: &mut WriteTransaction,
    tenant: &TenantName,
) -> anyhow::Result<()> {
    let sql = "DELETE FROM namespaces WHERE tenant = $1 RETURNING space, bytes, import_id";
    let rows: Vec<NamespaceRow> = SqlStatement::new(sql)
        .bind_text(tenant)
        .fetch_all(transaction)
        .await?;
    for (space, _, import_id) in rows {
        mark_namespace_as_garbage(transaction, &space, import_id.as_deref()).await?;
    }
    Ok(())
}

/// Fails if `key` is longer than [`MAX_KEY_BYTES`].
pub(crate) fn validate_key_length(key: &str) -> Result<(), StorageError> {
    if key.len() > MAX_KEY_BYTES {
        return Err(StorageError::Unavailable(format!(
            "a key may have at most {MAX_KEY_BYTES} bytes, and this one has {}",
            key.len()
        )));
    }
    Ok(())
}

/// Returns the total size of all namespaces of `tenant`.
pub(crate) async fn sum_tenant_bytes(
    connection: &mut impl SqlConnection,
    tenant: &TenantName,
) -> anyhow::Result<u64> {
    let sql = "SELECT CAST(coalesce(sum(bytes), 0) AS BIGINT) FROM namespaces WHERE tenant = $1";
    let (total_bytes,): (i64,) = SqlStatement::new(sql)
        .bind_text(tenant)
        .fetch_one(connection)
        .await?;
    Ok(total_bytes.unsigned_abs())
}
