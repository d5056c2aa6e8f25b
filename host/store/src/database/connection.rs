//! Connections and transactions on either backend.

#[cfg(feature = "postgres")]
use sqlx::PgConnection;
use sqlx::{Sqlite, SqliteConnection, pool::PoolConnection};

#[cfg(feature = "postgres")]
use crate::database::postgres_pool::{PostgresLease, ResponseMonitor};
use crate::database::sqlite::SqliteTransaction;

/// A connection or a transaction, on which a statement can run.
pub(crate) trait SqlConnection: Send {
    /// Borrows the driver's connection.
    fn as_driver_connection(&mut self) -> DriverConnection<'_>;
}

/// A borrowed connection of one backend's driver.
pub(crate) enum DriverConnection<'a> {
    Sqlite(&'a mut SqliteConnection),
    /// Every operation on the connection must be awaited through the monitor.
    #[cfg(feature = "postgres")]
    Postgres(&'a mut PgConnection, &'a mut ResponseMonitor),
}

/// A connection for queries that do not write. Dropping it returns it to its pool.
pub(crate) enum ReadConnection {
    Sqlite(PoolConnection<Sqlite>),
    #[cfg(feature = "postgres")]
    Postgres(PostgresLease),
}

impl SqlConnection for ReadConnection {
    fn as_driver_connection(&mut self) -> DriverConnection<'_> {
        match self {
            Self::Sqlite(connection) => DriverConnection::Sqlite(connection),
            #[cfg(feature = "postgres")]
            Self::Postgres(lease) => {
                let (connection, monitor) = lease.borrow_parts();
                DriverConnection::Postgres(connection, monitor)
            }
        }
    }
}

/// An open transaction. Dropping it without [`commit`](Self::commit) rolls it back.
pub(crate) enum WriteTransaction {
    Sqlite(SqliteTransaction),
    #[cfg(feature = "postgres")]
    Postgres(PostgresLease),
}

impl WriteTransaction {
    /// Commits the transaction durably, and returns its connection to the pool.
    pub(crate) async fn commit(self) -> anyhow::Result<()> {
        match self {
            Self::Sqlite(transaction) => transaction.commit().await,
            #[cfg(feature = "postgres")]
            Self::Postgres(lease) => lease.commit().await,
        }
    }

    /// Runs `script`, which may hold several statements and has no parameters.
    pub(super) async fn execute_script(&mut self, script: &'static str) -> anyhow::Result<()> {
        match self {
            Self::Sqlite(transaction) => {
                let connection = transaction.as_connection();
                sqlx::raw_sql(script).execute(connection).await?;
                Ok(())
            }
            #[cfg(feature = "postgres")]
            Self::Postgres(lease) => lease.execute_script(script).await,
        }
    }
}

impl SqlConnection for WriteTransaction {
    fn as_driver_connection(&mut self) -> DriverConnection<'_> {
        match self {
            Self::Sqlite(transaction) => DriverConnection::Sqlite(transaction.as_connection()),
            #[cfg(feature = "postgres")]
            Self::Postgres(lease) => {
                let (connection, monitor) = lease.borrow_parts();
                DriverConnection::Postgres(connection, monitor)
            }
        }
    }
}
