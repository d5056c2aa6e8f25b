//! The bytes of deployed components, stored once per digest.
//!
//! A component's first chunk is in its row in `components`. The other chunks are written before
//! that row, each in its own transaction, so a large upload never holds the write lock for long.

use std::sync::{Arc, Weak};

use anyhow::{Context, ensure};
use async_trait::async_trait;
use parking_lot::Mutex;
use wasmpane_model::{Digest, services::ComponentStore};

use crate::{
    database::{LazyDatabase, SqlConnection, SqlStatement, WriteTransaction},
    garbage::{MAX_CHUNK_BYTES, StagedRowSet, mark_as_garbage},
    rejection::StoreRejection,
};

/// A component that is being validated. It exists only in memory, so a rejected upload leaves
/// nothing in the database.
pub struct StagedComponent {
    /// The digest of `wasm`.
    pub digest: Digest,
    /// The component's bytes.
    pub wasm: Vec<u8>,
}

/// The stored components, and those that this process has staged.
pub struct ComponentRepository {
    database: Arc<LazyDatabase>,
    /// The references are weak, so a component is unstaged when its upload ends, even by
    /// cancellation. The lock is never held across an `await` or a copy of the bytes.
    staged_components: Mutex<Vec<Weak<StagedComponent>>>,
}

impl ComponentRepository {
    pub(crate) fn new(database: Arc<LazyDatabase>) -> Self {
        Self {
            database,
            staged_components: Mutex::default(),
        }
    }

    /// Makes `wasm` loadable by its digest in this process until the result is dropped.
    ///
    /// This hashes `wasm`, so call it on a thread that may block.
    pub fn stage_component(&self, wasm: Vec<u8>) -> Arc<StagedComponent> {
        let digest = Digest::compute(&wasm);
        let component = Arc::new(StagedComponent { digest, wasm });
        let mut staged_components = self.staged_components.lock();
        staged_components.retain(|staged| staged.strong_count() > 0);
        staged_components.push(Arc::downgrade(&component));
        component
    }

    /// Returns whether a version of any tenant's deployment has the component with `digest`.
    pub async fn is_component_stored(&self, digest: &Digest) -> anyhow::Result<bool> {
        has_component(&mut self.database.acquire_reader().await?, digest).await
    }

    fn find_staged(&self, digest: &Digest) -> Option<Arc<StagedComponent>> {
        self.staged_components
            .lock()
            .iter()
            .filter_map(Weak::upgrade)
            .find(|component| component.digest == *digest)
    }
}

#[async_trait]
impl ComponentStore for ComponentRepository {
    async fn load_component(&self, digest: &Digest) -> anyhow::Result<Vec<u8>> {
        if let Some(component) = self.find_staged(digest) {
            return Ok(component.wasm.clone());
        }
        let describe_absence = || {
            format!(
                "the component {} is no longer stored",
                digest.to_short_hex()
            )
        };
        let sql = "SELECT wasm, chunk_count, chunks_id FROM components WHERE digest = $1";
        let (mut wasm, chunk_count, chunks_id): (Vec<u8>, i64, Option<Vec<u8>>) =
            SqlStatement::new(sql)
                .bind_text(&digest.to_string())
                .fetch_optional(&mut self.database.acquire_reader().await?)
                .await?
                .with_context(describe_absence)?;
        wasm.reserve_exact(usize::try_from(chunk_count - 1)? * MAX_CHUNK_BYTES);
        for chunk_number in 1..chunk_count {
            let sql = "SELECT bytes FROM component_chunks WHERE chunks_id = $1 AND chunk = $2";
            let (chunk,): (Vec<u8>,) = SqlStatement::new(sql)
                .bind_optional_bytes(chunks_id.as_deref())
                .bind_integer(chunk_number)
                .fetch_optional(&mut self.database.acquire_reader().await?)
                .await?
                .with_context(describe_absence)?;
            wasm.extend_from_slice(&chunk);
        }
        Ok(wasm)
    }
}

async fn has_component(
    connection: &mut impl SqlConnection,
    digest: &Digest,
) -> anyhow::Result<bool> {
    SqlStatement::new("SELECT 1 FROM components WHERE digest = $1")
        .bind_text(&digest.to_string())
        .has_rows(connection)
        .await
}

/// Writes all chunks of `component` but the first. Returns `None` if it has no others, or if it is
/// stored already.
pub(crate) async fn write_component_chunks(
    database: &LazyDatabase,
    component: &StagedComponent,
) -> anyhow::Result<Option<StagedRowSet>> {
    if component.wasm.len() <= MAX_CHUNK_BYTES
        || has_component(&mut database.acquire_reader().await?, &component.digest).await?
    {
        return Ok(None);
    }
    let staged = StagedRowSet::begin_staging(database).await?;
    for (chunk_number, chunk) in (0..).zip(component.wasm.chunks(MAX_CHUNK_BYTES)).skip(1) {
        let insert = SqlStatement::new("INSERT INTO component_chunks VALUES ($1, $2, $3)")
            .bind_bytes(&staged.id)
            .bind_integer(chunk_number)
            .bind_bytes(chunk);
        if let Err(error) = staged.write_chunk(database, insert).await {
            staged.discard_rows(database).await;
            return Err(error);
        }
    }
    Ok(Some(staged))
}

/// Stores `component`, unless one with the same digest is stored already. `staged_chunks` is the
/// result of [`write_component_chunks`], and `transaction` must be an audited one.
pub(crate) async fn insert_component(
    transaction: &mut WriteTransaction,
    component: &StagedComponent,
    staged_chunks: Option<&StagedRowSet>,
) -> anyhow::Result<()> {
    if has_component(transaction, &component.digest).await? {
        return Ok(());
    }
    let mut chunks = component.wasm.chunks(MAX_CHUNK_BYTES);
    let chunk_count = chunks.len().max(1);
    ensure!(
        chunk_count == 1 || staged_chunks.is_some(),
        StoreRejection::Conflict(
            "another request removed the stored copy of the component meanwhile; try again".into()
        )
    );
    if let Some(staged) = staged_chunks {
        staged.publish_rows(transaction).await?;
    }
    SqlStatement::new("INSERT INTO components VALUES ($1, $2, $3, $4)")
        .bind_text(&component.digest.to_string())
        .bind_bytes(chunks.next().unwrap_or_default())
        .bind_integer(chunk_count as i64)
        .bind_optional_bytes(staged_chunks.map(|staged| staged.id.as_slice()))
        .execute(transaction)
        .await?;
    Ok(())
}

/// Deletes the components that no version of any deployment references. Their chunks become
/// garbage.
pub(crate) async fn delete_unused_components(
    transaction: &mut WriteTransaction,
) -> anyhow::Result<()> {
    let sql = "DELETE FROM components WHERE NOT EXISTS
               (SELECT 1 FROM component_uses WHERE component_uses.digest = components.digest)
               RETURNING chunks_id";
    let rows: Vec<(Option<Vec<u8>>,)> = SqlStatement::new(sql).fetch_all(transaction).await?;
    for (chunks_id,) in rows {
        if let Some(chunks_id) = chunks_id {
            mark_as_garbage(transaction, &chunks_id).await?;
        }
    }
    Ok(())
}
