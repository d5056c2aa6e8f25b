//! A semaphore that divides its permits between owners by the rule of the ledger.
//!
//! An owner waits only while it is at its own share, so it never waits behind the waiters of a
//! larger owner. A released permit goes to the next waiter, in the order of [`WaitTree`], that is
//! within its share.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::oneshot;
use wasmpane_model::{LedgerBalances, ResourceOwner, compute_required_reserve};

use crate::limits::wait_tree::{WaitClass, WaitTree};

/// Shares apply only above this many permits in use, so that one owner can use all of a small
/// capacity.
const UNRESERVED_PERMITS: usize = 8;

/// The level of the hierarchy that a limit belongs to. The value is its depth.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum LimitScope {
    Server = 0,
    Tenant = 1,
    App = 2,
}

pub(crate) struct FairQueue {
    scope: LimitScope,
    capacity: usize,
    unreserved_permits: usize,
    /// One lock covers the permits and the waiters, and a release grants permits before it unlocks.
    /// So no waiter is ever eligible, and an eligible newcomer overtakes nobody.
    state: Mutex<FairQueueState>,
}

struct FairQueueState {
    balances: LedgerBalances,
    waiters: WaitTree<PermitWaiter>,
}

struct PermitWaiter {
    owner: ResourceOwner,
    grant_sender: oneshot::Sender<()>,
}

impl FairQueue {
    /// For permits that are held for a long time. The more an owner holds, the more it leaves free.
    pub(crate) fn with_shares(scope: LimitScope, capacity: usize) -> Arc<Self> {
        Self::new(scope, capacity, UNRESERVED_PERMITS)
    }

    /// For permits that are held briefly. No permit stays free while anyone waits.
    pub(crate) fn work_conserving(scope: LimitScope, capacity: usize) -> Arc<Self> {
        Self::new(scope, capacity, capacity)
    }

    fn new(scope: LimitScope, capacity: usize, unreserved_permits: usize) -> Arc<Self> {
        Arc::new(Self {
            scope,
            capacity,
            unreserved_permits,
            state: Mutex::new(FairQueueState {
                balances: LedgerBalances::default(),
                waiters: WaitTree::new(),
            }),
        })
    }

    pub(crate) fn scope(&self) -> LimitScope {
        self.scope
    }

    pub(crate) fn capacity(&self) -> usize {
        self.capacity
    }

    pub(crate) fn has_waiters(&self) -> bool {
        !self.state.lock().waiters.is_empty()
    }

    #[cfg(test)]
    pub(crate) fn count_waiters(&self) -> usize {
        self.state.lock().waiters.count_waiters()
    }

    /// Returns a permit if `owner` is within its share.
    pub(crate) fn try_acquire_permit(self: &Arc<Self>, owner: ResourceOwner) -> Option<FairPermit> {
        let owner = owner.strip_outer_levels(self.scope as usize);
        let is_granted = self.try_grant(&mut self.state.lock().balances, &owner);
        is_granted.then(|| self.create_permit(owner))
    }

    /// Waits for a permit. Dropping the future leaks neither a permit nor a waiter.
    pub(crate) async fn acquire_permit(
        self: &Arc<Self>,
        owner: ResourceOwner,
        class: WaitClass,
    ) -> FairPermit {
        let owner = owner.strip_outer_levels(self.scope as usize);
        let grant_receiver = {
            let mut state = self.state.lock();
            if self.try_grant(&mut state.balances, &owner) {
                return self.create_permit(owner);
            }
            let (grant_sender, grant_receiver) = oneshot::channel();
            let waiter = PermitWaiter {
                owner,
                grant_sender,
            };
            state.waiters.insert_waiter(owner, class, waiter);
            grant_receiver
        };
        let mut pending = PendingPermit {
            queue: self,
            owner,
            class,
            grant_receiver,
            is_claimed: false,
        };
        (&mut pending.grant_receiver)
            .await
            .expect("a waiter leaves the tree only with a grant, or when its receiver is closed");
        pending.is_claimed = true;
        self.create_permit(owner)
    }

    fn create_permit(self: &Arc<Self>, owner: ResourceOwner) -> FairPermit {
        FairPermit {
            queue: self.clone(),
            owner,
        }
    }

    fn try_grant(&self, balances: &mut LedgerBalances, owner: &ResourceOwner) -> bool {
        let is_eligible = self.is_eligible(balances, owner);
        if is_eligible {
            balances.add_usage(owner, 1);
        }
        is_eligible
    }

    /// Whether `member` may take a permit. For a tenant or an app, this is whether a caller below
    /// it that holds no permit may take one.
    fn is_eligible(&self, balances: &LedgerBalances, member: &ResourceOwner) -> bool {
        let used = balances.total();
        if used >= self.capacity {
            return false;
        }
        if used < self.unreserved_permits {
            return true;
        }
        let level_usages = balances.get_level_usages(member);
        // The reserve exists for the members that hold nothing.
        if level_usages[0] == 0 {
            return true;
        }
        let level_count = ResourceOwner::MAX_DEPTH - self.scope as usize;
        let level_usages = &level_usages.map(|usage| usage + 1)[..level_count];
        self.capacity - used > compute_required_reserve(self.capacity, level_usages)
    }

    fn release_permit(&self, state: &mut FairQueueState, owner: &ResourceOwner) {
        let FairQueueState { balances, waiters } = state;
        balances.remove_usage(owner, 1);
        while balances.total() < self.capacity
            && let Some(waiter) = waiters.pop_waiter(&|member| self.is_eligible(balances, member))
        {
            balances.add_usage(&waiter.owner, 1);
            // This cannot fail: a receiver is closed under the lock, as its waiter is removed.
            let _ = waiter.grant_sender.send(());
        }
    }
}

/// One permit of a [`FairQueue`], which is released on drop.
#[must_use]
pub(crate) struct FairPermit {
    queue: Arc<FairQueue>,
    owner: ResourceOwner,
}

impl Drop for FairPermit {
    fn drop(&mut self) {
        let mut state = self.queue.state.lock();
        self.queue.release_permit(&mut state, &self.owner);
    }
}

/// Reverts a wait that is cancelled, either before or after its permit is granted.
struct PendingPermit<'a> {
    queue: &'a FairQueue,
    owner: ResourceOwner,
    class: WaitClass,
    grant_receiver: oneshot::Receiver<()>,
    is_claimed: bool,
}

impl Drop for PendingPermit<'_> {
    fn drop(&mut self) {
        if self.is_claimed {
            return;
        }
        let mut state = self.queue.state.lock();
        // Closing the receiver identifies the waiter: no other one is closed while in the tree.
        self.grant_receiver.close();
        let is_own = |waiter: &PermitWaiter| waiter.grant_sender.is_closed();
        let waiter = state.waiters.remove_waiter(self.owner, self.class, is_own);
        if waiter.is_none() {
            self.queue.release_permit(&mut state, &self.owner);
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;
    use crate::limits::tests::create_owner;

    fn acquire_all(queue: &Arc<FairQueue>, owner: ResourceOwner) -> Vec<FairPermit> {
        std::iter::from_fn(|| queue.try_acquire_permit(owner)).collect()
    }

    /// Returns a future that is already among the waiters of `queue`.
    fn start_waiting(
        queue: &Arc<FairQueue>,
        owner: ResourceOwner,
    ) -> impl Future<Output = FairPermit> + Unpin {
        let mut future = Box::pin(queue.acquire_permit(owner, WaitClass::Ordinary));
        assert!(future.as_mut().now_or_never().is_none());
        future
    }

    #[test]
    fn one_owner_can_use_all_of_a_small_capacity() {
        for scope in [LimitScope::Server, LimitScope::Tenant, LimitScope::App] {
            for capacity in 0..=UNRESERVED_PERMITS {
                let queue = FairQueue::with_shares(scope, capacity);
                assert_eq!(acquire_all(&queue, create_owner(0, 0, 0)).len(), capacity);
            }
        }
    }

    #[test]
    fn one_owner_can_use_all_of_a_work_conserving_queue() {
        let queue = FairQueue::work_conserving(LimitScope::Server, 64);
        assert_eq!(acquire_all(&queue, create_owner(0, 0, 0)).len(), 64);
    }

    #[test]
    fn a_small_owner_does_not_wait_behind_a_large_one() {
        let queue = FairQueue::with_shares(LimitScope::Server, 512);
        let _permits = acquire_all(&queue, create_owner(0, 0, 0));
        let _waiter = start_waiting(&queue, create_owner(0, 0, 0));
        for owner in [
            create_owner(0, 0, 1),
            create_owner(0, 1, 0),
            create_owner(1, 0, 0),
        ] {
            assert!(acquire_all(&queue, owner).len() >= 16);
        }
    }

    #[test]
    fn twenty_saturating_tenants_leave_a_permit_for_another() {
        let queue = FairQueue::with_shares(LimitScope::Server, 2048);
        let mut permits = Vec::new();
        for tenant in 0..20 {
            for member in 0..50 {
                permits.extend(acquire_all(&queue, create_owner(tenant, member, member)));
            }
        }
        assert!(queue.try_acquire_permit(create_owner(20, 0, 0)).is_some());
    }

    #[test]
    fn released_permits_alternate_between_the_owners_that_wait() {
        let queue = FairQueue::with_shares(LimitScope::App, 1);
        let permits = acquire_all(&queue, create_owner(0, 0, 0));
        let mut large_waiters: Vec<_> = (0..100)
            .map(|_| start_waiting(&queue, create_owner(0, 0, 0)))
            .collect();
        let small_waiter = start_waiting(&queue, create_owner(0, 0, 1));
        drop(permits);
        assert!(large_waiters.remove(0).now_or_never().is_some());
        assert!(small_waiter.now_or_never().is_some());
    }

    #[test]
    fn a_cancelled_wait_leaks_nothing_before_or_after_its_grant() {
        let queue = FairQueue::with_shares(LimitScope::Server, 1);
        let owner = create_owner(0, 0, 0);
        let permits = acquire_all(&queue, owner);
        let granted = start_waiting(&queue, owner);
        let waiting = start_waiting(&queue, owner);
        let last = start_waiting(&queue, owner);
        drop(waiting);
        drop(permits);
        drop(granted);
        assert!(last.now_or_never().is_some());
        assert!(!queue.has_waiters());
        assert_eq!(queue.state.lock().balances.total(), 0);
    }
}
