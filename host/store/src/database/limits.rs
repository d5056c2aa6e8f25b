//! The operator's limits on the use of a database server.

use std::time::Duration;

/// The limits of one process's connections to PostgreSQL.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PostgresLimits {
    /// The maximum number of connections, at least 2. Half of them are reserved for reads.
    pub max_connections: usize,
    /// How long to wait for a connection, and for each statement.
    pub timeout: Duration,
}

impl Default for PostgresLimits {
    fn default() -> Self {
        Self {
            max_connections: 8,
            timeout: Duration::from_secs(10),
        }
    }
}
