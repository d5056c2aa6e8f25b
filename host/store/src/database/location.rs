//! Selects the backend from the store's options.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use anyhow::bail;
use url::Url;

use crate::database::limits::PostgresLimits;
#[cfg(feature = "postgres")]
use crate::database::postgres_url::PostgresTarget;

const SQLITE_FILE_NAME: &str = "wasmpane.db";

/// The backend and address of a database. `Display` omits the credentials of a URL.
pub(super) enum DatabaseLocation {
    /// The absolute path of the database file.
    Sqlite(PathBuf),
    #[cfg(feature = "postgres")]
    Postgres(Box<PostgresTarget>, PostgresLimits),
}

impl DatabaseLocation {
    /// Selects PostgreSQL if there is a `database_url`, and else SQLite in `data_directory`.
    pub(super) fn new(
        data_directory: &Path,
        database_url: Option<&str>,
        limits: PostgresLimits,
    ) -> anyhow::Result<Self> {
        let Some(database_url) = database_url else {
            let path = std::path::absolute(data_directory.join(SQLITE_FILE_NAME))?;
            return Ok(Self::Sqlite(path));
        };
        match Url::parse(database_url) {
            Ok(url) if matches!(url.scheme(), "postgres" | "postgresql") => {
                Self::from_postgres_url(&url, limits)
            }
            // The message omits the value, which can contain a password.
            _ => bail!(
                "--database is not a PostgreSQL URL; write it like \
                 postgres://user:password@host/name"
            ),
        }
    }

    #[cfg(feature = "postgres")]
    fn from_postgres_url(url: &Url, limits: PostgresLimits) -> anyhow::Result<Self> {
        use anyhow::{Context, ensure};

        ensure!(
            (2..=10_000).contains(&limits.max_connections),
            "--database-connections is {}, and must be from 2 to 10000",
            limits.max_connections
        );
        ensure!(
            (1..=3600).contains(&limits.timeout.as_secs()),
            "--database-timeout is {:?}, and must be from 1s to 1h",
            limits.timeout
        );
        let target = PostgresTarget::from_url(url).context("cannot use --database")?;
        Ok(Self::Postgres(Box::new(target), limits))
    }

    #[cfg(not(feature = "postgres"))]
    fn from_postgres_url(_url: &Url, _limits: PostgresLimits) -> anyhow::Result<Self> {
        bail!(
            "this build of wasmpane has no PostgreSQL support; enable the cargo feature \
             `postgres`, or omit the database URL to use SQLite"
        )
    }

    /// Returns the path of the database file, or `None` for a database server.
    pub(super) fn as_sqlite_path(&self) -> Option<&Path> {
        match self {
            Self::Sqlite(path) => Some(path),
            #[cfg(feature = "postgres")]
            Self::Postgres(..) => None,
        }
    }
}

impl fmt::Display for DatabaseLocation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(path) => path.display().fmt(formatter),
            #[cfg(feature = "postgres")]
            Self::Postgres(target, _) => formatter.write_str(&target.display_address),
        }
    }
}
