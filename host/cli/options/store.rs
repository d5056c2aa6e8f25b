//! The flags that locate the store.

use std::env;
use std::path::PathBuf;

use anyhow::Context;
use wasmpane_store::{PostgresLimits, Store, StoreOptions};

#[derive(Clone, clap::Args)]
pub(crate) struct DataDirectoryOptions {
    /// Where compiled apps and the embedded database are kept [default: wasmpane in your data
    /// directory]
    #[arg(long, env = "WASMPANE_DATA_DIR", value_name = "DIR", global = true)]
    data_dir: Option<PathBuf>,
}

impl DataDirectoryOptions {
    pub(crate) fn resolve_data_directory(&self) -> anyhow::Result<PathBuf> {
        match &self.data_dir {
            Some(directory) => Ok(directory.clone()),
            None => get_default_data_directory()
                .context("there is no home directory to keep data in; pass --data-dir"),
        }
    }
}

/// Returns `None` if the user has no home directory.
pub(crate) fn get_default_data_directory() -> Option<PathBuf> {
    Some(dirs::data_local_dir()?.join("wasmpane"))
}

#[derive(Clone, clap::Args)]
pub(crate) struct StoreLocationOptions {
    #[command(flatten)]
    data_directory: DataDirectoryOptions,
    /// A PostgreSQL database to use instead of the embedded one
    #[arg(
        long,
        env = "WASMPANE_DATABASE",
        hide_env_values = true,
        value_name = "URL",
        global = true
    )]
    database: Option<String>,
    /// The maximum number of connections to PostgreSQL
    #[arg(
        long,
        env = "WASMPANE_DATABASE_CONNECTIONS",
        value_name = "COUNT",
        default_value_t = PostgresLimits::default().max_connections,
        global = true
    )]
    database_connections: usize,
    /// How long to wait for a connection to PostgreSQL, and for each statement
    #[arg(
        long,
        env = "WASMPANE_DATABASE_TIMEOUT",
        value_name = "DURATION",
        default_value_t = PostgresLimits::default().timeout.into(),
        global = true
    )]
    database_timeout: humantime::Duration,
}

impl StoreLocationOptions {
    pub(crate) fn resolve_data_directory(&self) -> anyhow::Result<PathBuf> {
        self.data_directory.resolve_data_directory()
    }

    pub(super) fn resolve_store_options(&self) -> anyhow::Result<StoreOptions> {
        Ok(StoreOptions {
            data_directory: self.resolve_data_directory()?,
            database_url: self.database.clone(),
            postgres_limits: PostgresLimits {
                max_connections: self.database_connections,
                timeout: self.database_timeout.into(),
            },
            secret_key: env::var("WASMPANE_SECRET_KEY").ok(),
        })
    }

    pub(crate) fn open_store(&self) -> anyhow::Result<Store> {
        Store::open(self.resolve_store_options()?)
    }
}
