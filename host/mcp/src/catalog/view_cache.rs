//! Stores the serialized fixed views of one endpoint while they are being read. The `encode` module
//! produces them.
//!
//! A *fixed* view has its HTML in the manifest, so every read of it returns the same contents.

use std::{
    collections::HashMap,
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use tokio_util::task::AbortOnDropHandle;
use wasmpane_model::{Digest, LedgerReservation};

use crate::catalog::published_app::ItemIndex;

/// Identifies one serialization of a view.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct ViewCacheKey {
    pub item_index: ItemIndex,
    /// Identifies the items that the relay page omits because the caller lacks their scopes.
    pub omitted_items_digest: Option<Digest>,
}

/// The serialized fixed views of one endpoint.
#[derive(Default)]
pub(crate) struct FixedViewCache {
    /// Never locked across an `await`: a reader clones its slot and then releases the lock.
    slots: Mutex<HashMap<ViewCacheKey, Arc<ViewCacheSlot>>>,
}

#[derive(Default)]
struct ViewCacheSlot {
    /// Concurrent first reads wait for one serialization. After a failure, the next read retries.
    view: OnceCell<CachedView>,
    /// Set by each read and cleared by each eviction check. A missed update can only cause an early
    /// or late eviction, so relaxed ordering is sufficient.
    was_read: AtomicBool,
}

struct CachedView {
    json: Bytes,
    _reservation: Option<LedgerReservation>,
    _eviction_task: AbortOnDropHandle<()>,
}

impl FixedViewCache {
    /// Returns the JSON text of the view for `key`, calling `serialize` if it is not cached.
    ///
    /// The view is evicted between `idle_timeout / 2` and `idle_timeout` after its last read.
    /// `reserve_memory` gets its size in bytes. If that returns `None`, it is evicted immediately.
    pub(crate) async fn get_or_serialize<F: Future<Output = anyhow::Result<Bytes>>>(
        self: &Arc<Self>,
        key: ViewCacheKey,
        idle_timeout: Duration,
        serialize: impl FnOnce() -> F,
        reserve_memory: impl FnOnce(usize) -> Option<LedgerReservation>,
    ) -> anyhow::Result<Bytes> {
        let slot = self.slots.lock().entry(key).or_default().clone();
        slot.was_read.store(true, Ordering::Relaxed);
        let initialize = || async {
            let json = serialize().await?;
            let reservation = reserve_memory(json.len());
            anyhow::Ok(self.admit_view(key, json, reservation, idle_timeout))
        };
        let view = slot.view.get_or_try_init(initialize).await?;
        Ok(view.json.clone())
    }

    /// Starts the task that evicts the view for `key`.
    fn admit_view(
        self: &Arc<Self>,
        key: ViewCacheKey,
        json: Bytes,
        reservation: Option<LedgerReservation>,
        idle_timeout: Duration,
    ) -> CachedView {
        let idle_timeout = reservation.is_some().then_some(idle_timeout);
        let eviction = evict_when_idle(Arc::downgrade(self), key, idle_timeout);
        CachedView {
            json,
            _reservation: reservation,
            _eviction_task: AbortOnDropHandle::new(tokio::spawn(eviction)),
        }
    }
}

/// Evicts the view for `key` once it has not been read for half of `idle_timeout`, or immediately
/// if `idle_timeout` is `None`.
async fn evict_when_idle(
    cache: Weak<FixedViewCache>,
    key: ViewCacheKey,
    idle_timeout: Option<Duration>,
) {
    loop {
        tokio::time::sleep(idle_timeout.unwrap_or_default() / 2).await;
        let Some(cache) = cache.upgrade() else {
            return;
        };
        let mut slots = cache.slots.lock();
        let was_read = match slots.get(&key) {
            Some(slot) => slot.was_read.swap(false, Ordering::Relaxed),
            None => false,
        };
        if idle_timeout.is_none() || !was_read {
            slots.remove(&key);
            return;
        }
    }
}

#[cfg(test)]
mod tests {
    use wasmpane_model::{Ledger, ResourceOwner};

    use super::*;

    const IDLE_TIMEOUT: Duration = Duration::from_secs(3600);

    async fn read_view(
        cache: &Arc<FixedViewCache>,
        ledger: &Arc<Ledger>,
        item: usize,
        json: &'static str,
    ) -> Bytes {
        let key = ViewCacheKey {
            item_index: ItemIndex { app: 0, item },
            omitted_items_digest: None,
        };
        let serialize = || async { Ok(Bytes::from(json)) };
        let reserve = |size_bytes| ledger.try_reserve(ResourceOwner::SERVER, size_bytes);
        let result = cache.get_or_serialize(key, IDLE_TIMEOUT, serialize, reserve);
        result.await.unwrap()
    }

    #[tokio::test]
    async fn a_view_is_charged_until_its_cache_is_dropped() {
        let ledger = Ledger::new(8);
        let cache = Arc::default();
        assert_eq!(read_view(&cache, &ledger, 0, "first").await, "first");
        assert_eq!(read_view(&cache, &ledger, 0, "second").await, "first");
        assert_eq!(ledger.get_usage(&ResourceOwner::SERVER), 5);
        drop(cache);
        assert_eq!(ledger.get_usage(&ResourceOwner::SERVER), 0);
    }

    #[tokio::test]
    async fn a_view_that_gets_no_share_is_returned_and_then_evicted() {
        let ledger = Ledger::new(8);
        let cache = Arc::default();
        read_view(&cache, &ledger, 0, "first").await;
        assert_eq!(read_view(&cache, &ledger, 1, "second").await, "second");
        let wait_for_eviction = async {
            while cache.slots.lock().len() > 1 {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
        };
        let result = tokio::time::timeout(Duration::from_secs(10), wait_for_eviction).await;
        result.expect("the second view is evicted");
        assert_eq!(read_view(&cache, &ledger, 1, "third").await, "third");
    }
}
