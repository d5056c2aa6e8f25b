//! Stores the serialized lists of one endpoint. The `encode` module produces them.

use std::{
    ops::Range,
    sync::{Arc, OnceLock},
};

use bytes::Bytes;
use tokio::sync::Mutex;
use wasmpane_model::{LedgerReservation, ResourceOwner};

use crate::{
    catalog::{
        blocking::run_on_blocking_pool,
        loaded_app::LoadedApp,
        published_app::{ItemIndex, PublishedApp},
    },
    version::FeatureLevel,
};

/// Up to this estimated size, indexing or listing manifests takes too little time to be worth a
/// thread switch.
pub(super) const MAX_INLINE_MANIFEST_BYTES: usize = 256 << 10;

/// One of the four MCP list methods.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ListKind {
    /// `tools/list`.
    Tools,
    /// `resources/list`.
    Resources,
    /// `resources/templates/list`.
    Templates,
    /// `prompts/list`.
    Prompts,
}

impl ListKind {
    const COUNT: usize = Self::Prompts as usize + 1;
}

/// A complete list as JSON text.
pub(crate) struct SerializedList {
    /// The entries, each followed by a comma.
    pub json: Bytes,
    pub entries: Vec<ListEntry>,
    /// Whether any entry requires a scope, which makes the visible entries depend on the caller.
    pub has_scoped_entries: bool,
    /// The hash of all entries, computed on first use. It is unused if `has_scoped_entries` is set.
    pub fingerprint: OnceLock<u64>,
}

/// One entry of a [`SerializedList`].
pub(crate) struct ListEntry {
    pub item_index: ItemIndex,
    /// The entry's bytes in the list's JSON text, without the comma.
    pub byte_range: Range<usize>,
}

/// The lists of one endpoint, by kind and feature level.
pub(crate) struct ListCache {
    /// An endpoint is immutable, so each slot is written once and never invalidated. The lists are
    /// boxed because most slots stay empty.
    slots: [[OnceLock<Box<CachedList>>; FeatureLevel::COUNT]; ListKind::COUNT],
    /// The app that is billed for the CPU time of the lists, most of which it causes.
    /// `None` if the endpoint has no app.
    largest_app: Option<Arc<LoadedApp>>,
    /// The estimated memory of the apps' manifests, which is more than any of the lists needs.
    manifest_bytes: usize,
    /// Held while a blocking thread works on the lists. One endpoint thus occupies one thread, and
    /// builds one uncached list at a time.
    work_lock: Arc<Mutex<()>>,
}

struct CachedList {
    list: Arc<SerializedList>,
    _reservation: LedgerReservation,
}

impl ListCache {
    pub(super) fn new(apps: &[PublishedApp]) -> Self {
        let apps = apps.iter().map(|published| &published.app);
        Self {
            slots: Default::default(),
            largest_app: apps.clone().max_by_key(|app| app.manifest_bytes()).cloned(),
            manifest_bytes: apps.map(|app| app.manifest_bytes()).sum(),
            work_lock: Arc::default(),
        }
    }

    /// Returns the list for `kind` and `feature_level`, calling `serialize` if it is not cached.
    /// The list is cached only if it gets a share of `server.memory`.
    pub(crate) fn get_or_serialize(
        &self,
        kind: ListKind,
        feature_level: FeatureLevel,
        serialize: impl FnOnce() -> SerializedList,
    ) -> Arc<SerializedList> {
        let slot = &self.slots[kind as usize][feature_level as usize];
        if let Some(cached) = slot.get() {
            return cached.list.clone();
        }
        let Some(app) = &self.largest_app else {
            return Arc::new(serialize());
        };
        let owner = ResourceOwner::for_tenant(&app.id.tenant);
        let estimate = app.reserve_memory(owner, self.manifest_bytes);
        let list = Arc::new(serialize());
        drop(estimate);
        let size_bytes = list.json.len() + list.entries.capacity() * size_of::<ListEntry>();
        if let Ok(reservation) = app.reserve_memory(owner, size_bytes) {
            // If a concurrent request has filled the slot, this copy is not kept.
            let _ = slot.set(Box::new(CachedList {
                list: list.clone(),
                _reservation: reservation,
            }));
        }
        list
    }

    /// Returns whether a page of the list takes too long to build on a serving thread.
    pub(crate) fn needs_blocking_thread(
        &self,
        kind: ListKind,
        feature_level: FeatureLevel,
        page_size: usize,
    ) -> bool {
        match self.slots[kind as usize][feature_level as usize]
            .get()
            .map(Box::as_ref)
        {
            // The only page of such a list is a slice of its text.
            Some(CachedList { list, .. })
                if !list.has_scoped_entries && list.entries.len() <= page_size =>
            {
                false
            }
            _ => self.is_large(),
        }
    }

    /// Returns whether reading a whole list takes too long for a serving thread.
    pub(crate) fn is_large(&self) -> bool {
        self.manifest_bytes > MAX_INLINE_MANIFEST_BYTES
    }

    /// Runs `work`, which reads the lists, on a blocking thread, and bills its CPU time.
    pub(crate) async fn run_blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        let Some(app) = self.largest_app.clone() else {
            return work();
        };
        let work_guard = self.work_lock.clone().lock_owned().await;
        run_on_blocking_pool(move || {
            // The thread owns the guard, because cancelling the request does not stop the thread.
            let _work_guard = work_guard;
            app.bill_cpu_time(work)
        })
        .await
    }
}
