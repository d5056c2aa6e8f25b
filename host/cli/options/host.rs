//! The flags of every command that runs apps.

use std::path::{Path, PathBuf};

use wasmpane_server::{CONFIG_FILE_NAME, Host, HostBuilder, InstanceMode, Origin};

use super::store::StoreLocationOptions;
use crate::logging::LogOptions;
use crate::process::{configure_process, find_own_executable};

#[derive(clap::Args)]
pub(crate) struct HostOptions {
    /// The configuration file [default: ./wasmpane.toml, if no app is named]
    #[arg(long, env = "WASMPANE_CONFIG", value_name = "FILE")]
    pub(crate) config: Option<PathBuf>,
    /// Let every app reach this origin, if it declares it
    #[arg(long, value_name = "ORIGIN")]
    allow_http: Vec<Origin>,
    /// Load an oci:// app only if cosign signed it with this key
    #[arg(long, value_name = "FILE")]
    public_key: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) store: StoreLocationOptions,
    #[command(flatten)]
    pub(crate) log: LogOptions,
}

impl HostOptions {
    /// Configures the process, and returns a builder for a host of the apps at `app_paths`.
    pub(crate) fn prepare_host(
        &self,
        app_paths: Vec<PathBuf>,
        instance_mode: InstanceMode,
    ) -> anyhow::Result<HostBuilder> {
        configure_process();
        let store = self.store.resolve_store_options()?;
        let mut builder = Host::builder()
            .data_directory(store.data_directory)
            .instance_mode(instance_mode);
        if let Some(program) = find_own_executable() {
            builder = builder.compiler_program(program);
        }
        if let Some(url) = store.database_url {
            builder = builder
                .database_url(url)
                .database_connections(store.postgres_limits.max_connections)
                .database_timeout(store.postgres_limits.timeout);
        }
        if let Some(key) = store.secret_key {
            builder = builder.secret_key(key);
        }
        if let Some(file) = self.select_config_file(&app_paths) {
            builder = builder.config_file(file);
        }
        if let Some(file) = &self.public_key {
            builder = builder.public_key_file(file);
        }
        for origin in &self.allow_http {
            builder = builder.allow_http(origin.clone());
        }
        for path in app_paths {
            builder = builder.app(path);
        }
        Ok(builder)
    }

    /// The file in the working directory is read only if no app is named. A file that merely
    /// happens to be there must not grant anything to a named app.
    fn select_config_file(&self, app_paths: &[PathBuf]) -> Option<&Path> {
        if let Some(file) = &self.config {
            return Some(file);
        }
        let default_file = Path::new(CONFIG_FILE_NAME);
        if !default_file.exists() {
            return None;
        }
        if !app_paths.is_empty() {
            tracing::info!(
                "./{CONFIG_FILE_NAME} is not read when an app is named; \
                 to use it, add --config {CONFIG_FILE_NAME}"
            );
            return None;
        }
        Some(default_file)
    }
}
