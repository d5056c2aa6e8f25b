//! Connection pools on either backend.

#[cfg(feature = "postgres")]
use std::sync::Arc;

#[cfg(feature = "postgres")]
use crate::database::postgres_pool::PostgresPool;
use crate::database::{
    connection::{ReadConnection, WriteTransaction},
    sqlite::SqlitePools,
};

/// The pools of one database.
///
/// Reads have their own connections, so writers that wait for a lock never delay a credential
/// check.
pub(super) enum ConnectionPools {
    Sqlite(SqlitePools),
    #[cfg(feature = "postgres")]
    Postgres(Arc<PostgresPool>),
}

impl ConnectionPools {
    pub(super) async fn acquire_reader(&self) -> anyhow::Result<ReadConnection> {
        match self {
            Self::Sqlite(pools) => Ok(ReadConnection::Sqlite(pools.acquire_reader().await?)),
            // Boxed here and below, because connecting has a large future.
            #[cfg(feature = "postgres")]
            Self::Postgres(pool) => Ok(ReadConnection::Postgres(
                Box::pin(pool.acquire_reader()).await?,
            )),
        }
    }

    pub(super) async fn begin_transaction(&self) -> anyhow::Result<WriteTransaction> {
        match self {
            Self::Sqlite(pools) => Ok(WriteTransaction::Sqlite(pools.begin_transaction().await?)),
            #[cfg(feature = "postgres")]
            Self::Postgres(pool) => Ok(WriteTransaction::Postgres(
                Box::pin(pool.begin_transaction()).await?,
            )),
        }
    }

    /// Begins a transaction that excludes other migrators, and has no timeout.
    pub(super) async fn begin_migration(&self) -> anyhow::Result<WriteTransaction> {
        match self {
            Self::Sqlite(_) => self.begin_transaction().await,
            #[cfg(feature = "postgres")]
            Self::Postgres(pool) => Ok(WriteTransaction::Postgres(pool.begin_migration().await?)),
        }
    }
}
