//! A pool of PostgreSQL connections, in which every wait has a timeout.
//!
//! sqlx's own pool waits without a timeout when a connection is returned, so each connection that
//! stops responding would permanently reduce its capacity.
//!
//! No connection has session state other than prepared statements, and those are used only on a
//! direct connection. The pool therefore also works behind PgBouncer in transaction mode.

use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, bail};
use parking_lot::Mutex;
use sqlx::{
    AssertSqlSafe, ConnectOptions, Connection, Executor, PgConnection, SqlSafeStr, SqlStr,
    postgres::PgConnectOptions,
};
use tokio::{
    runtime::Handle,
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};

use crate::database::{limits::PostgresLimits, postgres_url::PostgresTarget};

/// An idle connection that does not respond within this time is replaced.
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_IDLE_TIME: Duration = Duration::from_mins(1);
/// The client waits this much longer than the server's `statement_timeout`, so that a slow
/// statement gets the server's error and keeps its connection.
const RESPONSE_TIMEOUT_MARGIN: Duration = Duration::from_secs(1);

/// The store's transactions lock rows, and then expect to see the latest commits.
const BEGIN_TRANSACTION: &str = "BEGIN ISOLATION LEVEL READ COMMITTED";

/// Serializes the migrations of replicas that start together. The key is "wasmpane" in ASCII.
const PREPARE_MIGRATION: &str = "
    SET LOCAL statement_timeout = 0; SET LOCAL client_min_messages = warning;
    DO $$ BEGIN PERFORM pg_advisory_xact_lock(8602283680131673701); END $$";

/// Returns a row on a direct connection. sqlx sends these three settings in its startup message,
/// which a pooler does not forward.
const DETECT_DIRECT_CONNECTION: &str = "
    SELECT 1 FROM pg_settings
    WHERE name IN ('DateStyle', 'TimeZone', 'client_encoding') AND source = 'client'
    HAVING count(*) = 3";

/// The connections of this process to one database.
pub(super) struct PostgresPool {
    target: PostgresTarget,
    timeout: Duration,
    /// Whether consecutive transactions of a connection may run in different server sessions.
    is_behind_pooler: bool,
    begin_write_script: SqlStr,
    /// A connection is opened only with a permit and only if none is idle, so the permits also
    /// bound the number of open connections.
    reader_permits: Arc<Semaphore>,
    writer_permits: Arc<Semaphore>,
    /// The most recently used connection is last. The lock is never held across an `await`.
    idle_connections: Mutex<VecDeque<IdleConnection>>,
}

struct IdleConnection {
    connection: PgConnection,
    release_time: Instant,
}

impl PostgresPool {
    /// Connects to `target`, and detects whether it is a pooler.
    pub(super) async fn open_pool(
        target: &PostgresTarget,
        limits: PostgresLimits,
    ) -> anyhow::Result<Arc<Self>> {
        let mut target = target.clone();
        let mut connection = open_connection(&target, limits.timeout).await?;
        let detection = connection.fetch_optional(sqlx::raw_sql(DETECT_DIRECT_CONNECTION));
        let mut monitor = ResponseMonitor::new(limits.timeout);
        let is_direct = monitor.await_response(detection).await?.is_some();
        let is_behind_pooler = !is_direct || target.is_statement_cache_disabled;

        let mut idle_connections = VecDeque::new();
        if is_behind_pooler {
            target.options = target.options.statement_cache_capacity(0);
        } else {
            idle_connections.push_back(IdleConnection {
                connection,
                release_time: Instant::now(),
            });
        }
        // The second timeout releases the locks of a client that stops responding.
        let timeout_millis = limits.timeout.as_millis();
        let begin_write_script = format!(
            "{BEGIN_TRANSACTION}; SET LOCAL statement_timeout = {timeout_millis};
             SET LOCAL idle_in_transaction_session_timeout = {timeout_millis}"
        );
        let reader_count = limits.max_connections / 2;
        Ok(Arc::new(Self {
            target,
            timeout: limits.timeout,
            is_behind_pooler,
            begin_write_script: AssertSqlSafe(Arc::<str>::from(begin_write_script)).into_sql_str(),
            reader_permits: Arc::new(Semaphore::new(reader_count)),
            writer_permits: Arc::new(Semaphore::new(limits.max_connections - reader_count)),
            idle_connections: Mutex::new(idle_connections),
        }))
    }

    pub(super) async fn acquire_reader(self: &Arc<Self>) -> anyhow::Result<PostgresLease> {
        // sqlx parses and executes a statement in two round trips. A pooler sends both to the same
        // server session only within a transaction.
        let begin_script = self
            .is_behind_pooler
            .then_some(SqlStr::from_static(BEGIN_TRANSACTION));
        self.acquire_lease(&self.reader_permits, begin_script).await
    }

    pub(super) async fn begin_transaction(self: &Arc<Self>) -> anyhow::Result<PostgresLease> {
        let begin_script = Some(self.begin_write_script.clone());
        self.acquire_lease(&self.writer_permits, begin_script).await
    }

    /// Begins a transaction that excludes other migrators. Its statements have no timeout, because
    /// their duration depends on the size of the data.
    pub(super) async fn begin_migration(self: &Arc<Self>) -> anyhow::Result<PostgresLease> {
        let mut lease = self.begin_transaction().await?;
        lease.monitor.timeout = Duration::MAX;
        lease.execute_script(PREPARE_MIGRATION).await?;
        Ok(lease)
    }

    /// Returns a connection that has just responded to `begin_script`, or else to a ping.
    async fn acquire_lease(
        self: &Arc<Self>,
        permits: &Arc<Semaphore>,
        begin_script: Option<SqlStr>,
    ) -> anyhow::Result<PostgresLease> {
        let permit = timeout(self.timeout, permits.clone().acquire_owned())
            .await
            .with_context(|| {
                format!(
                    "no database connection became free within {:?}; raise --database-connections",
                    self.timeout
                )
            })??;
        let mut monitor = ResponseMonitor::new(self.timeout + RESPONSE_TIMEOUT_MARGIN);
        let connection = match self.reuse_idle_connection(begin_script.clone()).await {
            Some(connection) => connection,
            None => {
                let mut connection = open_connection(&self.target, self.timeout).await?;
                let probe = probe_connection(&mut connection, begin_script.clone());
                monitor.await_response(probe).await?;
                connection
            }
        };
        Ok(PostgresLease {
            checkout: Some(ConnectionCheckout {
                connection,
                pool: self.clone(),
                _permit: permit,
            }),
            monitor,
            is_in_transaction: begin_script.is_some(),
        })
    }

    async fn reuse_idle_connection(&self, begin_script: Option<SqlStr>) -> Option<PgConnection> {
        let mut connection = self.idle_connections.lock().pop_back()?.connection;
        let probe = probe_connection(&mut connection, begin_script);
        if let Ok(Ok(())) = timeout(PROBE_TIMEOUT, probe).await {
            return Some(connection);
        }
        // The others have been idle for longer, and have probably failed for the same reason.
        self.idle_connections.lock().clear();
        None
    }
}

async fn open_connection(
    target: &PostgresTarget,
    default_timeout: Duration,
) -> anyhow::Result<PgConnection> {
    let connect_timeout = target.connect_timeout.unwrap_or(default_timeout);
    let result = timeout(connect_timeout, PgConnectOptions::connect(&target.options))
        .await
        .with_context(|| format!("no connection was established within {connect_timeout:?}"))?;
    match result {
        Ok(connection) => Ok(connection),
        Err(error) if error.to_string().contains("certificate") => Err(anyhow::Error::from(error)
            .context(
                "TLS verification failed; the server's certificate must be issued by \
                 `sslrootcert`, for the name in `host`",
            )),
        Err(error) => Err(error.into()),
    }
}

async fn probe_connection(
    connection: &mut PgConnection,
    begin_script: Option<SqlStr>,
) -> sqlx::Result<()> {
    let Some(script) = begin_script else {
        return connection.ping().await;
    };
    connection.execute(sqlx::raw_sql(script)).await?;
    Ok(())
}

/// Bounds each wait for the server, and records whether the connection can be reused.
pub(crate) struct ResponseMonitor {
    timeout: Duration,
    /// False from the start of a wait until the server's response. It stays false after a timeout,
    /// a cancellation or an I/O error.
    is_synchronized: bool,
}

impl ResponseMonitor {
    fn new(timeout: Duration) -> Self {
        Self {
            timeout,
            is_synchronized: true,
        }
    }

    pub(super) async fn await_response<T>(
        &mut self,
        response: impl Future<Output = sqlx::Result<T>>,
    ) -> anyhow::Result<T> {
        self.is_synchronized = false;
        let Ok(result) = timeout(self.timeout, response).await else {
            bail!(
                "PostgreSQL did not respond within {:?}, so the connection was closed",
                self.timeout
            );
        };
        self.is_synchronized = matches!(result, Ok(_) | Err(sqlx::Error::Database(_)));
        Ok(result?)
    }
}

/// The use of one connection. Dropping it rolls back any transaction and returns the connection to
/// the pool, or closes the connection if a response is outstanding.
pub(crate) struct PostgresLease {
    /// `None` only during `drop`.
    checkout: Option<ConnectionCheckout>,
    monitor: ResponseMonitor,
    is_in_transaction: bool,
}

impl PostgresLease {
    pub(super) fn borrow_parts(&mut self) -> (&mut PgConnection, &mut ResponseMonitor) {
        let checkout = self.checkout.as_mut().expect("the lease is not dropped");
        (&mut checkout.connection, &mut self.monitor)
    }

    pub(super) async fn execute_script(&mut self, script: &'static str) -> anyhow::Result<()> {
        let (connection, monitor) = self.borrow_parts();
        let response = connection.execute(sqlx::raw_sql(script));
        monitor.await_response(response).await?;
        Ok(())
    }

    pub(super) async fn commit(mut self) -> anyhow::Result<()> {
        // A `COMMIT` that fails also ends the transaction.
        self.is_in_transaction = false;
        self.execute_script("COMMIT").await
    }
}

impl Drop for PostgresLease {
    fn drop(&mut self) {
        let Some(checkout) = self.checkout.take() else {
            return;
        };
        if !self.monitor.is_synchronized {
            return;
        }
        if !self.is_in_transaction {
            checkout.release_connection();
        } else if let Ok(runtime) = Handle::try_current() {
            runtime.spawn(checkout.roll_back_and_release());
        }
    }
}

/// A connection that is in use. Dropping it closes the connection.
struct ConnectionCheckout {
    connection: PgConnection,
    pool: Arc<PostgresPool>,
    _permit: OwnedSemaphorePermit,
}

impl ConnectionCheckout {
    /// Makes the connection idle, and closes those that have been idle for [`MAX_IDLE_TIME`].
    fn release_connection(self) {
        let mut idle_connections = self.pool.idle_connections.lock();
        idle_connections.retain(|idle| idle.release_time.elapsed() < MAX_IDLE_TIME);
        idle_connections.push_back(IdleConnection {
            connection: self.connection,
            release_time: Instant::now(),
        });
    }

    async fn roll_back_and_release(mut self) {
        let rollback = self.connection.execute(sqlx::raw_sql("ROLLBACK"));
        if let Ok(Ok(_)) = timeout(PROBE_TIMEOUT, rollback).await {
            self.release_connection();
        }
    }
}
