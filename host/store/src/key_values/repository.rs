//! Implements [`KeyValueStore`]. Reads query the database directly, and writes go through the
//! group committer.

use std::sync::Arc;

use async_trait::async_trait;
use wasmpane_model::{
    TenantName, TenantQuotas,
    services::{BucketId, KeyValueStore, StorageError},
};

use crate::{
    database::{LazyDatabase, SqlStatement},
    deployments::Deployment,
    import::merge_pending_import,
    key_values::group_commit::GroupCommitter,
    namespace::{
        EntryWrite, MAX_KEY_BYTES, StorageNamespace, WriteCondition, WriteOutcome,
        validate_key_length,
    },
};

const MAX_PAGE_ENTRIES: u32 = 1000;

/// A page ends with the entry that takes its keys and values to this size.
const MAX_PAGE_BYTES: i64 = 4 << 20;

/// Selects the entry with the key `$4` in the bucket `$3`.
///
/// While an import is being merged, this and the next query return only a row of nulls.
const SELECT_ENTRY: &str = "
    SELECT key, value FROM entries WHERE owner = $3 AND key = $4 AND space =
      (SELECT space FROM namespaces WHERE id = $1 AND tenant_id = $2 AND import_id IS NULL)
    UNION ALL
    SELECT NULL, NULL FROM namespaces WHERE id = $1 AND tenant_id = $2 AND import_id IS NOT NULL";

/// Selects up to `$6` entries or `$7` bytes of the bucket `$3`, with keys from `$4` and below `$5`.
///
/// The last key is computed from the lengths of the values, which neither database has to read the
/// values for. Only the values of the page are read and transferred.
const SELECT_PAGE: &str = "
    WITH readable AS (
      SELECT space FROM namespaces WHERE id = $1 AND tenant_id = $2 AND import_id IS NULL
    ), sizes AS (
      SELECT key, length(key) + length(value) AS bytes FROM entries
      WHERE space = (SELECT space FROM readable) AND owner = $3 AND key >= $4 AND key < $5
      ORDER BY key LIMIT $6
    ), offsets AS (
      SELECT key, sum(bytes) OVER (ORDER BY key) - bytes AS preceding_bytes FROM sizes
    )
    SELECT key, value FROM entries
    WHERE space = (SELECT space FROM readable) AND owner = $3 AND key >= $4
    AND key <= (SELECT key FROM offsets WHERE preceding_bytes < $7 ORDER BY key DESC LIMIT 1)
    UNION ALL
    SELECT NULL, NULL FROM namespaces WHERE id = $1 AND tenant_id = $2 AND import_id IS NOT NULL";

type NullableBlob = Option<Vec<u8>>;

/// A key and its value.
type StoredEntry = (String, Vec<u8>);

/// The buckets of all apps.
pub struct KeyValueRepository {
    database: Arc<LazyDatabase>,
    committer: Arc<GroupCommitter>,
}

impl KeyValueRepository {
    pub(crate) fn new(database: Arc<LazyDatabase>) -> Self {
        Self {
            committer: Arc::new(GroupCommitter::new(database.clone())),
            database,
        }
    }

    /// Limits this process's writes for `tenant` to the part of `quotas.bytes` that its
    /// `deployments` do not use. A tenant has no limit until this is called.
    pub fn set_tenant_data_limit(
        &self,
        tenant: &TenantName,
        deployments: &[Deployment],
        quotas: &TenantQuotas,
    ) {
        let component_bytes = deployments.iter().map(Deployment::get_charged_bytes).sum();
        let limit_bytes = match quotas.bytes {
            Some(quota) => quota.as_u64().saturating_sub(component_bytes),
            None => u64::MAX,
        };
        self.committer.set_tenant_limit(tenant, limit_bytes);
    }

    /// Returns, once the write is committed, whether `condition` held.
    async fn write_entry(
        &self,
        bucket: &BucketId<'_>,
        key: &str,
        condition: WriteCondition,
        value: Option<Vec<u8>>,
    ) -> Result<bool, StorageError> {
        validate_key_length(key)?;
        let mut write = EntryWrite {
            owner: get_owner(bucket).into(),
            key: key.into(),
            value,
            condition,
            app_quota_bytes: bucket.quota_bytes,
        };
        let namespace = StorageNamespace::from_app(bucket.app);
        loop {
            write = match self.committer.submit_write(&namespace, write).await? {
                WriteOutcome::Applied => return Ok(true),
                WriteOutcome::ConditionFailed => return Ok(false),
                WriteOutcome::Rejected(error) => return Err(error),
                WriteOutcome::ImportPending(write) => write,
            };
            Box::pin(merge_pending_import(&self.database, &namespace)).await?;
        }
    }

    /// Runs [`SELECT_ENTRY`] or [`SELECT_PAGE`], after merging any pending import.
    async fn read_entries<'a>(
        &self,
        namespace: &StorageNamespace,
        build_query: impl Fn() -> SqlStatement<'a>,
    ) -> anyhow::Result<Vec<StoredEntry>> {
        loop {
            let rows: Vec<(NullableBlob, NullableBlob)> = build_query()
                .fetch_all(&mut self.database.acquire_reader().await?)
                .await?;
            if let [(None, _)] = rows.as_slice() {
                Box::pin(merge_pending_import(&self.database, namespace)).await?;
                continue;
            }
            let mut entries = Vec::with_capacity(rows.len());
            for (key, value) in rows {
                let key = String::from_utf8(key.unwrap_or_default())?;
                entries.push((key, value.unwrap_or_default()));
            }
            return Ok(entries);
        }
    }
}

#[async_trait]
impl KeyValueStore for KeyValueRepository {
    async fn get_value(
        &self,
        bucket: &BucketId<'_>,
        key: &str,
    ) -> Result<Option<Vec<u8>>, StorageError> {
        if !self.database.is_created() || key.len() > MAX_KEY_BYTES {
            return Ok(None);
        }
        let namespace = StorageNamespace::from_app(bucket.app);
        let build_query = || {
            namespace
                .build_statement(SELECT_ENTRY)
                .bind_text(get_owner(bucket))
                .bind_bytes(key.as_bytes())
        };
        let mut entries = self.read_entries(&namespace, build_query).await?;
        Ok(entries.pop().map(|(_, value)| value))
    }

    async fn set_value(
        &self,
        bucket: &BucketId<'_>,
        key: &str,
        value: Option<Vec<u8>>,
    ) -> Result<(), StorageError> {
        self.write_entry(bucket, key, WriteCondition::Unconditional, value)
            .await?;
        Ok(())
    }

    async fn swap_value(
        &self,
        bucket: &BucketId<'_>,
        key: &str,
        expected: Option<Vec<u8>>,
        value: Option<Vec<u8>>,
    ) -> Result<bool, StorageError> {
        self.write_entry(bucket, key, WriteCondition::ValueEquals(expected), value)
            .await
    }

    async fn scan_entries(
        &self,
        bucket: &BucketId<'_>,
        prefix: &str,
        after: Option<&str>,
        limit: u32,
    ) -> Result<Vec<(String, Vec<u8>)>, StorageError> {
        if !self.database.is_created() || prefix.len() > MAX_KEY_BYTES {
            return Ok(Vec::new());
        }
        let range = KeyRange::new(prefix, after);
        let namespace = StorageNamespace::from_app(bucket.app);
        let build_query = || {
            namespace
                .build_statement(SELECT_PAGE)
                .bind_text(get_owner(bucket))
                .bind_bytes(&range.inclusive_start)
                .bind_bytes(&range.exclusive_end)
                .bind_integer(limit.min(MAX_PAGE_ENTRIES).into())
                .bind_integer(MAX_PAGE_BYTES)
        };
        let mut page = self.read_entries(&namespace, build_query).await?;
        // An `ORDER BY` on the union would make the database copy the values.
        page.sort_unstable_by(|(left_key, _), (right_key, _)| left_key.cmp(right_key));
        Ok(page)
    }
}

/// Returns the value of the column `entries.owner`, which is empty for the app's shared bucket.
fn get_owner<'a>(bucket: &BucketId<'a>) -> &'a str {
    bucket.user.unwrap_or_default()
}

/// A range of keys in byte order.
struct KeyRange {
    inclusive_start: Vec<u8>,
    exclusive_end: Vec<u8>,
}

impl KeyRange {
    /// Returns the range of the keys that start with `prefix` and are greater than `after`.
    fn new(prefix: &str, after: Option<&str>) -> Self {
        let mut inclusive_start = prefix.as_bytes().to_vec();
        if let Some(after) = after {
            // Appending 0x00 gives the smallest key that is greater than `after`.
            let successor = [after.as_bytes(), &[0x00]].concat();
            inclusive_start = inclusive_start.max(successor);
        }
        Self {
            inclusive_start,
            // UTF-8 never contains 0xff, so this is greater than every key with the prefix.
            exclusive_end: [prefix.as_bytes(), &[0xff]].concat(),
        }
    }
}
