//! Notifies each process that shares a database of what the other processes changed.
//!
//! Changes are rows with consecutive sequence numbers, and each process polls for the rows after
//! the last one that it read. A process that lost its connection therefore needs no separate
//! recovery path.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wasmpane_model::{AppName, TenantName};

use crate::database::{LazyDatabase, SqlConnection, SqlStatement, WriteTransaction};

/// How many of the latest rows the feed retains.
const MAX_RETAINED_ROWS: i64 = 10_000;

/// A reader that is this many rows behind reloads everything. The margin to `MAX_RETAINED_ROWS`
/// keeps the rows that it is about to read from being deleted between its two queries.
const MAX_READER_LAG: i64 = MAX_RETAINED_ROWS / 2;

/// A change within one tenant.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ChangeRecord {
    /// The affected tenant.
    pub tenant: TenantName,
    /// What changed.
    pub change: TenantChange,
}

/// What a receiver must reload. It carries no data, so handling a change twice is harmless.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TenantChange {
    /// The tenant's record or its API keys.
    Access,
    /// The tenant's deployments.
    Apps,
    /// The manifest of this app.
    Manifest(AppName),
    /// The resource of this app that has this URI.
    Resource(AppName, String),
}

/// What changed since the previous poll.
#[derive(Debug, PartialEq)]
pub enum PollResult {
    /// All changes by other processes, in commit order.
    Changes(Vec<ChangeRecord>),
    /// Anything may have changed: the reader is new or too far behind, or the database was
    /// restored from a backup.
    Unknown,
}

/// Publishes this process's changes, and creates readers of other processes' changes.
#[derive(Clone)]
pub struct ChangeFeed {
    database: Arc<LazyDatabase>,
    /// A random identifier on the rows that this store publishes, which its readers skip.
    sender_id: i64,
}

impl ChangeFeed {
    pub(crate) fn new(database: Arc<LazyDatabase>) -> Self {
        Self {
            database,
            sender_id: fastrand::i64(..),
        }
    }

    /// Creates a reader. If the database exists, its first poll returns [`PollResult::Unknown`].
    pub fn create_reader(&self) -> ChangeReader {
        let last_read_sequence = if self.database.is_created() {
            None
        } else {
            Some(0)
        };
        ChangeReader {
            database: self.database.clone(),
            own_sender_id: self.sender_id,
            last_read_sequence,
        }
    }

    /// Publishes `changes` that happened outside the store, such as an app's resource update. The
    /// repositories publish their own changes.
    pub async fn publish_changes(&self, changes: &[ChangeRecord]) -> anyhow::Result<()> {
        if changes.is_empty() || !self.database.is_created() {
            return Ok(());
        }
        let mut transaction = self.database.begin_transaction().await?;
        self.insert_changes(&mut transaction, changes).await?;
        transaction.commit().await
    }

    /// Inserts `changes` as one row and returns its sequence number.
    ///
    /// This locks the counter row until `transaction` ends, so sequence numbers commit in order
    /// and without gaps.
    pub(crate) async fn insert_changes(
        &self,
        transaction: &mut WriteTransaction,
        changes: &[ChangeRecord],
    ) -> anyhow::Result<i64> {
        let (sequence,) = SqlStatement::new("UPDATE feed SET last = last + 1 RETURNING last")
            .fetch_one(transaction)
            .await?;
        SqlStatement::new("INSERT INTO notices VALUES ($1, $2, $3)")
            .bind_integer(sequence)
            .bind_integer(self.sender_id)
            .bind_text(&serde_json::to_string(changes)?)
            .execute(transaction)
            .await?;
        SqlStatement::new("DELETE FROM notices WHERE number <= $1")
            .bind_integer(sequence - MAX_RETAINED_ROWS)
            .execute(transaction)
            .await?;
        Ok(sequence)
    }
}

/// A cursor over the changes that other processes publish.
pub struct ChangeReader {
    database: Arc<LazyDatabase>,
    own_sender_id: i64,
    /// `None` until the first poll of a database that existed before the reader.
    last_read_sequence: Option<i64>,
}

impl ChangeReader {
    /// Returns what changed since the previous poll.
    ///
    /// The cursor advances only on success, so an error or a cancellation loses no change.
    pub async fn poll_changes(&mut self) -> anyhow::Result<PollResult> {
        if !self.database.is_created() {
            return Ok(PollResult::Changes(Vec::new()));
        }
        let mut connection = self.database.acquire_reader().await?;
        let (latest,): (i64,) = SqlStatement::new("SELECT last FROM feed")
            .fetch_one(&mut connection)
            .await?;
        let result = match self.last_read_sequence {
            Some(last_read) if last_read == latest => PollResult::Changes(Vec::new()),
            Some(last_read) if (1..MAX_READER_LAG).contains(&(latest - last_read)) => {
                self.read_changes(&mut connection, last_read, latest)
                    .await?
            }
            _ => PollResult::Unknown,
        };
        self.last_read_sequence = Some(latest);
        Ok(result)
    }

    /// Reads the rows after sequence number `last_read`, up to and including `latest`.
    async fn read_changes(
        &self,
        connection: &mut impl SqlConnection,
        last_read: i64,
        latest: i64,
    ) -> anyhow::Result<PollResult> {
        let sql = "SELECT json FROM notices
                   WHERE number > $1 AND number <= $2 AND sender <> $3 ORDER BY number";
        let rows: Vec<(String,)> = SqlStatement::new(sql)
            .bind_integer(last_read)
            .bind_integer(latest)
            .bind_integer(self.own_sender_id)
            .fetch_all(connection)
            .await?;
        let mut changes = Vec::new();
        for (json,) in rows {
            // A newer release may publish a kind of change that this one cannot parse.
            let Ok(batch) = serde_json::from_str::<Vec<ChangeRecord>>(&json) else {
                return Ok(PollResult::Unknown);
            };
            changes.extend(batch);
        }
        Ok(PollResult::Changes(changes))
    }
}
