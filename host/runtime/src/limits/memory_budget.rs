//! Divides `server.memory` and the instance slots between tenants, apps and callers.
//!
//! If an owner would exceed its share, the budget first evicts idle instances. Then it stops calls
//! of an owner that has much more than the requester. Only then does it reject the request.

use std::collections::HashMap;
use std::sync::Arc;

use bytesize::ByteSize;
use parking_lot::Mutex;
use wasmpane_model::{Ledger, LedgerReservation, ResourceOwner};

use crate::error::CallError;
use crate::options::ServerLimits;

/// The minimum number of instance slots. Those that no call uses hold warm instances. Each slot
/// adds to the start time and reserves 16 GiB of address space, of which a process has 128 TiB.
const MIN_INSTANCE_SLOTS: usize = 2048;
/// A call is stopped only for an owner that would still have this many times less memory, so two
/// owners never stop each other's calls alternately.
const MIN_REVOCATION_RATIO: usize = 2;
/// An owner that uses at most one part in this many of the capacity never has a call stopped.
const PROTECTED_SHARE_DIVISOR: usize = 32;

/// The owner of idle instances, which frees them when the budget is exhausted.
pub(crate) trait InstanceEvictor: Send + Sync {
    /// Drops an idle instance of the tenant that has the highest usage in `ledger`. Returns `false`
    /// if there is no idle instance.
    fn evict_idle_instance(&self, ledger: &Ledger) -> bool;
}

/// The memory of a call in flight, which the budget can reclaim by stopping the call.
pub(super) trait RevocableCharge: Send + Sync {
    fn owner(&self) -> ResourceOwner;

    fn get_charged_bytes(&self) -> usize;

    /// Releases the charge, and wakes the call so that it drops its instance.
    fn revoke_charge(&self);
}

/// The memory and the instance slots that all apps share.
pub(crate) struct MemoryBudget {
    pub(super) memory_ledger: Arc<Ledger>,
    /// Has no shares: there is a slot for each call permit, and those are divided fairly.
    slot_ledger: Arc<Ledger>,
    evictor: Arc<dyn InstanceEvictor>,
    /// The calls that have suspended at least once, by the address of their charge. This is locked
    /// before a charge, so a charge must not be locked while it asks the budget for memory.
    revocable_charges: Mutex<HashMap<usize, Arc<dyn RevocableCharge>>>,
}

impl MemoryBudget {
    pub(crate) fn new(limits: &ServerLimits, evictor: Arc<dyn InstanceEvictor>) -> Self {
        Self {
            memory_ledger: Ledger::new(limits.memory_bytes),
            slot_ledger: Ledger::new(limits.concurrency.max(MIN_INSTANCE_SLOTS)),
            evictor,
            revocable_charges: Mutex::default(),
        }
    }

    pub(crate) fn max_instances(&self) -> usize {
        self.slot_ledger.capacity()
    }

    /// Reserves `size_bytes` of host memory for `owner`.
    pub(crate) fn reserve_memory(
        &self,
        owner: ResourceOwner,
        size_bytes: usize,
    ) -> Result<LedgerReservation, CallError> {
        let mut reservation = self.memory_ledger.create_reservation(owner);
        while !reservation.try_resize(size_bytes) {
            self.reclaim_memory(owner, size_bytes)?;
        }
        Ok(reservation)
    }

    pub(super) fn reserve_instance_slot(&self) -> Result<LedgerReservation, CallError> {
        let mut reservation = self.slot_ledger.create_reservation(ResourceOwner::SERVER);
        while !reservation.try_resize(1) {
            if !self.evictor.evict_idle_instance(&self.memory_ledger) {
                let cause = format!("all its {} instances are in use", self.max_instances());
                return Err(CallError::from_overload("the server", cause));
            }
        }
        Ok(reservation)
    }

    /// Frees one instance after `requester` was denied `growth_bytes`. The requester must then try
    /// again. Fails if no instance may be freed.
    pub(super) fn reclaim_memory(
        &self,
        requester: ResourceOwner,
        growth_bytes: usize,
    ) -> Result<(), CallError> {
        if growth_bytes <= self.memory_ledger.capacity()
            && (self.evictor.evict_idle_instance(&self.memory_ledger)
                || self.revoke_largest_charge(requester, growth_bytes))
        {
            return Ok(());
        }
        Err(self.build_error("all its memory within the fair share of this caller is in use"))
    }

    /// Makes `charge` revocable until the returned guard is dropped.
    pub(super) fn register_charge(
        &self,
        charge: Arc<dyn RevocableCharge>,
    ) -> ChargeRegistration<'_> {
        let key = Arc::as_ptr(&charge).addr();
        self.revocable_charges.lock().insert(key, charge);
        ChargeRegistration { budget: self, key }
    }

    pub(super) fn build_revocation_error(&self) -> CallError {
        self.build_error("the call was stopped because it exceeded a fair share of the memory")
    }

    fn build_error(&self, cause: &str) -> CallError {
        let capacity = ByteSize(self.memory_ledger.capacity() as u64);
        CallError::from_overload(
            "the server",
            format!("{cause} (server.memory = {capacity})"),
        )
    }

    /// Revokes the largest charge of the largest caller of the largest app of the largest tenant,
    /// among those that are over their share relative to `requester`. Returns `false` if none is.
    fn revoke_largest_charge(&self, requester: ResourceOwner, growth_bytes: usize) -> bool {
        let ledger = &self.memory_ledger;
        let protected_bytes = ledger.capacity() / PROTECTED_SHARE_DIVISOR;
        let allowed_usages = ledger.get_level_usages(&requester).map(|usage| {
            let requested_usage = usage.saturating_add(growth_bytes);
            protected_bytes.max(requested_usage.saturating_mul(MIN_REVOCATION_RATIO))
        });

        let mut charges = self.revocable_charges.lock();
        let candidates = charges.iter().filter_map(|(key, charge)| {
            let level = charge.owner().find_diverging_level(&requester)?;
            let usages = ledger.get_level_usages(&charge.owner());
            let is_over_share = usages[level] > allowed_usages[level];
            is_over_share.then(|| (usages, charge.get_charged_bytes(), *key))
        });
        let Some((_, _, key)) = candidates.max() else {
            return false;
        };
        if let Some(charge) = charges.remove(&key) {
            charge.revoke_charge();
        }
        true
    }
}

/// Removes a charge from the revocable ones on drop.
pub(super) struct ChargeRegistration<'a> {
    budget: &'a MemoryBudget,
    key: usize,
}

impl Drop for ChargeRegistration<'_> {
    fn drop(&mut self) {
        self.budget.revocable_charges.lock().remove(&self.key);
    }
}
