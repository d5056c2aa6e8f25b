//! Connects to the database on first use, so that a host that stores nothing creates no files.

use std::path::Path;

use anyhow::Context;
use tokio::sync::{Mutex, MutexGuard, OnceCell};

#[cfg(feature = "postgres")]
use crate::database::postgres_pool::PostgresPool;
use crate::database::{
    connection::{ReadConnection, WriteTransaction},
    limits::PostgresLimits,
    location::DatabaseLocation,
    migration::migrate_schema,
    pool::ConnectionPools,
    sqlite::{SqlitePools, acquire_open_lock},
};

/// A database that is opened and migrated by the first operation on it.
pub(crate) struct LazyDatabase {
    location: DatabaseLocation,
    /// Concurrent first operations wait for one initialization. A failed or cancelled one leaves
    /// the cell empty, so the next operation retries.
    pools: OnceCell<ConnectionPools>,
    bulk_write_lock: Mutex<()>,
}

impl LazyDatabase {
    /// Fails if `database_url` is not a PostgreSQL URL, or if PostgreSQL is not compiled in.
    pub(crate) fn new(
        data_directory: &Path,
        database_url: Option<&str>,
        limits: PostgresLimits,
    ) -> anyhow::Result<Self> {
        Ok(Self {
            location: DatabaseLocation::new(data_directory, database_url, limits)?,
            pools: OnceCell::new(),
            bulk_write_lock: Mutex::new(()),
        })
    }

    /// Returns `false` if the SQLite file does not exist yet. Reads check this first, so that they
    /// do not create the file.
    pub(crate) fn is_created(&self) -> bool {
        self.pools.initialized() || self.location.as_sqlite_path().is_none_or(Path::exists)
    }

    /// Returns the directory of the SQLite file, or `None` for PostgreSQL.
    pub(crate) fn get_sqlite_directory(&self) -> Option<&Path> {
        self.location.as_sqlite_path()?.parent()
    }

    /// Returns whether write transactions run one at a time, as they do on SQLite.
    pub(crate) fn has_single_writer(&self) -> bool {
        self.location.as_sqlite_path().is_some()
    }

    /// Waits until no other step of a bulk operation is running in this process.
    ///
    /// An upload, an import or a deletion is a series of short transactions, and holds this guard
    /// for each. Any other write therefore waits for at most one of them.
    pub(crate) async fn lock_bulk_writes(&self) -> MutexGuard<'_, ()> {
        self.bulk_write_lock.lock().await
    }

    /// Takes a connection from the pool of readers. The pool is small, so a caller must not
    /// acquire a second connection while it holds one.
    pub(crate) async fn acquire_reader(&self) -> anyhow::Result<ReadConnection> {
        self.get_pools().await?.acquire_reader().await
    }

    /// Begins a transaction that may write.
    pub(crate) async fn begin_transaction(&self) -> anyhow::Result<WriteTransaction> {
        self.get_pools().await?.begin_transaction().await
    }

    async fn get_pools(&self) -> anyhow::Result<&ConnectionPools> {
        // Boxed, because this large future runs once and would be part of every query's future.
        self.pools
            .get_or_try_init(|| Box::pin(self.open_pools()))
            .await
            .with_context(|| format!("cannot open the database {}", self.location))
    }

    async fn open_pools(&self) -> anyhow::Result<ConnectionPools> {
        match &self.location {
            DatabaseLocation::Sqlite(path) => {
                let _open_lock = acquire_open_lock(path).await?;
                let pools = ConnectionPools::Sqlite(SqlitePools::open_database(path).await?);
                migrate_schema(&pools).await?;
                Ok(pools)
            }
            #[cfg(feature = "postgres")]
            DatabaseLocation::Postgres(target, limits) => {
                let pool = PostgresPool::open_pool(target, *limits).await?;
                let pools = ConnectionPools::Postgres(pool);
                migrate_schema(&pools).await?;
                Ok(pools)
            }
        }
    }
}
