//! Keeps the default tenant's catalog equal to its configuration and files.
//!
//! A change applies in two steps. Reading it and applying its removals and revocations runs no
//! guest code. Loading the new versions follows, and takes as long as the slowest app.

mod data_conflicts;
mod file_watcher;

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::{Mutex, Notify};
use wasmpane_mcp::catalog::{AppConfig, Catalog};

pub(crate) use self::data_conflicts::{DataConflictChecker, StoreLocation};
use self::file_watcher::AppFileWatcher;
use crate::config::{ConfigSources, HostConfig};

/// Loads and reloads the default tenant's apps.
pub(crate) struct AppReloader {
    catalog: Arc<Catalog>,
    sources: ConfigSources,
    initial_config: Arc<HostConfig>,
    /// Locked from reading the files until the catalog has the result, so that an older
    /// configuration never replaces a newer one. It is not locked while apps load.
    current_config: Mutex<Arc<HostConfig>>,
    conflict_checker: DataConflictChecker,
}

/// The errors of one load.
struct LoadErrors {
    /// Those of the apps that failed to load. Each says whether the app is still served.
    failures: Vec<anyhow::Error>,
    /// Those of the withheld apps, which have already been logged.
    data_conflicts: Vec<anyhow::Error>,
}

/// Asks the load loop for a load. Requests that arrive during a load are coalesced into one.
#[derive(Default)]
struct LoadRequest {
    signal: Notify,
    /// Whether a file event caused any of the requests. It only decides what is logged.
    has_file_event: AtomicBool,
}

impl AppReloader {
    pub(crate) fn new(
        catalog: Arc<Catalog>,
        sources: ConfigSources,
        initial_config: Arc<HostConfig>,
        conflict_checker: DataConflictChecker,
    ) -> Self {
        Self {
            catalog,
            sources,
            current_config: Mutex::new(initial_config.clone()),
            initial_config,
            conflict_checker,
        }
    }

    /// Removes the apps that must not be served until the operator decides about their data from
    /// `apps`, and logs why.
    pub(crate) async fn withhold_conflicting_apps(&self, apps: &mut Vec<AppConfig>) {
        let checker = &self.conflict_checker;
        checker.withhold_conflicting_apps(apps, None).await;
    }

    /// Serves what the configuration and the files have now, and returns the errors.
    pub(crate) async fn reload_apps(&self) -> Vec<anyhow::Error> {
        let mut errors = self.apply_config().await;
        let load_errors = self.load_apps().await;
        errors.extend(load_errors.failures);
        errors.extend(load_errors.data_conflicts);
        errors
    }

    /// Reloads the apps whenever the configuration or an app's file changes, and logs the errors.
    pub(crate) async fn reload_on_change(&self) -> Infallible {
        let request = LoadRequest::default();
        tokio::select! {
            never = self.run_config_loop(&request) => never,
            never = self.run_load_loop(&request) => never,
        }
    }

    async fn run_config_loop(&self, load_request: &LoadRequest) -> Infallible {
        let mut watcher = AppFileWatcher::new(&self.sources);
        let mut warning_log = WarningLog::default();
        let mut config = self.initial_config.clone();
        loop {
            // A file may have changed before its directory was watched.
            if watcher.update_directories(&self.sources, &config) && self.is_stale(&config).await {
                watcher.signal_change();
            }
            let saw_file_event = watcher.wait_for_change().await;

            let mut errors = self.apply_config().await;
            config = self.current_config.lock().await.clone();
            if config.server != self.initial_config.server {
                errors.push(anyhow::anyhow!(
                    "[auth], [tenants], [server] and limits.request take effect at the next start"
                ));
            }
            warning_log.log_errors(&errors, saw_file_event);
            let has_file_event = &load_request.has_file_event;
            has_file_event.fetch_or(saw_file_event, Ordering::Relaxed);
            load_request.signal.notify_one();
        }
    }

    async fn run_load_loop(&self, request: &LoadRequest) -> Infallible {
        let mut warning_log = WarningLog::default();
        loop {
            tokio::select! {
                () = request.signal.notified() => {}
                () = self.conflict_checker.wait_for_resolution() => {
                    self.ensure_catalog_config().await;
                }
            }
            let saw_file_event = request.has_file_event.swap(false, Ordering::Relaxed);
            warning_log.log_errors(&self.load_apps().await.failures, saw_file_event);
        }
    }

    /// Reads the configuration, applies its removals and revocations, and returns its errors.
    async fn apply_config(&self) -> Vec<anyhow::Error> {
        let mut current = self.current_config.lock().await;
        let reloaded = self.sources.reload_config(current.clone()).await;
        let config = reloaded.config;
        self.catalog
            .set_config(config.apps.clone(), config.shared.clone())
            .await;
        // An unchanged configuration stays shared with `initial_config`, and needs no memory.
        if config != **current {
            *current = Arc::new(config);
        }
        reloaded.errors
    }

    /// Gives the catalog the current configuration, which it lacks until the first reload.
    async fn ensure_catalog_config(&self) {
        let config = self.current_config.lock().await;
        self.catalog
            .set_config(config.apps.clone(), config.shared.clone())
            .await;
    }

    async fn load_apps(&self) -> LoadErrors {
        let mut load = self.catalog.begin_load().await;
        let data_conflicts = self
            .conflict_checker
            .withhold_conflicting_apps(&mut load.configs, self.catalog.current_snapshot())
            .await;
        let errors = load.load_and_publish().await;

        let snapshot = self.catalog.wait_for_snapshot().await;
        let mut failures = Vec::new();
        for (app, error) in errors {
            let outcome = match snapshot.get_app(&app) {
                Some(_) => "keeps its old version",
                None => "is not served",
            };
            failures.push(anyhow::anyhow!("app {app} {outcome}: {error:#}"));
        }
        LoadErrors {
            failures,
            data_conflicts,
        }
    }

    /// Returns whether the configuration file or an app's file differs from `config`.
    async fn is_stale(&self, config: &Arc<HostConfig>) -> bool {
        let Some(snapshot) = self.catalog.current_snapshot() else {
            return false;
        };
        let has_changed_app = config.apps.iter().any(|app_config| {
            snapshot
                .get_app(&app_config.name)
                .is_some_and(|app| !app.is_up_to_date(app_config, &config.shared))
        });
        if has_changed_app || self.sources.config_file.is_none() {
            return has_changed_app;
        }
        self.sources.reload_config(config.clone()).await.config != **config
    }
}

/// Logs errors as warnings. A periodic rescan does not repeat a warning.
#[derive(Default)]
struct WarningLog {
    previous_warnings: BTreeSet<String>,
}

impl WarningLog {
    fn log_errors(&mut self, errors: &[anyhow::Error], saw_file_event: bool) {
        let warnings: BTreeSet<_> = errors.iter().map(|error| format!("{error:#}")).collect();
        for warning in &warnings {
            if saw_file_event || !self.previous_warnings.contains(warning) {
                tracing::warn!("{warning}");
            }
        }
        self.previous_warnings = warnings;
    }
}
