//! Keeps an app's code and warm instances between calls, and releases them when they have been idle
//! for too long or their memory is needed. Only the memory budget bounds the number of instances.
//!
//! [`PoolRegistry`] locks its list before it locks a pool, and a pool never locks the registry.
//! Dropping an instance or code is slow, so what is evicted is dropped after unlocking.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use lru::LruCache;
use parking_lot::Mutex;
use wasmpane_model::{Caller, Ledger, ResourceOwner};

use crate::compile::LinkedComponent;
use crate::instance::AppInstance;
use crate::limits::InstanceEvictor;

/// Activating a pool and evicting an instance take time linear in the number of active pools.
const MAX_ACTIVE_POOLS: usize = 2048;

/// The code and the warm instances of one version of an app. A pool is *active* while it holds the
/// code. An inactive pool holds nothing. Only tests use other types for the code and the instances.
pub(crate) struct InstancePool<C = LinkedComponent, I = AppInstance> {
    tenant: ResourceOwner,
    idle_timeout: Duration,
    contents: Mutex<Option<PoolContents<C, I>>>,
}

struct PoolContents<C, I> {
    component: Arc<C>,
    last_used: Instant,
    /// The instances that may serve each caller, oldest first. An empty list stays until the next
    /// eviction or expiry, so that returning an instance to it allocates nothing.
    instances: LruCache<Caller, VecDeque<WarmInstance<I>>>,
}

struct WarmInstance<I> {
    last_used: Instant,
    instance: I,
}

/// Where a call gets its instance.
pub(crate) enum InstanceSource<C = LinkedComponent, I = AppInstance> {
    Warm(I),
    /// The call must instantiate this component.
    Fresh(Arc<C>),
}

impl<C, I> PoolContents<C, I> {
    /// Returns the instances of the least recently served caller that has any.
    fn get_oldest_list(&mut self) -> Option<&mut VecDeque<WarmInstance<I>>> {
        while self.instances.peek_lru()?.1.is_empty() {
            self.instances.pop_lru();
        }
        Some(self.instances.iter_mut().next_back()?.1)
    }
}

impl<C, I> InstancePool<C, I> {
    /// `idle_timeout` is the app's `limits.idle`.
    pub(crate) fn new(tenant: ResourceOwner, idle_timeout: Duration) -> Self {
        Self {
            tenant,
            idle_timeout,
            contents: Mutex::new(None),
        }
    }

    /// Removes and returns the instance that `caller` used last, or else returns the code. Returns
    /// `None` if the pool is inactive.
    pub(crate) fn take_instance(
        &self,
        caller: &Caller,
        now: Instant,
    ) -> Option<InstanceSource<C, I>> {
        let mut contents = self.contents.lock();
        let contents = contents.as_mut()?;
        contents.last_used = now;
        let instances = contents.instances.peek_mut(caller);
        match instances.and_then(VecDeque::pop_back) {
            Some(warm) => Some(InstanceSource::Warm(warm.instance)),
            None => Some(InstanceSource::Fresh(contents.component.clone())),
        }
    }

    /// Keeps `instance` for later calls of `caller` only. An inactive pool drops it.
    pub(crate) fn return_instance(&self, caller: Caller, instance: I) {
        let mut contents = self.contents.lock();
        let Some(contents) = contents.as_mut() else {
            return;
        };
        let instances = contents.instances.get_or_insert_mut(caller, VecDeque::new);
        instances.push_back(WarmInstance {
            last_used: contents.last_used,
            instance,
        });
    }

    fn is_active(&self) -> bool {
        self.contents.lock().is_some()
    }

    fn get_last_use(&self) -> Option<Instant> {
        Some(self.contents.lock().as_ref()?.last_used)
    }

    fn get_oldest_instance_use(&self) -> Option<Instant> {
        let mut contents = self.contents.lock();
        Some(contents.as_mut()?.get_oldest_list()?.front()?.last_used)
    }

    fn take_oldest_instance(&self) -> Option<WarmInstance<I>> {
        self.contents
            .lock()
            .as_mut()?
            .get_oldest_list()?
            .pop_front()
    }

    /// Makes the pool inactive.
    fn take_contents(&self) -> Option<PoolContents<C, I>> {
        self.contents.lock().take()
    }

    fn release_expired(&self, now: Instant) {
        let is_expired = |last_used: Instant| now - last_used >= self.idle_timeout;
        // Declared before the guard, so that they are dropped after the guard.
        let _expired_contents;
        let mut expired_instances = Vec::new();
        let mut guard = self.contents.lock();
        let Some(contents) = guard.as_mut() else {
            return;
        };
        if is_expired(contents.last_used) {
            _expired_contents = guard.take();
            return;
        }
        contents.instances.retain(|_, instances| {
            let expired_count = instances.partition_point(|warm| is_expired(warm.last_used));
            expired_instances.extend(instances.drain(..expired_count));
            !instances.is_empty()
        });
    }
}

/// The active pools of all apps. An idle app is not among them, so it costs no CPU time.
pub(crate) struct PoolRegistry<C = LinkedComponent, I = AppInstance> {
    /// Weak, so that dropping an app drops its instances. Entries of dropped and inactive pools are
    /// removed at the next activation.
    pools: Mutex<Vec<Weak<InstancePool<C, I>>>>,
    capacity: usize,
}

impl<C, I> PoolRegistry<C, I> {
    /// Loaded code holds one file descriptor, and all code may hold `max_descriptors`.
    pub(crate) fn new(max_descriptors: usize) -> Self {
        Self {
            pools: Mutex::default(),
            capacity: max_descriptors.min(MAX_ACTIVE_POOLS),
        }
    }

    /// Stores `component` in `pool`, unless a concurrent call already has. If the registry is full,
    /// the least recently used pool becomes inactive.
    pub(crate) fn activate_pool(
        &self,
        pool: &Arc<InstancePool<C, I>>,
        component: &Arc<C>,
        now: Instant,
    ) {
        // Declared before the guard, so that it is dropped after the guard.
        let _evicted_contents;
        let mut pools = self.pools.lock();
        pools.retain(|entry| entry.upgrade().is_some_and(|other| other.is_active()));
        if pool.is_active() {
            return;
        }
        if pools.len() >= self.capacity {
            let active_pools = pools.iter().filter_map(Weak::upgrade);
            if let Some(oldest) = active_pools.min_by_key(|other| other.get_last_use()) {
                _evicted_contents = oldest.take_contents();
            }
        }
        *pool.contents.lock() = Some(PoolContents {
            component: component.clone(),
            last_used: now,
            instances: LruCache::unbounded(),
        });
        pools.push(Arc::downgrade(pool));
    }

    /// Releases the instances and the code that, at `now`, have been unused for their app's
    /// `limits.idle`.
    pub(crate) fn release_expired(&self, now: Instant) {
        for pool in self.list_pools() {
            pool.release_expired(now);
        }
    }

    fn list_pools(&self) -> Vec<Arc<InstancePool<C, I>>> {
        self.pools.lock().iter().filter_map(Weak::upgrade).collect()
    }
}

impl<C: Send + Sync, I: Send> InstanceEvictor for PoolRegistry<C, I> {
    fn evict_idle_instance(&self, ledger: &Ledger) -> bool {
        let candidates = self.list_pools().into_iter().filter_map(|pool| {
            let last_used = pool.get_oldest_instance_use()?;
            Some((ledger.get_usage(&pool.tenant), Reverse(last_used), pool))
        });
        let best = candidates.max_by_key(|(tenant_usage, age, _)| (*tenant_usage, *age));
        let Some((_, _, pool)) = best else {
            return false;
        };
        // If another thread took the instance meanwhile, the caller retries and evicts the next.
        pool.take_oldest_instance();
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::limits::tests::{create_caller, create_owner};

    const IDLE_TIMEOUT: Duration = Duration::from_secs(60);
    const SECOND: Duration = Duration::from_secs(1);

    /// Each instance is the index of its caller.
    type NumberPool = InstancePool<(), usize>;

    fn create_pool(
        registry: &PoolRegistry<(), usize>,
        tenant: usize,
        now: Instant,
    ) -> Arc<NumberPool> {
        let tenant = create_owner(tenant, 0, 0).get_ancestor(1);
        let pool = Arc::new(InstancePool::new(tenant, IDLE_TIMEOUT));
        registry.activate_pool(&pool, &Arc::new(()), now);
        pool
    }

    /// Simulates a call, and returns whether it got a warm instance.
    fn run_call(pool: &NumberPool, caller_index: usize, now: Instant) -> bool {
        let caller = create_caller(caller_index);
        let source = pool.take_instance(&caller, now).unwrap();
        pool.return_instance(caller, caller_index);
        match source {
            InstanceSource::Warm(instance) => {
                assert_eq!(instance, caller_index);
                true
            }
            InstanceSource::Fresh(_) => false,
        }
    }

    #[test]
    fn each_of_a_thousand_callers_keeps_its_own_instance() {
        let now = Instant::now();
        let pool = create_pool(&PoolRegistry::new(1), 0, now);
        assert!((0..1000).all(|caller| !run_call(&pool, caller, now)));
        assert!((0..1000).all(|caller| run_call(&pool, caller, now)));
    }

    #[test]
    fn instances_expire_individually_and_the_code_expires_last() {
        let start = Instant::now();
        let registry = PoolRegistry::new(1);
        let pool = create_pool(&registry, 0, start);
        run_call(&pool, 0, start);
        run_call(&pool, 1, start + SECOND);

        let now = start + IDLE_TIMEOUT;
        registry.release_expired(now);
        assert!(!run_call(&pool, 0, now));
        assert!(run_call(&pool, 1, now));
        registry.release_expired(now + IDLE_TIMEOUT);
        assert!(!pool.is_active());
    }

    #[test]
    fn eviction_takes_the_oldest_instance_of_the_largest_tenant() {
        let start = Instant::now();
        let registry = PoolRegistry::new(2);
        let small_pool = create_pool(&registry, 0, start);
        let large_pool = create_pool(&registry, 1, start);
        let ledger = Ledger::new(100);
        let _reservation = ledger.try_reserve(large_pool.tenant, 10).unwrap();
        run_call(&small_pool, 0, start);
        for caller in [0, 1, 0] {
            run_call(&large_pool, caller, start + SECOND);
        }

        assert!(registry.evict_idle_instance(&ledger));
        let now = start + 2 * SECOND;
        assert!(run_call(&small_pool, 0, now));
        assert!(run_call(&large_pool, 0, now));
        assert!(!run_call(&large_pool, 1, now));
        let eviction_count = (0..10).filter(|_| registry.evict_idle_instance(&ledger));
        assert_eq!(eviction_count.count(), 3);
    }

    #[test]
    fn a_full_registry_deactivates_the_least_recently_used_pool() {
        let start = Instant::now();
        let registry = PoolRegistry::new(2);
        let recent_pool = create_pool(&registry, 0, start);
        let old_pool = create_pool(&registry, 0, start);
        run_call(&recent_pool, 0, start + SECOND);
        let new_pool = create_pool(&registry, 0, start + SECOND);
        assert!(recent_pool.is_active() && new_pool.is_active());
        assert!(!old_pool.is_active());
    }
}
