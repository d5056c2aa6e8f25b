//! The connections to the embedded SQLite database.

use std::{
    fs::{File, TryLockError},
    io,
    path::Path,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, ensure};
use sqlx::{
    ConnectOptions, Executor, Sqlite, SqliteConnection, SqlitePool, Transaction,
    pool::PoolConnection,
    sqlite::{SqliteConnectOptions, SqlitePoolOptions},
};
use tokio::sync::{Mutex, OwnedMutexGuard};
use wasmpane_model::files::create_private_directory;

/// `synchronous = FULL` flushes the log to the disk at each commit, so a commit survives a power
/// failure. On macOS, only `fullfsync` also flushes the drive's cache.
const SETUP_SCRIPT: &str = "PRAGMA busy_timeout = 10000; PRAGMA journal_mode = WAL;
                            PRAGMA synchronous = FULL; PRAGMA fullfsync = ON";

/// How long an operation waits for a connection, and for the writers ahead of it.
const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(10);
const QUEUE_POLL_INTERVAL: Duration = Duration::from_millis(1);
const MAX_READER_CONNECTIONS: u32 = 4;

/// Several readers, and one writer, because SQLite runs one write transaction at a time.
pub(super) struct SqlitePools {
    readers: SqlitePool,
    writer: SqlitePool,
    /// The mutex is held for a whole transaction, and orders the writers of this process.
    ///
    /// The file orders processes. SQLite has no queue for its write lock, so a process that writes
    /// continuously would starve the others. Each process therefore locks this file while it waits
    /// for the write lock, which keeps the current writer from beginning its next transaction.
    queue_file: Arc<Mutex<File>>,
}

impl SqlitePools {
    /// Opens the database file at `path`, creating it if it is missing. The caller must hold the
    /// lock from [`acquire_open_lock`].
    pub(super) async fn open_database(path: &Path) -> anyhow::Result<Self> {
        ensure!(
            path.to_str().is_some(),
            "its path is not UTF-8; choose another --data-dir"
        );
        let connect_options = SqliteConnectOptions::new()
            .filename(path)
            .create_if_missing(true)
            .disable_statement_logging();
        let writer = build_pool_options(1)
            .connect_with(connect_options.clone())
            .await?;
        let readers = build_pool_options(MAX_READER_CONNECTIONS).connect_lazy_with(connect_options);
        let queue_file = File::create(path.with_extension("queue"))?;
        Ok(Self {
            readers,
            writer,
            queue_file: Arc::new(Mutex::new(queue_file)),
        })
    }

    pub(super) async fn acquire_reader(&self) -> sqlx::Result<PoolConnection<Sqlite>> {
        self.readers.acquire().await
    }

    pub(super) async fn begin_transaction(&self) -> anyhow::Result<SqliteTransaction> {
        let describe_timeout = || format!("waited {ACQUIRE_TIMEOUT:?} for the write lock");
        let writer_guard =
            tokio::time::timeout(ACQUIRE_TIMEOUT, self.queue_file.clone().lock_owned())
                .await
                .with_context(describe_timeout)?;
        let transaction = {
            let _queue_lock =
                tokio::time::timeout(ACQUIRE_TIMEOUT, QueueFileLock::acquire_lock(&writer_guard))
                    .await
                    .with_context(describe_timeout)??;
            // A deferred transaction starts as a reader. Its first write would fail, instead of
            // waiting, while another process holds the write lock.
            self.writer.begin_with("BEGIN IMMEDIATE").await?
        };
        Ok(SqliteTransaction {
            transaction,
            _writer_guard: writer_guard,
        })
    }
}

/// An exclusive lock on the queue file, until it is dropped.
struct QueueFileLock<'a>(&'a File);

impl<'a> QueueFileLock<'a> {
    /// Polls, because a blocking wait would occupy a thread and could not be cancelled.
    async fn acquire_lock(file: &'a File) -> io::Result<Self> {
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Self(file)),
                Err(TryLockError::WouldBlock) => tokio::time::sleep(QUEUE_POLL_INTERVAL).await,
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
    }
}

impl Drop for QueueFileLock<'_> {
    fn drop(&mut self) {
        // Unlocking fails only for an invalid descriptor.
        let _ = self.0.unlock();
    }
}

/// A transaction that holds SQLite's write lock.
pub(crate) struct SqliteTransaction {
    transaction: Transaction<'static, Sqlite>,
    _writer_guard: OwnedMutexGuard<File>,
}

impl SqliteTransaction {
    pub(super) fn as_connection(&mut self) -> &mut SqliteConnection {
        &mut self.transaction
    }

    pub(super) async fn commit(self) -> anyhow::Result<()> {
        Ok(self.transaction.commit().await?)
    }
}

fn build_pool_options(max_connections: u32) -> SqlitePoolOptions {
    SqlitePoolOptions::new()
        .max_connections(max_connections)
        .acquire_timeout(ACQUIRE_TIMEOUT)
        .acquire_slow_threshold(ACQUIRE_TIMEOUT)
        .test_before_acquire(false)
        .after_connect(|connection, _| {
            Box::pin(async move {
                connection.execute(sqlx::raw_sql(SETUP_SCRIPT)).await?;
                Ok(())
            })
        })
}

/// Creates the directory of the database file at `path`, and waits until no other process is
/// opening that database. Dropping the returned file releases the lock.
///
/// The lock is needed because SQLite ignores `busy_timeout` while it switches a new file to WAL
/// mode, and because a migration can take longer than that timeout.
pub(super) async fn acquire_open_lock(path: &Path) -> io::Result<File> {
    let lock_path = path.with_extension("lock");
    let task = tokio::task::spawn_blocking(move || {
        if let Some(directory) = lock_path.parent() {
            create_private_directory(directory)?;
        }
        let file = File::create(lock_path)?;
        file.lock()?;
        Ok(file)
    });
    task.await?
}
