//! Charges one instance to `server.memory`, by the memory that is private to it.
//!
//! Most of a large linear memory is either untouched or shared copy-on-write with the app's other
//! instances. So a small instance is charged its size in advance, which costs its calls nothing,
//! and a large one is charged after each poll for the pages that the poll touched.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Poll, Waker};

use parking_lot::Mutex;
use wasmpane_model::{LedgerReservation, ResourceOwner};

use crate::error::CallError;
use crate::limits::instance::MAX_STACK_BYTES;
use crate::limits::memory_budget::{MemoryBudget, RevocableCharge};
use crate::limits::page_faults::PageFaultCounter;

/// Memories and tables are charged their size up to this total. A Rust app starts at 1.1 MiB, and
/// 1,000 instances of this size, with their stacks, are within one caller's default share.
const MAX_PRECHARGED_BYTES: usize = 1536 << 10;
/// The initial charge of an instance that starts large. It covers the host's own state for the
/// instance, and the top of a reused stack, neither of which need cause a page fault.
const MIN_CHARGE_BYTES: usize = 256 << 10;

/// One instance's slot and memory in the [`MemoryBudget`], which are released on drop.
pub(crate) struct InstanceCharge {
    budget: Arc<MemoryBudget>,
    owner: ResourceOwner,
    _slot: LedgerReservation,
    /// Only the thread that runs the instance changes this, apart from a revocation.
    state: Mutex<ChargeState>,
}

struct ChargeState {
    reservation: LedgerReservation,
    /// Whether page faults are counted from the first poll, which then covers the stack too.
    starts_large: bool,
    /// The size of the instance's stack, memories and tables.
    guest_bytes: usize,
    /// An upper bound of the part of `guest_bytes` that is private.
    touched_bytes: usize,
    /// The buffers that the host holds for the instance.
    host_bytes: usize,
    /// Present during a poll that can touch pages which are not charged yet.
    fault_counter: Option<PageFaultCounter>,
    is_revoked: bool,
    /// Wakes the suspended call after a revocation.
    call_waker: Option<Waker>,
}

impl ChargeState {
    fn compute_required_bytes(&self) -> usize {
        self.touched_bytes + self.host_bytes
    }

    /// Ensures that untouched pages are either charged now or counted until the end of the poll.
    fn track_untouched_pages(&mut self) {
        if self.touched_bytes == self.guest_bytes || self.fault_counter.is_some() {
            return;
        }
        if self.starts_large || self.guest_bytes > MAX_STACK_BYTES + MAX_PRECHARGED_BYTES {
            self.fault_counter = PageFaultCounter::start_counting();
        }
        if self.fault_counter.is_none() {
            self.touched_bytes = self.guest_bytes;
        }
    }
}

impl InstanceCharge {
    /// Reserves a slot and a stack for a new instance of `owner`, whose largest memory will start
    /// at `initial_memory_bytes`.
    pub(crate) fn new(
        budget: &Arc<MemoryBudget>,
        owner: ResourceOwner,
        initial_memory_bytes: usize,
    ) -> Result<Arc<Self>, CallError> {
        let starts_large = initial_memory_bytes > MAX_PRECHARGED_BYTES;
        let touched_bytes = if starts_large {
            MIN_CHARGE_BYTES
        } else {
            MAX_STACK_BYTES
        };
        let state = ChargeState {
            reservation: budget.reserve_memory(owner, touched_bytes)?,
            starts_large,
            guest_bytes: MAX_STACK_BYTES,
            touched_bytes,
            host_bytes: 0,
            fault_counter: None,
            is_revoked: false,
            call_waker: None,
        };
        Ok(Arc::new(Self {
            _slot: budget.reserve_instance_slot()?,
            budget: budget.clone(),
            owner,
            state: Mutex::new(state),
        }))
    }

    pub(crate) fn owner(&self) -> ResourceOwner {
        self.owner
    }

    /// Whether the ledger covers all the instance's memory. If not, the instance must be dropped.
    pub(crate) fn is_covered(&self) -> bool {
        let state = self.state.lock();
        state.reservation.amount() >= state.compute_required_bytes()
    }

    /// Returns a future that runs the future from `start_guest`, and charges the pages that each
    /// poll touches. It fails when the guest suspends with more memory than its owner's share. A
    /// guest that completes keeps its result, because it has had its effects.
    ///
    /// Taking a function lets the guest's future be created inside the box, without a second copy.
    pub(crate) fn meter_guest<T, F>(
        self: &Arc<Self>,
        start_guest: impl FnOnce() -> F + Send + 'static,
    ) -> Pin<Box<dyn Future<Output = wasmtime::Result<T>> + Send>>
    where
        F: Future<Output = wasmtime::Result<T>> + Send,
    {
        let charge = self.clone();
        Box::pin(async move {
            let mut guest = pin!(start_guest());
            poll_fn(|context| {
                charge.state.lock().track_untouched_pages();
                let guest_poll = guest.as_mut().poll(context);
                if let Poll::Ready(Err(_)) = guest_poll {
                    return guest_poll;
                }
                match charge.charge_touched_pages() {
                    Err(error) if guest_poll.is_pending() => Poll::Ready(Err(error.into())),
                    _ => guest_poll,
                }
            })
            .await
        })
    }

    /// Runs `call`, which owns the instance. Once it has suspended, the budget can revoke the
    /// charge for a smaller owner. This then fails, and the caller must drop `call`.
    pub(crate) async fn run_revocable<T>(
        self: &Arc<Self>,
        mut call: Pin<&mut impl Future<Output = wasmtime::Result<T>>>,
    ) -> wasmtime::Result<T> {
        let mut registration = None;
        poll_fn(|context| {
            if let Poll::Ready(result) = call.as_mut().poll(context) {
                if registration.is_some() {
                    // An idle instance must not keep the memory of its last task allocated.
                    self.state.lock().call_waker = None;
                }
                return Poll::Ready(result);
            }
            {
                // The check and the waker share a lock with the revocation, so no wakeup is lost.
                let mut state = self.state.lock();
                if state.is_revoked {
                    return Poll::Ready(Err(self.budget.build_revocation_error().into()));
                }
                state.call_waker = Some(context.waker().clone());
            }
            if registration.is_none() {
                registration = Some(self.budget.register_charge(self.clone()));
            }
            Poll::Pending
        })
        .await
    }

    /// Records that a memory or a table is about to grow by `bytes`. A failure must end the call.
    pub(super) fn add_guest_bytes(&self, bytes: usize) -> Result<(), CallError> {
        {
            let mut state = self.state.lock();
            state.guest_bytes += bytes;
            state.track_untouched_pages();
        }
        self.update_reservation()
    }

    /// Charges a buffer of the host. After a failure, nothing has changed.
    pub(super) fn add_host_bytes(&self, bytes: usize) -> Result<(), CallError> {
        self.state.lock().host_bytes += bytes;
        let result = self.update_reservation();
        if result.is_err() {
            self.remove_host_bytes(bytes);
        }
        result
    }

    pub(super) fn remove_host_bytes(&self, bytes: usize) {
        let mut state = self.state.lock();
        state.host_bytes -= bytes;
        let required_bytes = state.compute_required_bytes();
        state.reservation.shrink_to(required_bytes);
    }

    fn charge_touched_pages(&self) -> Result<(), CallError> {
        {
            let mut state = self.state.lock();
            let Some(counter) = state.fault_counter.take() else {
                return Ok(());
            };
            let untouched_bytes = state.guest_bytes - state.touched_bytes;
            state.touched_bytes += counter.read_faulted_bytes().min(untouched_bytes);
        }
        self.update_reservation()
    }

    fn update_reservation(&self) -> Result<(), CallError> {
        loop {
            let growth_bytes = {
                let mut state = self.state.lock();
                if state.is_revoked {
                    return Err(self.budget.build_revocation_error());
                }
                let required_bytes = state.compute_required_bytes();
                if state.reservation.try_resize(required_bytes) {
                    return Ok(());
                }
                required_bytes - state.reservation.amount()
            };
            self.budget.reclaim_memory(self.owner, growth_bytes)?;
        }
    }
}

impl RevocableCharge for InstanceCharge {
    fn owner(&self) -> ResourceOwner {
        self.owner
    }

    fn get_charged_bytes(&self) -> usize {
        self.state.lock().reservation.amount()
    }

    fn revoke_charge(&self) {
        let mut state = self.state.lock();
        state.is_revoked = true;
        state.reservation.shrink_to(0);
        if let Some(waker) = state.call_waker.take() {
            waker.wake();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;
    use std::hint::black_box;

    use futures_util::FutureExt;
    use tokio::task::JoinHandle;
    use wasmpane_model::Ledger;

    use super::*;
    use crate::limits::memory_budget::InstanceEvictor;
    use crate::limits::tests::{MIB, create_owner};
    use crate::options::ServerLimits;

    #[derive(Default)]
    struct IdleCharges(Mutex<Vec<Arc<InstanceCharge>>>);

    impl InstanceEvictor for IdleCharges {
        fn evict_idle_instance(&self, _: &Ledger) -> bool {
            self.0.lock().pop().is_some()
        }
    }

    fn create_budget(idle_charges: Arc<IdleCharges>) -> Arc<MemoryBudget> {
        let limits = ServerLimits {
            memory_bytes: 4096 * MIB,
            concurrency: 1,
            queue_length: 0,
            tenant_concurrency: 1,
        };
        Arc::new(MemoryBudget::new(&limits, idle_charges))
    }

    fn create_charge(
        budget: &Arc<MemoryBudget>,
        owner: ResourceOwner,
        host_bytes: usize,
    ) -> Result<Arc<InstanceCharge>, CallError> {
        let charge = InstanceCharge::new(budget, owner, 0)?;
        charge.add_host_bytes(host_bytes)?;
        Ok(charge)
    }

    /// Starts calls of 16 MiB that never complete, until `owner` is at its share.
    async fn saturate_share(
        budget: &Arc<MemoryBudget>,
        owner: ResourceOwner,
    ) -> Vec<JoinHandle<wasmtime::Result<()>>> {
        let mut calls = Vec::new();
        while let Ok(charge) = create_charge(budget, owner, 15 * MIB) {
            let mut call = Box::pin(async move { charge.run_revocable(pin!(pending())).await });
            assert!(call.as_mut().now_or_never().is_none());
            calls.push(tokio::spawn(call));
        }
        calls
    }

    #[test]
    fn a_small_instance_is_charged_its_size_and_its_stack_until_it_is_dropped() {
        let budget = create_budget(Arc::default());
        let get_total = || budget.memory_ledger.get_usage(&ResourceOwner::SERVER);
        let charge = InstanceCharge::new(&budget, create_owner(0, 0, 0), 0).unwrap();
        charge.add_guest_bytes(MIB).unwrap();
        assert_eq!(get_total(), MIB + MAX_STACK_BYTES);
        assert!(charge.state.lock().fault_counter.is_none());

        assert!(charge.add_host_bytes(4000 * MIB).is_err());
        assert!(charge.is_covered());
        drop(charge);
        assert_eq!(get_total(), 0);
    }

    #[tokio::test]
    async fn a_large_instance_is_charged_for_the_pages_that_it_touches() {
        let budget = create_budget(Arc::default());
        let charge = InstanceCharge::new(&budget, create_owner(0, 0, 0), 256 * MIB).unwrap();
        assert_eq!(charge.get_charged_bytes(), MIN_CHARGE_BYTES);
        let guest_charge = charge.clone();
        let guest = charge.meter_guest(|| async move {
            guest_charge.add_guest_bytes(256 * MIB)?;
            // Large enough that the allocator maps new pages.
            black_box(vec![1_u8; 40 * MIB]);
            Ok(())
        });
        guest.await.unwrap();
        let expected_mib = match PageFaultCounter::start_counting() {
            Some(_) => 40..43,
            None => 257..258,
        };
        let charged_mib = charge.get_charged_bytes() / MIB;
        assert!(expected_mib.contains(&charged_mib), "{charged_mib}");
    }

    #[test]
    fn idle_instances_are_evicted_for_memory_and_for_slots() {
        let idle_charges = Arc::new(IdleCharges::default());
        let budget = create_budget(idle_charges.clone());
        for _ in 0..budget.max_instances() + 10 {
            let charge = InstanceCharge::new(&budget, create_owner(0, 0, 0), 0).unwrap();
            idle_charges.0.lock().push(charge);
        }
        let get_idle_count = || idle_charges.0.lock().len();
        assert_eq!(get_idle_count(), budget.max_instances());

        let owner = create_owner(1, 0, 0);
        assert!(budget.reserve_memory(owner, usize::MAX).is_err());
        assert_eq!(get_idle_count(), budget.max_instances());
        assert!(budget.reserve_memory(owner, 2048 * MIB).is_ok());
        assert!((500..1500).contains(&get_idle_count()));
    }

    #[tokio::test]
    async fn a_new_owner_gets_its_share_from_the_largest_owner_at_each_level() {
        for new_owner in [
            create_owner(1, 0, 0),
            create_owner(0, 1, 0),
            create_owner(0, 0, 1),
        ] {
            let budget = create_budget(Arc::default());
            let large_calls = saturate_share(&budget, create_owner(0, 0, 0)).await;
            let _reservation = budget.reserve_memory(new_owner, 800 * MIB).unwrap();
            let (result, ..) = futures_util::future::select_all(large_calls).await;
            let error = result.unwrap().unwrap_err().to_string();
            assert!(error.contains("exceeded a fair share"), "{error}");
        }
    }

    #[tokio::test]
    async fn saturating_tenants_neither_stop_nor_starve_a_small_one() {
        let budget = create_budget(Arc::default());
        let small_owner = create_owner(0, 0, 0);
        let charge = create_charge(&budget, small_owner, 32 * MIB).unwrap();
        let never_ending = pin!(pending::<wasmtime::Result<()>>());
        let mut small_call = pin!(charge.run_revocable(never_ending));
        assert!(small_call.as_mut().now_or_never().is_none());
        for tenant in 1..=16 {
            saturate_share(&budget, create_owner(tenant, 0, 0)).await;
        }
        assert!(small_call.now_or_never().is_none());
        assert!(create_charge(&budget, small_owner, 32 * MIB).is_ok());
    }
}
