//! Each app's daily totals of calls and CPU time, for billing.

use std::sync::Arc;

use serde::Serialize;
use wasmpane_model::TenantName;

use crate::database::{LazyDatabase, SqlStatement};

/// The usage of one app on one day.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct UsageRecord {
    /// The app's tenant.
    pub tenant: String,
    /// The date in UTC, such as `2027-01-31`.
    pub day: String,
    /// The app's name.
    pub app: String,
    /// The number of calls into the app's code.
    pub calls: i64,
    /// The time that the app's code ran, in microseconds, excluding time spent waiting.
    pub cpu_micros: i64,
}

impl UsageRecord {
    fn as_primary_key(&self) -> [&str; 3] {
        [&self.tenant, &self.day, &self.app]
    }
}

/// The usage totals of all tenants.
pub struct UsageRepository {
    database: Arc<LazyDatabase>,
}

impl UsageRepository {
    pub(crate) fn new(database: Arc<LazyDatabase>) -> Self {
        Self { database }
    }

    /// Adds all `increments` to the totals in one transaction.
    pub async fn add_usage(&self, increments: &[UsageRecord]) -> anyhow::Result<()> {
        // Replicas cannot deadlock if they all lock the rows in the same order.
        let mut increments: Vec<&UsageRecord> = increments.iter().collect();
        increments.sort_by_key(|increment| increment.as_primary_key());

        let sql = "INSERT INTO usage VALUES ($1, $2, $3, $4, $5)
                   ON CONFLICT (tenant, day, app) DO UPDATE
                   SET calls = usage.calls + excluded.calls,
                       cpu_micros = usage.cpu_micros + excluded.cpu_micros";
        let mut transaction = self.database.begin_transaction().await?;
        for increment in increments {
            SqlStatement::new(sql)
                .bind_text(&increment.tenant)
                .bind_text(&increment.day)
                .bind_text(&increment.app)
                .bind_integer(increment.calls)
                .bind_integer(increment.cpu_micros)
                .execute(&mut transaction)
                .await?;
        }
        transaction.commit().await
    }

    /// Returns the totals of `tenant`, or of all tenants, sorted by tenant, day and app.
    ///
    /// `period` is a prefix of the date: a year, a month, a day, or empty for all days.
    pub async fn list_usage(
        &self,
        tenant: Option<&TenantName>,
        period: &str,
    ) -> anyhow::Result<Vec<UsageRecord>> {
        let statement = match tenant {
            Some(tenant) => {
                let sql = "SELECT tenant, day, app, calls, cpu_micros FROM usage
                           WHERE substr(day, 1, length($1)) = $1 AND tenant = $2";
                SqlStatement::new(sql).bind_text(period).bind_text(tenant)
            }
            None => {
                let sql = "SELECT tenant, day, app, calls, cpu_micros FROM usage
                           WHERE substr(day, 1, length($1)) = $1";
                SqlStatement::new(sql).bind_text(period)
            }
        };
        let rows = statement
            .fetch_all(&mut self.database.acquire_reader().await?)
            .await?;
        let mut records: Vec<UsageRecord> = rows
            .into_iter()
            .map(|(tenant, day, app, calls, cpu_micros)| UsageRecord {
                tenant,
                day,
                app,
                calls,
                cpu_micros,
            })
            .collect();
        // `ORDER BY` on text would depend on the collation of a PostgreSQL database.
        records.sort_by(|left, right| left.as_primary_key().cmp(&right.as_primary_key()));
        Ok(records)
    }
}
