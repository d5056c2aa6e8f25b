//! Combines the configuration file with the apps and grants that are named outside it.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{anyhow, bail};
use wasmpane_mcp::catalog::{AppConfig, AppLocation};
use wasmpane_model::Origin;

use super::app_paths::find_apps_at;
use super::file::{HostConfig, read_config_file};
use super::paths::canonicalize_existing_prefix;
use super::registry::read_trusted_keys;

/// The conventional name of the configuration file.
pub const CONFIG_FILE_NAME: &str = "wasmpane.toml";

/// The inputs from which a host's configuration is read, at the start and at each reload.
#[derive(Clone, Debug, Default)]
pub struct ConfigSources {
    /// The configuration file.
    pub config_file: Option<PathBuf>,
    /// Files, directories and `oci://` references.
    pub app_paths: Vec<PathBuf>,
    /// Origins that are granted to every app.
    pub allowed_origins: Vec<Origin>,
    /// A PEM file that overrides `registry.public_key`.
    pub public_key_file: Option<PathBuf>,
    /// The data directory. No app may be granted a directory that overlaps it.
    pub data_directory: PathBuf,
}

/// The configuration to serve after a change, and the problems that the change has.
pub(crate) struct ReloadedConfig {
    pub(crate) config: HostConfig,
    pub(crate) errors: Vec<anyhow::Error>,
}

/// What could be read from the sources.
#[derive(Default)]
struct ConfigDraft {
    config: HostConfig,
    /// With any of these, `config` must not be served, because a key that restricts an app may be
    /// among the unread ones.
    errors: Vec<anyhow::Error>,
    /// The errors of the `.wasm` files that were skipped. They affect no other app.
    file_errors: Vec<anyhow::Error>,
}

impl ConfigSources {
    /// Reads and validates the configuration on a blocking thread.
    pub(crate) async fn load_config(&self) -> anyhow::Result<HostConfig> {
        let sources = self.clone();
        tokio::task::spawn_blocking(move || sources.read_config()).await?
    }

    /// Reads the configuration that follows `previous`, on a blocking thread. If it is invalid,
    /// the result is `previous` without the apps and the access that it revokes.
    pub(crate) async fn reload_config(&self, previous: Arc<HostConfig>) -> ReloadedConfig {
        let sources = self.clone();
        let task_previous = previous.clone();
        let task = tokio::task::spawn_blocking(move || sources.reread_config(&task_previous));
        task.await.unwrap_or_else(|error| ReloadedConfig {
            config: HostConfig::clone(&previous),
            errors: vec![error.into()],
        })
    }

    pub(super) fn read_config(&self) -> anyhow::Result<HostConfig> {
        let draft = self.read_draft(&HostConfig::default());
        match draft.errors.into_iter().chain(draft.file_errors).next() {
            Some(error) => Err(error),
            None => Ok(draft.config),
        }
    }

    pub(super) fn reread_config(&self, previous: &HostConfig) -> ReloadedConfig {
        let draft = self.read_draft(previous);
        let mut reloaded = ReloadedConfig {
            config: draft.config,
            errors: draft.file_errors,
        };
        if let Some(error) = draft.errors.into_iter().next() {
            reloaded.config = previous.restrict_to(&reloaded.config);
            let outcome =
                "the configuration is invalid, so only its removals and revocations apply";
            reloaded.errors.push(error.context(outcome));
        }
        reloaded
    }

    /// Reads all sources, whatever errors some have. `previous` supplies the apps of a source that
    /// is unreadable.
    fn read_draft(&self, previous: &HostConfig) -> ConfigDraft {
        let mut draft = ConfigDraft::default();
        if let Some(path) = &self.config_file {
            draft.config =
                read_config_file(path, &self.data_directory, previous, &mut draft.errors);
        }
        let found_apps = self.find_apps(previous, &mut draft);
        merge_apps(found_apps, previous, &mut draft);
        if let Err(error) = self.reject_writable_code(&draft.config.apps) {
            draft.errors.push(error);
        }

        let config = &mut draft.config;
        if let Some(path) = &self.public_key_file {
            match read_trusted_keys(path) {
                Ok(keys) => config.default_trusted_keys = Some(keys),
                Err(error) => draft.errors.push(error),
            }
        }
        for app in &mut config.apps {
            app.allow.http.extend_from_slice(&self.allowed_origins);
            if matches!(app.location, AppLocation::Oci(_)) && app.trusted_keys.is_none() {
                app.trusted_keys = config.default_trusted_keys.clone();
            }
        }
        draft
    }

    /// Returns the apps at `app_paths`.
    fn find_apps(&self, previous: &HostConfig, draft: &mut ConfigDraft) -> Vec<AppConfig> {
        let mut apps = Vec::new();
        let mut is_incomplete = false;
        for path in &self.app_paths {
            match find_apps_at(path, draft.config.shared.limits, &mut draft.file_errors) {
                Ok(found_apps) => apps.extend(found_apps),
                Err(error) => {
                    draft.errors.push(error);
                    is_incomplete = true;
                }
            }
        }
        if is_incomplete {
            // A directory that cannot be listed has not removed its apps.
            for app in &previous.apps {
                if !previous.is_named_in_file(app) && !is_deleted_file(&app.location) {
                    apps.push(app.clone());
                }
            }
        }
        apps
    }

    /// Fails if an app may write to a directory from which apps are loaded. It could replace
    /// another app there, and so obtain that app's grants.
    fn reject_writable_code(&self, apps: &[AppConfig]) -> anyhow::Result<()> {
        let mut writable_directories = Vec::new();
        let mut code_paths = Vec::new();
        for app in apps {
            for grant in app.allow.dirs.iter().filter(|grant| grant.writable) {
                writable_directories.push((&app.name, &grant.host));
            }
            if let AppLocation::File(path) = &app.location {
                code_paths.push(path);
            }
        }
        if writable_directories.is_empty() {
            return Ok(());
        }

        for path in code_paths.into_iter().chain(&self.app_paths) {
            let canonical_path = canonicalize_existing_prefix(path)?;
            for (app_name, directory) in &writable_directories {
                if path.starts_with(directory) || canonical_path.starts_with(directory) {
                    bail!(
                        "apps.{app_name} may write to {}, and so could replace the code in {}; \
                         move that out of the directory",
                        directory.display(),
                        path.display()
                    );
                }
            }
        }
        Ok(())
    }
}

/// Adds `found_apps` to the apps of `draft`, and sorts all of them by name.
fn merge_apps(found_apps: Vec<AppConfig>, previous: &HostConfig, draft: &mut ConfigDraft) {
    let mut configured_locations = HashSet::new();
    let mut apps_by_name = BTreeMap::new();
    for app in draft.config.apps.drain(..) {
        configured_locations.insert(app.location.to_string());
        apps_by_name.insert(app.name.clone(), app);
    }

    for app in found_apps {
        // A file in the configuration keeps its name and grants, even if it is also in a served
        // directory.
        if configured_locations.contains(&app.location.to_string()) {
            continue;
        }
        if let Some(other) = apps_by_name.get(&app.name)
            && other.location != app.location
        {
            draft.errors.push(anyhow!(
                "{} and {} would both be the app `{}`; rename one, or name them under [apps] in \
                 {CONFIG_FILE_NAME}",
                other.location,
                app.location,
                app.name
            ));
            // The served app keeps the name, so that the collision does not remove it.
            let is_served =
                |served: &AppConfig| served.name == app.name && served.source == app.source;
            if !previous.apps.iter().any(is_served) {
                continue;
            }
        }
        apps_by_name.insert(app.name.clone(), app);
    }
    draft.config.apps = apps_by_name.into_values().collect();
}

fn is_deleted_file(location: &AppLocation) -> bool {
    match location {
        AppLocation::File(path) => matches!(path.try_exists(), Ok(false)),
        AppLocation::Oci(_) | AppLocation::Upload(_) => false,
    }
}
