//! The latest log lines of deployed apps, collected from all replicas.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{
    database::{LazyDatabase, SqlStatement},
    timestamp::Timestamp,
};

/// One line that an app logged, or that the host logged about it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LogLine {
    /// When the line was logged.
    pub time: Timestamp,
    /// `info`, `warn` or `error`.
    pub level: String,
    /// The text of the line.
    pub message: String,
}

impl LogLine {
    /// How many lines the store retains for each app.
    pub const MAX_RETAINED: usize = 200;
}

/// The logs of all deployments.
pub struct AppLogRepository {
    database: Arc<LazyDatabase>,
}

impl AppLogRepository {
    pub(crate) fn new(database: Arc<LazyDatabase>) -> Self {
        Self { database }
    }

    /// Appends `lines` to the log of `app`, and deletes all but the latest
    /// [`LogLine::MAX_RETAINED`]. Does nothing if the deployment was rejected or removed.
    pub async fn append_lines(
        &self,
        tenant: &str,
        app: &str,
        lines: &[LogLine],
    ) -> anyhow::Result<()> {
        let mut transaction = self.database.begin_transaction().await?;
        let is_deployed = SqlStatement::new("SELECT 1 FROM uploads WHERE tenant = $1 AND app = $2")
            .bind_text(tenant)
            .bind_text(app)
            .has_rows(&mut transaction)
            .await?;
        if !is_deployed {
            return Ok(());
        }

        for (index, line) in (0..).zip(lines) {
            // The index orders the lines that share a millisecond.
            let sort_key = line.time.as_unix_millis() * 1000 + index;
            SqlStatement::new("INSERT INTO logs VALUES ($1, $2, $3, $4)")
                .bind_text(tenant)
                .bind_text(app)
                .bind_integer(sort_key)
                .bind_text(&serde_json::to_string(line)?)
                .execute(&mut transaction)
                .await?;
        }

        let sql = "DELETE FROM logs WHERE tenant = $1 AND app = $2 AND place <=
                   (SELECT place FROM logs WHERE tenant = $1 AND app = $2
                    ORDER BY place DESC LIMIT 1 OFFSET $3)";
        SqlStatement::new(sql)
            .bind_text(tenant)
            .bind_text(app)
            .bind_integer(LogLine::MAX_RETAINED as i64)
            .execute(&mut transaction)
            .await?;
        transaction.commit().await
    }

    /// Returns the retained lines of `app`, oldest first.
    pub async fn list_lines(&self, tenant: &str, app: &str) -> anyhow::Result<Vec<LogLine>> {
        SqlStatement::new("SELECT json FROM logs WHERE tenant = $1 AND app = $2 ORDER BY place")
            .bind_text(tenant)
            .bind_text(app)
            .fetch_json(&mut self.database.acquire_reader().await?)
            .await
    }
}
