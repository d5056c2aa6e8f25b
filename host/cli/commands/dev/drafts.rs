//! Tracks HTML files that have been saved but are not yet in a served app.
//!
//! Building and compiling an app can take many seconds. The preview shows a changed view at once,
//! by substituting the saved HTML for the built HTML.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use tokio::sync::watch;
use walkdir::WalkDir;
use wasmpane_preview::ViewDraft;
use wasmpane_toolchain::{AppProject, inline_view_helper};

/// Each HTML file of the projects, as it would be served.
pub(super) type HtmlFiles = BTreeMap<PathBuf, String>;

pub(super) fn is_html_file(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension == "html")
}

pub(super) struct DraftTracker {
    projects: Vec<AppProject>,
    /// The lock is held while drafts are published, so an older state never replaces a newer one.
    built_files: Mutex<HtmlFiles>,
    drafts: watch::Sender<Vec<ViewDraft>>,
}

impl DraftTracker {
    pub(super) fn new(projects: Vec<AppProject>, drafts: watch::Sender<Vec<ViewDraft>>) -> Self {
        Self {
            projects,
            built_files: Mutex::default(),
            drafts,
        }
    }

    /// Reads the HTML files that are on disk now.
    pub(super) fn read_saved_files(&self) -> HtmlFiles {
        let mut files = HtmlFiles::new();
        for project in &self.projects {
            let entries = WalkDir::new(project.directory())
                .min_depth(1)
                .into_iter()
                .filter_entry(|entry| project.is_source_path(entry.path()));
            for entry in entries.flatten() {
                if is_html_file(entry.path())
                    && let Ok(html) = fs::read_to_string(entry.path())
                {
                    files.insert(entry.path().into(), inline_view_helper(&html));
                }
            }
        }
        files
    }

    /// Records that the served apps were built from `files`.
    pub(super) fn set_built_files(&self, files: HtmlFiles) {
        *self.built_files.lock() = files;
        self.publish_drafts();
    }

    /// Tells the preview which saved files differ from the built ones.
    pub(super) fn publish_drafts(&self) {
        let built_files = self.built_files.lock();
        let mut drafts = Vec::new();
        for (path, saved) in self.read_saved_files() {
            if let Some(built) = built_files.get(&path)
                && *built != saved
            {
                let built = built.clone();
                drafts.push(ViewDraft { built, saved });
            }
        }
        if *self.drafts.borrow() != drafts {
            self.drafts.send_replace(drafts);
        }
    }
}
