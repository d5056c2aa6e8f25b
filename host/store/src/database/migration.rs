//! Brings the schema up to date.

use anyhow::{Context, ensure};

use crate::database::{
    connection::{DriverConnection, SqlConnection},
    pool::ConnectionPools,
    statement::SqlStatement,
};

/// A released migration never changes. Its number is its one-based index in this list.
const MIGRATIONS: [&str; 3] = [
    include_str!("../migrations/1_storage.sql"),
    include_str!("../migrations/2_tenants.sql"),
    include_str!("../migrations/3_isolation.sql"),
];

/// Applies the pending migrations. If there are none, this only reads, so it needs neither the
/// write lock nor the privilege to change the schema.
///
/// Fails if the database has migrations that this release does not know.
pub(super) async fn migrate_schema(pools: &ConnectionPools) -> anyhow::Result<()> {
    let applied_count = count_applied_migrations(&mut pools.acquire_reader().await?).await?;
    if applied_count == MIGRATIONS.len() {
        return Ok(());
    }
    apply_pending_migrations(pools).await.with_context(|| {
        format!(
            "cannot migrate its schema from version {applied_count} to {}, which needs the \
             privileges of the tables' owner",
            MIGRATIONS.len()
        )
    })
}

async fn apply_pending_migrations(pools: &ConnectionPools) -> anyhow::Result<()> {
    let mut transaction = pools.begin_migration().await?;
    transaction
        .execute_script("CREATE TABLE IF NOT EXISTS migrations (number BIGINT PRIMARY KEY)")
        .await?;
    // Another process may have migrated while this one waited for the lock.
    let applied_count = count_applied_migrations(&mut transaction).await?;
    for (number, script) in (1_i64..).zip(MIGRATIONS).skip(applied_count) {
        transaction.execute_script(script).await?;
        SqlStatement::new("INSERT INTO migrations VALUES ($1)")
            .bind_integer(number)
            .execute(&mut transaction)
            .await?;
    }
    transaction.commit().await
}

async fn count_applied_migrations(connection: &mut impl SqlConnection) -> anyhow::Result<usize> {
    let find_table_sql = match connection.as_driver_connection() {
        DriverConnection::Sqlite(_) => "SELECT 1 FROM sqlite_schema WHERE name = 'migrations'",
        #[cfg(feature = "postgres")]
        DriverConnection::Postgres(..) => {
            "SELECT 1 FROM pg_class WHERE relname = 'migrations' AND pg_table_is_visible(oid)"
        }
    };
    if !SqlStatement::new(find_table_sql)
        .has_rows(connection)
        .await?
    {
        return Ok(0);
    }
    let (applied_count,): (i64,) = SqlStatement::new("SELECT count(*) FROM migrations")
        .fetch_one(connection)
        .await?;
    let applied_count = usize::try_from(applied_count)?;
    ensure!(
        applied_count <= MIGRATIONS.len(),
        "a newer wasmpane has migrated it to schema version {applied_count}, and this one \
         supports up to {}; upgrade this one",
        MIGRATIONS.len()
    );
    Ok(applied_count)
}
