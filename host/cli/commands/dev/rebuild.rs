//! Rebuilds projects when their sources are saved, reloads the apps, and reports the status.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Context;
use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::{Notify, watch};
use wasmpane_mcp::catalog::CatalogEvent;
use wasmpane_preview::{BuildStatus, PreviewServer};
use wasmpane_server::{CONFIG_FILE_NAME, Host};
use wasmpane_toolchain::AppProject;

use super::drafts::{DraftTracker, is_html_file};

/// An editor saves in several steps, and a formatter may run after it.
const DEBOUNCE_INTERVAL: Duration = Duration::from_millis(50);

pub(super) struct ProjectRebuilder {
    projects: Vec<WatchedProject>,
    /// Stores one permit, so a save during a build causes another build.
    save_signal: Arc<Notify>,
    drafts: Arc<DraftTracker>,
    host: Host,
    build_status: watch::Sender<BuildStatus>,
}

impl ProjectRebuilder {
    /// Starts to watch `projects`. Each counts as changed until its first build.
    pub(super) fn new(projects: &[AppProject], preview: &PreviewServer) -> anyhow::Result<Self> {
        let save_signal = Arc::new(Notify::new());
        let drafts = DraftTracker::new(projects.to_vec(), preview.view_drafts.clone());
        let drafts = Arc::new(drafts);
        let projects = projects
            .iter()
            .map(|project| WatchedProject::new(project, save_signal.clone(), drafts.clone()))
            .collect::<anyhow::Result<_>>()?;
        Ok(Self {
            projects,
            save_signal,
            drafts,
            host: preview.host.clone(),
            build_status: preview.build_status.clone(),
        })
    }

    pub(super) async fn rebuild_on_change(mut self) -> Infallible {
        loop {
            tokio::select! {
                () = self.save_signal.notified() => {}
                () = self.wait_for_recovery() => {}
            }
            tokio::time::sleep(DEBOUNCE_INTERVAL).await;
            self.build_and_reload().await;
        }
    }

    /// Waits until the host serves other apps than it did when the status became a failure, as it
    /// does once the operator has settled an app's data.
    async fn wait_for_recovery(&self) {
        if !matches!(*self.build_status.borrow(), BuildStatus::Failed { .. }) {
            return std::future::pending().await;
        }
        let mut events = self.host.catalog().subscribe_to_events();
        while let Ok(CatalogEvent::ResourceUpdated { .. }) = events.recv().await {}
    }

    /// Builds the projects that have changed, reloads the apps, and publishes the status.
    pub(super) async fn build_and_reload(&mut self) {
        let html_files = self.drafts.read_saved_files();
        for project in &mut self.projects {
            if project.has_changed.swap(false, Ordering::Relaxed) {
                self.build_status.send_replace(BuildStatus::Building);
                project.run_build().await;
            }
        }
        self.warn_about_new_config_file();

        let load_errors = self.host.reload_apps().await;
        let mut errors: Vec<String> = self
            .projects
            .iter()
            .filter_map(|project| project.build_error.clone())
            .collect();
        // After a build error, the load error would only say that the output file is missing.
        if errors.is_empty() {
            errors.extend(load_errors.iter().map(|error| format!("{error:#}")));
        }

        if errors.is_empty() {
            self.drafts.set_built_files(html_files);
            self.build_status.send_replace(BuildStatus::Ready);
        } else {
            let output = errors.join("\n\n");
            self.build_status
                .send_replace(BuildStatus::Failed { output });
        }
    }

    fn warn_about_new_config_file(&self) {
        if let [watched] = self.projects.as_slice()
            && self.host.config_sources().config_file.is_none()
            && watched.project.directory().join(CONFIG_FILE_NAME).exists()
        {
            tracing::warn!("{CONFIG_FILE_NAME} is new; start `wasmpane dev` again to use it");
        }
    }
}

struct WatchedProject {
    project: AppProject,
    /// Set by the watcher's thread, and cleared just before a build.
    has_changed: Arc<AtomicBool>,
    build_error: Option<String>,
    _watcher: RecommendedWatcher,
}

impl WatchedProject {
    fn new(
        project: &AppProject,
        save_signal: Arc<Notify>,
        drafts: Arc<DraftTracker>,
    ) -> anyhow::Result<Self> {
        let has_changed = Arc::new(AtomicBool::new(true));
        let mut watcher = notify::recommended_watcher({
            let project = project.clone();
            let has_changed = has_changed.clone();
            move |event: notify::Result<Event>| {
                let mut paths = match event {
                    Ok(event) if !event.kind.is_access() => event.paths,
                    _ => return,
                };
                paths.retain(|path| project.is_source_path(path));
                if !paths.is_empty() {
                    has_changed.store(true, Ordering::Relaxed);
                    save_signal.notify_one();
                }
                if paths.iter().any(|path| is_html_file(path)) {
                    drafts.publish_drafts();
                }
            }
        })?;
        let directory = project.directory();
        watcher
            .watch(directory, RecursiveMode::Recursive)
            .with_context(|| format!("cannot watch {} for changes", directory.display()))?;
        Ok(Self {
            project: project.clone(),
            has_changed,
            build_error: None,
            _watcher: watcher,
        })
    }

    async fn run_build(&mut self) {
        tracing::info!("building {}", self.project.directory().display());
        let start_time = Instant::now();
        let project = self.project.clone();
        let result = tokio::task::spawn_blocking(move || project.build_output_file())
            .await
            .unwrap_or_else(|panic| Err(panic.into()));
        match result {
            Ok(output_path) => {
                let duration = start_time.elapsed();
                tracing::info!("built {} in {duration:.2?}", output_path.display());
                self.build_error = None;
            }
            Err(error) => {
                // This bypasses the log, because the page shows build errors in their own panel.
                eprintln!("error: {error:#}");
                self.build_error = Some(format!("{error:#}"));
            }
        }
    }
}
