//! Deletes large sets of rows in short transactions.
//!
//! The entries of an app, the entries of an import and the chunks of a component are each a set of
//! rows under one random identifier. A set becomes visible, or is deleted, atomically: one row
//! starts or stops referencing the identifier. While nothing references it, the identifier is in
//! the table `garbage`, so the rows are deleted even if their writer crashes.

use std::time::Duration;

use anyhow::ensure;
use wasmpane_model::generate_random_bytes;

use crate::{
    database::{LazyDatabase, SqlStatement, WriteTransaction},
    timestamp::Timestamp,
};

/// The most rows that one transaction of a bulk operation writes or deletes.
pub(crate) const MAX_CHUNK_ROWS: usize = 500;
/// A chunk ends with the row that takes it to this size.
pub(crate) const MAX_CHUNK_BYTES: usize = 1 << 20;

/// Staged rows are deleted if their writer makes no progress for this long.
const STAGING_TIMEOUT: Duration = Duration::from_hours(1);

/// Returns the identifier of a new set of rows.
pub(crate) fn generate_row_set_id() -> Vec<u8> {
    generate_random_bytes::<16>().into()
}

/// A set of rows that is being written, and that nothing references yet.
pub(crate) struct StagedRowSet {
    pub(crate) id: Vec<u8>,
}

impl StagedRowSet {
    pub(crate) async fn begin_staging(database: &LazyDatabase) -> anyhow::Result<Self> {
        let id = generate_row_set_id();
        let mut transaction = database.begin_transaction().await?;
        SqlStatement::new("INSERT INTO garbage VALUES ($1, $2)")
            .bind_bytes(&id)
            .bind_integer(compute_expiry_millis())
            .execute(&mut transaction)
            .await?;
        transaction.commit().await?;
        Ok(Self { id })
    }

    /// Commits `insert`, which adds one chunk to the set, in its own transaction.
    pub(crate) async fn write_chunk(
        &self,
        database: &LazyDatabase,
        insert: SqlStatement<'_>,
    ) -> anyhow::Result<()> {
        let _bulk_guard = database.lock_bulk_writes().await;
        let mut transaction = database.begin_transaction().await?;
        let sql = "UPDATE garbage SET expires = $2 WHERE id = $1 AND expires > 0";
        let renewed_count = SqlStatement::new(sql)
            .bind_bytes(&self.id)
            .bind_integer(compute_expiry_millis())
            .execute(&mut transaction)
            .await?;
        ensure_not_expired(renewed_count)?;
        insert.execute(&mut transaction).await?;
        transaction.commit().await
    }

    /// Keeps the rows if `transaction`, which must add a reference to them, commits.
    pub(crate) async fn publish_rows(
        &self,
        transaction: &mut WriteTransaction,
    ) -> anyhow::Result<()> {
        let deleted_count = SqlStatement::new("DELETE FROM garbage WHERE id = $1 AND expires > 0")
            .bind_bytes(&self.id)
            .execute(transaction)
            .await?;
        ensure_not_expired(deleted_count)
    }

    /// Lets [`collect_garbage`] delete the rows at once, unless they were published. This is
    /// therefore also correct after a commit whose outcome is unknown.
    pub(crate) async fn discard_rows(self, database: &LazyDatabase) {
        let discard = async {
            let mut transaction = database.begin_transaction().await?;
            SqlStatement::new("UPDATE garbage SET expires = 0 WHERE id = $1")
                .bind_bytes(&self.id)
                .execute(&mut transaction)
                .await?;
            transaction.commit().await
        };
        if let Err(error) = discard.await {
            tracing::warn!("unpublished rows remain for {STAGING_TIMEOUT:?}: {error:#}");
        }
    }
}

fn compute_expiry_millis() -> i64 {
    Timestamp::now().as_unix_millis() + STAGING_TIMEOUT.as_millis() as i64
}

fn ensure_not_expired(garbage_row_count: u64) -> anyhow::Result<()> {
    ensure!(
        garbage_row_count == 1,
        "the operation made no progress for {STAGING_TIMEOUT:?}, and its rows were deleted"
    );
    Ok(())
}

/// Schedules the deletion of the set `id`, whose last reference `transaction` removes.
pub(crate) async fn mark_as_garbage(
    transaction: &mut WriteTransaction,
    id: &[u8],
) -> anyhow::Result<()> {
    SqlStatement::new("INSERT INTO garbage VALUES ($1, 0)")
        .bind_bytes(id)
        .execute(transaction)
        .await?;
    Ok(())
}

/// Deletes all expired sets. A failure is only logged, because the next call continues the work.
pub(crate) async fn collect_garbage(database: &LazyDatabase) {
    loop {
        match delete_next_chunk(database).await {
            Ok(true) => {}
            Ok(false) => return,
            Err(error) => {
                tracing::warn!("deleted rows remain in the database for now: {error:#}");
                return;
            }
        }
    }
}

/// Returns `false` if no set has expired.
async fn delete_next_chunk(database: &LazyDatabase) -> anyhow::Result<bool> {
    let now_millis = Timestamp::now().as_unix_millis();
    let row: Option<(Vec<u8>,)> =
        SqlStatement::new("SELECT id FROM garbage WHERE expires <= $1 LIMIT 1")
            .bind_integer(now_millis)
            .fetch_optional(&mut database.acquire_reader().await?)
            .await?;
    let Some((id,)) = row else {
        return Ok(false);
    };

    let _bulk_guard = database.lock_bulk_writes().await;
    let mut transaction = database.begin_transaction().await?;
    // This locks the row, and keeps the set's writer from renewing or publishing it.
    let sql = "UPDATE garbage SET expires = 0 WHERE id = $1 AND expires <= $2";
    let claimed_count = SqlStatement::new(sql)
        .bind_bytes(&id)
        .bind_integer(now_millis)
        .execute(&mut transaction)
        .await?;
    if claimed_count > 0 && !delete_chunk(&mut transaction, &id).await? {
        SqlStatement::new("DELETE FROM garbage WHERE id = $1")
            .bind_bytes(&id)
            .execute(&mut transaction)
            .await?;
    }
    transaction.commit().await?;
    Ok(true)
}

/// Deletes the first chunk of the set `id`. Returns `false` if the set is empty.
async fn delete_chunk(transaction: &mut WriteTransaction, id: &[u8]) -> anyhow::Result<bool> {
    for sql in [
        "DELETE FROM component_chunks WHERE chunks_id = $1
         AND chunk = (SELECT min(chunk) FROM component_chunks WHERE chunks_id = $1)",
        "DELETE FROM import_entries WHERE import_id = $1
         AND chunk = (SELECT min(chunk) FROM import_entries WHERE import_id = $1)",
    ] {
        let statement = SqlStatement::new(sql).bind_bytes(id);
        if statement.execute(transaction).await? > 0 {
            return Ok(true);
        }
    }
    delete_first_entries(transaction, id).await
}

async fn delete_first_entries(
    transaction: &mut WriteTransaction,
    space: &[u8],
) -> anyhow::Result<bool> {
    let sql = "SELECT owner, key, CAST(length(value) AS BIGINT) FROM entries
               WHERE space = $1 ORDER BY owner, key LIMIT $2";
    let rows: Vec<(String, Vec<u8>, i64)> = SqlStatement::new(sql)
        .bind_bytes(space)
        .bind_integer(MAX_CHUNK_ROWS as i64)
        .fetch_all(transaction)
        .await?;
    let mut last_entry = None;
    let mut chunk_bytes = 0;
    for (owner, key, value_bytes) in rows {
        last_entry = Some((owner, key));
        chunk_bytes += value_bytes;
        if chunk_bytes >= MAX_CHUNK_BYTES as i64 {
            break;
        }
    }
    let Some((last_owner, last_key)) = last_entry else {
        return Ok(false);
    };
    SqlStatement::new("DELETE FROM entries WHERE space = $1 AND (owner, key) <= ($2, $3)")
        .bind_bytes(space)
        .bind_text(&last_owner)
        .bind_bytes(last_key)
        .execute(transaction)
        .await?;
    SqlStatement::new("DELETE FROM user_buckets WHERE space = $1 AND owner <= $2")
        .bind_bytes(space)
        .bind_text(&last_owner)
        .execute(transaction)
        .await?;
    Ok(true)
}
