//! Imports any number of entries atomically, in short transactions.
//!
//! 1. The entries are staged in chunks in `import_entries`, where nothing reads them.
//! 2. One transaction publishes the import by setting `namespaces.import_id`.
//! 3. The chunks are merged into `entries`, and `import_id` is cleared.
//!
//! Every operation that finds `import_id` set first completes step 3. So none sees a partial
//! import, even if the importing process crashes, and only the app's own operations wait.

use std::{collections::BTreeMap, fmt::Write};

use crate::{
    database::{LazyDatabase, SqlStatement, WriteTransaction},
    export_format::ExportedEntry,
    garbage::{MAX_CHUNK_BYTES, MAX_CHUNK_ROWS, StagedRowSet},
    namespace::{ENTRY_OVERHEAD_BYTES, LockedNamespace, StorageNamespace},
};

/// Writes `entries` to `staged`. Of several entries with the same owner and key, the last is kept.
pub(crate) async fn stage_entries(
    database: &LazyDatabase,
    staged: &StagedRowSet,
    entries: Vec<ExportedEntry>,
) -> anyhow::Result<()> {
    // Sorting also lets the merge of each chunk touch few pages of the index.
    let mut values = BTreeMap::new();
    for entry in entries {
        values.insert((entry.owner, entry.key), entry.value);
    }
    let mut remaining = values.into_iter();
    for chunk_number in 0.. {
        let mut chunk = Vec::new();
        let mut chunk_bytes = 0;
        while chunk.len() < MAX_CHUNK_ROWS
            && chunk_bytes < MAX_CHUNK_BYTES
            && let Some(((owner, key), value)) = remaining.next()
        {
            chunk_bytes += key.len() + value.len();
            chunk.push(ExportedEntry { owner, key, value });
        }
        if chunk.is_empty() {
            break;
        }
        let insert = build_chunk_insert(&staged.id, chunk_number, &chunk)?;
        staged.write_chunk(database, insert).await?;
    }
    Ok(())
}

fn build_chunk_insert<'a>(
    import_id: &'a [u8],
    chunk_number: i64,
    chunk: &'a [ExportedEntry],
) -> anyhow::Result<SqlStatement<'a>> {
    let mut sql = String::from("INSERT INTO import_entries VALUES ");
    for index in 0..chunk.len() {
        let separator = if index == 0 { "" } else { ", " };
        let owner_number = 3 + 3 * index;
        let key_number = owner_number + 1;
        let value_number = owner_number + 2;
        write!(
            sql,
            "{separator}($1, $2, ${owner_number}, ${key_number}, ${value_number})"
        )?;
    }
    let mut statement = SqlStatement::from_generated_sql(sql)
        .bind_bytes(import_id)
        .bind_integer(chunk_number);
    for entry in chunk {
        statement = statement
            .bind_text(&entry.owner)
            .bind_bytes(entry.key.as_bytes())
            .bind_bytes(&entry.value);
    }
    Ok(statement)
}

/// Returns when `namespace` has no published import. Any number of callers may run at once.
pub(crate) async fn merge_pending_import(
    database: &LazyDatabase,
    namespace: &StorageNamespace,
) -> anyhow::Result<()> {
    loop {
        let _bulk_guard = database.lock_bulk_writes().await;
        let mut transaction = database.begin_transaction().await?;
        let Some(mut locked) = namespace.lock_existing(&mut transaction).await? else {
            return Ok(());
        };
        let Some(import_id) = locked.import_id().map(<[u8]>::to_vec) else {
            return Ok(());
        };
        let sql = "SELECT min(chunk) FROM import_entries WHERE import_id = $1";
        let (first_chunk,): (Option<i64>,) = SqlStatement::new(sql)
            .bind_bytes(&import_id)
            .fetch_one(&mut transaction)
            .await?;
        match first_chunk {
            Some(number) => merge_chunk(&mut transaction, &mut locked, &import_id, number).await?,
            None => locked.set_import_id(None),
        }
        locked.save_changes(&mut transaction).await?;
        transaction.commit().await?;
    }
}

async fn merge_chunk(
    transaction: &mut WriteTransaction,
    locked: &mut LockedNamespace<'_>,
    import_id: &[u8],
    chunk_number: i64,
) -> anyhow::Result<()> {
    // A replaced entry grows by the difference of the values, and a new one by its whole size.
    let sql = "SELECT owner, CAST(sum(coalesce(
                 length(value) - (SELECT length(entries.value) FROM entries
                   WHERE space = $3 AND entries.owner = imported.owner
                   AND entries.key = imported.key),
                 $4 + octet_length(owner) + length(key) + length(value))) AS BIGINT)
               FROM import_entries AS imported WHERE import_id = $1 AND chunk = $2 GROUP BY owner";
    let growth_by_owner: Vec<(String, i64)> = SqlStatement::new(sql)
        .bind_bytes(import_id)
        .bind_integer(chunk_number)
        .bind_bytes(locked.space())
        .bind_integer(ENTRY_OVERHEAD_BYTES as i64)
        .fetch_all(transaction)
        .await?;
    for (owner, growth_bytes) in growth_by_owner {
        locked
            .record_growth(transaction, owner, growth_bytes)
            .await?;
    }

    let sql = "INSERT INTO entries
               SELECT $3, owner, key, value FROM import_entries WHERE import_id = $1 AND chunk = $2
               ON CONFLICT (space, owner, key) DO UPDATE SET value = excluded.value";
    SqlStatement::new(sql)
        .bind_bytes(import_id)
        .bind_integer(chunk_number)
        .bind_bytes(locked.space())
        .execute(transaction)
        .await?;
    SqlStatement::new("DELETE FROM import_entries WHERE import_id = $1 AND chunk = $2")
        .bind_bytes(import_id)
        .bind_integer(chunk_number)
        .execute(transaction)
        .await?;
    Ok(())
}
