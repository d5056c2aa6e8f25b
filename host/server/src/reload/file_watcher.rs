//! Detects changes to the configuration file and to `.wasm` files.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::Notify;
use tokio::time::timeout;
use wasmpane_mcp::catalog::AppLocation;

use crate::config::{ConfigSources, HostConfig};

/// Copying a file causes many events. A reload waits until there has been none for this long.
const DEBOUNCE_INTERVAL: Duration = Duration::from_millis(40);
/// The most events that can delay one reload.
const MAX_DEBOUNCED_EVENTS: usize = 50;
/// Finds the changes that cause no event: behind symbolic links, on network file systems, or in a
/// directory that was replaced.
const RESCAN_INTERVAL: Duration = Duration::from_secs(5);

/// Watches directories and not files, because a file is often replaced by a rename.
pub(super) struct AppFileWatcher {
    /// `None` if the operating system provides no watcher, which leaves only the rescans.
    watcher: Option<RecommendedWatcher>,
    watched_directories: BTreeSet<PathBuf>,
    /// Stores one permit, so an event that arrives during a reload causes another.
    change_signal: Arc<Notify>,
}

impl AppFileWatcher {
    pub(super) fn new(sources: &ConfigSources) -> Self {
        let config_file = sources.config_file.as_deref();
        let config_name: Option<OsString> = config_file.and_then(Path::file_name).map(Into::into);
        let change_signal = Arc::new(Notify::new());
        let signal = change_signal.clone();
        let watcher = notify::recommended_watcher(move |event: notify::Result<Event>| {
            if event.is_ok_and(|event| is_relevant_event(&event, config_name.as_deref())) {
                signal.notify_one();
            }
        });
        if let Err(error) = &watcher {
            tracing::warn!("changes are detected only every few seconds: {error}");
        }
        Self {
            watcher: watcher.ok(),
            watched_directories: BTreeSet::new(),
            change_signal,
        }
    }

    /// Watches exactly the directories that `config` uses. Returns whether any of them is new.
    pub(super) fn update_directories(
        &mut self,
        sources: &ConfigSources,
        config: &HostConfig,
    ) -> bool {
        let Some(watcher) = &mut self.watcher else {
            return false;
        };
        let directories = list_directories(sources, config);
        // The rescan covers a directory that cannot be watched, so errors are ignored.
        for directory in self.watched_directories.difference(&directories) {
            let _ = watcher.unwatch(directory);
        }
        for directory in directories.difference(&self.watched_directories) {
            let _ = watcher.watch(directory, RecursiveMode::NonRecursive);
        }
        let has_new_directory = !directories.is_subset(&self.watched_directories);
        self.watched_directories = directories;
        has_new_directory
    }

    pub(super) fn signal_change(&self) {
        self.change_signal.notify_one();
    }

    /// Waits for a burst of events to end, or for the next rescan. Returns whether there was an
    /// event.
    pub(super) async fn wait_for_change(&self) -> bool {
        let mut saw_event = self.wait_for_event(RESCAN_INTERVAL).await;
        for _ in 0..MAX_DEBOUNCED_EVENTS {
            if !self.wait_for_event(DEBOUNCE_INTERVAL).await {
                break;
            }
            saw_event = true;
        }
        saw_event
    }

    async fn wait_for_event(&self, time_limit: Duration) -> bool {
        let event = self.change_signal.notified();
        timeout(time_limit, event).await.is_ok()
    }
}

fn is_relevant_event(event: &Event, config_name: Option<&OsStr>) -> bool {
    let is_relevant_path = |path: &PathBuf| {
        path.file_name() == config_name || path.extension() == Some(OsStr::new("wasm"))
    };
    !event.kind.is_access() && event.paths.iter().any(is_relevant_path)
}

fn list_directories(sources: &ConfigSources, config: &HostConfig) -> BTreeSet<PathBuf> {
    let config_file = sources
        .config_file
        .as_deref()
        .and_then(|file| std::path::absolute(file).ok());
    let mut directories = BTreeSet::new();
    directories.extend(config_file.as_deref().and_then(Path::parent));
    for app in &config.apps {
        if let AppLocation::File(path) = &app.location {
            directories.extend(path.parent());
        }
    }
    for path in sources.app_paths.iter().filter(|path| path.is_dir()) {
        directories.insert(path);
    }
    directories
        .into_iter()
        .filter_map(|directory| directory.canonicalize().ok())
        .collect()
}
