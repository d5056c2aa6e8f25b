//! An immutable set of a tenant's apps.
//!
//! A call in flight keeps a reference into its snapshot, so it finishes on the app version on which
//! it started.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use wasmpane_model::AppName;

use crate::catalog::{
    endpoint::EndpointIndex, list_cache::MAX_INLINE_MANIFEST_BYTES, loaded_app::LoadedApp,
};

/// A tenant's apps at one point in time, and the index of each of its endpoints.
pub struct CatalogSnapshot {
    entries: BTreeMap<AppName, SnapshotEntry>,
    merged_endpoint: Arc<EndpointIndex>,
}

struct SnapshotEntry {
    app: Arc<LoadedApp>,
    /// The index of the app's own endpoint. Most are never used, so that of a small app is built on
    /// first use.
    endpoint: OnceLock<Arc<EndpointIndex>>,
}

impl CatalogSnapshot {
    /// Builds the snapshot of `apps`. This blocks while it resolves name collisions among them.
    /// An app that is also in `previous` keeps its own endpoint, with the caches.
    pub(super) fn new(apps: Vec<Arc<LoadedApp>>, previous: Option<&Self>) -> Self {
        let mut entries = BTreeMap::new();
        for app in apps {
            let previous_entry = previous.and_then(|previous| previous.entries.get(&app.id.name));
            let endpoint = match previous_entry {
                Some(entry) if Arc::ptr_eq(&entry.app, &app) => entry.endpoint.clone(),
                _ if app.manifest_bytes() > MAX_INLINE_MANIFEST_BYTES => {
                    OnceLock::from(Arc::new(EndpointIndex::from_single_app(app.clone())))
                }
                _ => OnceLock::new(),
            };
            entries.insert(app.id.name.clone(), SnapshotEntry { app, endpoint });
        }
        let sorted_apps = entries.values().map(|entry| entry.app.clone()).collect();
        Self {
            entries,
            merged_endpoint: Arc::new(EndpointIndex::from_apps(sorted_apps)),
        }
    }

    /// Returns the apps, sorted by name.
    pub fn apps(&self) -> impl ExactSizeIterator<Item = &Arc<LoadedApp>> {
        self.entries.values().map(|entry| &entry.app)
    }

    /// Returns the app named `name`.
    pub fn get_app(&self, name: &str) -> Option<&Arc<LoadedApp>> {
        self.entries.get(name).map(|entry| &entry.app)
    }

    /// Returns the index of the endpoint that serves all apps.
    #[inline]
    pub fn merged_endpoint(&self) -> &Arc<EndpointIndex> {
        &self.merged_endpoint
    }

    /// Returns the index of the endpoint of the app named `app_name`, or of the merged endpoint if
    /// `app_name` is `None`. Returns `None` if there is no such app.
    pub fn get_endpoint(&self, app_name: Option<&str>) -> Option<&Arc<EndpointIndex>> {
        let Some(app_name) = app_name else {
            return Some(&self.merged_endpoint);
        };
        let entry = self.entries.get(app_name)?;
        let build_index = || Arc::new(EndpointIndex::from_single_app(entry.app.clone()));
        Some(entry.endpoint.get_or_init(build_index))
    }

    /// Returns whether the snapshot has this exact version of `app`, by pointer identity.
    pub(super) fn contains_version(&self, app: &Arc<LoadedApp>) -> bool {
        self.get_app(&app.id.name)
            .is_some_and(|served| Arc::ptr_eq(served, app))
    }
}
