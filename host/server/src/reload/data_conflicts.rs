//! Withholds an app whose name has data under another source and none under its own.
//!
//! The app may have been moved, and would then seem to have lost its data. It may also be an
//! unrelated app, which must not get that data. Only the operator can decide which it is.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, anyhow};
use tokio::sync::watch;
use wasmpane_mcp::catalog::{AppConfig, CatalogSnapshot};
use wasmpane_model::{AppName, TenantName};
use wasmpane_store::{AppDataSize, Store};

/// How often the store is read while an app is withheld.
const POLL_INTERVAL: Duration = Duration::from_millis(200);
const QUERY_TIMEOUT: Duration = Duration::from_secs(5);

/// Where the store is, as a `wasmpane data` command has to state it.
pub(crate) enum StoreLocation {
    DataDirectory(PathBuf),
    /// The URL is never printed, because it can contain a password.
    Database,
}

#[derive(Clone, PartialEq)]
struct DataConflict {
    app: AppName,
    source: Arc<str>,
    /// The sources under which `app` has data.
    other_sources: Vec<Arc<str>>,
}

/// Decides which of the default tenant's apps are withheld.
pub(crate) struct DataConflictChecker {
    store: Store,
    store_location: StoreLocation,
    /// The result of the latest check. The catalog's load lock orders the checks.
    conflicts: watch::Sender<Vec<DataConflict>>,
    /// Whether the latest check could not read the store. It guards no other memory.
    is_unverified: AtomicBool,
}

impl DataConflictChecker {
    pub(crate) fn new(store: Store, store_location: StoreLocation) -> Self {
        Self {
            store,
            store_location,
            conflicts: watch::Sender::default(),
            is_unverified: AtomicBool::new(false),
        }
    }

    /// Removes the apps that have a conflict from `configs`, and returns an error for each. A new
    /// conflict is also logged.
    ///
    /// An app that `snapshot` serves is not checked again, so the first write of another server
    /// never stops it. If the store is unreadable, the apps are served and are checked next time.
    pub(crate) async fn withhold_conflicting_apps(
        &self,
        configs: &mut Vec<AppConfig>,
        snapshot: Option<Arc<CatalogSnapshot>>,
    ) -> Vec<anyhow::Error> {
        let was_unverified = self.is_unverified.swap(false, Ordering::Relaxed);
        let verified_apps = snapshot.filter(|_| !was_unverified);
        let mut candidates = Vec::new();
        for config in configs.iter() {
            let served = verified_apps
                .as_ref()
                .and_then(|apps| apps.get_app(&config.name));
            if served.is_none_or(|app| app.id.source != config.source) {
                candidates.push((&config.name, &config.source));
            }
        }

        let previous_conflicts = self.conflicts.borrow().clone();
        let conflicts = match self.find_conflicts(&candidates).await {
            Ok(conflicts) => conflicts,
            Err(error) => {
                if !was_unverified {
                    tracing::warn!("cannot check which apps have data: {error:#}");
                }
                self.is_unverified.store(true, Ordering::Relaxed);
                let mut conflicts = previous_conflicts.clone();
                conflicts
                    .retain(|conflict| candidates.contains(&(&conflict.app, &conflict.source)));
                conflicts
            }
        };

        let withheld_names: HashSet<_> = conflicts.iter().map(|conflict| &conflict.app).collect();
        configs.retain(|config| !withheld_names.contains(&config.name));
        let mut errors = Vec::new();
        for conflict in &conflicts {
            let error = self.describe_conflict(conflict);
            if !previous_conflicts.contains(conflict) {
                tracing::error!("{error}");
            }
            errors.push(error);
        }
        self.conflicts.send_replace(conflicts);
        errors
    }

    /// Waits until the stored data of a withheld app has changed.
    pub(crate) async fn wait_for_resolution(&self) {
        let mut receiver = self.conflicts.subscribe();
        loop {
            // This fails only without a sender, which `self` owns.
            let _ = receiver.wait_for(|conflicts| !conflicts.is_empty()).await;
            tokio::time::sleep(POLL_INTERVAL).await;
            let conflicts = self.conflicts.borrow().clone();
            let candidates: Vec<_> = conflicts
                .iter()
                .map(|conflict| (&conflict.app, &conflict.source))
                .collect();
            let result = self.find_conflicts(&candidates).await;
            if result.is_ok_and(|current| current != conflicts) {
                return;
            }
        }
    }

    /// Returns the conflicts of `candidates`, each of which is an app's name and source.
    async fn find_conflicts(
        &self,
        candidates: &[(&AppName, &Arc<str>)],
    ) -> anyhow::Result<Vec<DataConflict>> {
        if candidates.is_empty() {
            return Ok(Vec::new());
        }
        let tenant = TenantName::default_tenant();
        let query = self.store.app_data().list_namespaces(&tenant);
        let namespaces = tokio::time::timeout(QUERY_TIMEOUT, query)
            .await
            .with_context(|| format!("the database did not respond within {QUERY_TIMEOUT:?}"))??;
        let mut namespaces_by_name = BTreeMap::<&AppName, Vec<&AppDataSize>>::new();
        for namespace in &namespaces {
            let same_name = namespaces_by_name.entry(&namespace.app.name).or_default();
            same_name.push(namespace);
        }

        let mut conflicts = Vec::new();
        for &(app, source) in candidates {
            let Some(same_name) = namespaces_by_name.get(app) else {
                continue;
            };
            // An empty namespace counts: the app has deleted its keys, or `data init` created it.
            let has_own_namespace = same_name.iter().any(|stored| stored.app.source == *source);
            let other_sources: Vec<_> = same_name
                .iter()
                .filter(|stored| stored.size_bytes > 0)
                .map(|stored| stored.app.source.clone())
                .collect();
            if !has_own_namespace && !other_sources.is_empty() {
                conflicts.push(DataConflict {
                    app: app.clone(),
                    source: source.clone(),
                    other_sources,
                });
            }
        }
        Ok(conflicts)
    }

    fn describe_conflict(&self, conflict: &DataConflict) -> anyhow::Error {
        let DataConflict {
            app,
            source,
            other_sources,
        } = conflict;
        let move_commands: Vec<_> = other_sources
            .iter()
            .map(|other| self.format_command(&["move", app, "--from", other, "--to", source]))
            .collect();
        anyhow!(
            "app {app} is not served: it has no data under its source {source}, but an app of this \
             name has data under {}. To adopt that data, run {}. To start empty, run {}",
            other_sources.join(" and "),
            move_commands.join(" or "),
            self.format_command(&["init", app, "--source", source]),
        )
    }

    fn format_command(&self, arguments: &[&str]) -> String {
        let store_flag = match &self.store_location {
            StoreLocation::DataDirectory(path) => {
                let path = std::path::absolute(path).unwrap_or_else(|_| path.clone());
                format!("--data-dir {}", quote_words(&[&path.to_string_lossy()]))
            }
            StoreLocation::Database => r#"--database "$WASMPANE_DATABASE""#.to_owned(),
        };
        format!("`wasmpane data {} {store_flag}`", quote_words(arguments))
    }
}

fn quote_words(words: &[&str]) -> String {
    // Quoting fails only for a NUL character, which no path or name has.
    shlex::try_join(words.iter().copied()).unwrap_or_default()
}
