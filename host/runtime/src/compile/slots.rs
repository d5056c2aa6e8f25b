//! Divides the two compiler processes between tenants.
//!
//! A compilation cannot be suspended to free its memory, and a hostile one runs for minutes. So
//! only the *long* slot lets a compilation run to its limit. The *short* slot is preemptible: once
//! its compilation has used a time slice and another waits, it is killed, and starts again when it
//! gets the long slot. Tenants get each slot in round-robin order.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use wasmpane_model::ResourceOwner;

use crate::limits::{FairQueue, LimitScope, WaitClass};

const PREEMPTION_CHECK_INTERVAL: Duration = Duration::from_millis(50);

pub(super) struct CompilerSlots {
    long_slot: Arc<FairQueue>,
    short_slot: Arc<FairQueue>,
}

impl CompilerSlots {
    pub(super) fn new() -> Self {
        Self {
            long_slot: FairQueue::work_conserving(LimitScope::Server, 1),
            short_slot: FairQueue::work_conserving(LimitScope::Server, 1),
        }
    }

    /// Runs the future from `start_compilation` in a slot. If it is preempted after `time_slice`,
    /// the future is dropped, and `start_compilation` is called a second and last time.
    pub(super) async fn run_compilation<F: Future>(
        &self,
        owner: ResourceOwner,
        time_slice: Duration,
        start_compilation: impl Fn() -> F,
    ) -> F::Output {
        // The compilation keeps its position in this queue while it uses the short slot.
        let mut long_acquisition = pin!(self.long_slot.acquire_permit(owner, WaitClass::Ordinary));
        let mut preemptible_compilation = Box::pin(start_compilation());
        let long_permit = {
            let mut run_in_short_slot = pin!(async {
                let _short_permit = self
                    .short_slot
                    .acquire_permit(owner, WaitClass::Ordinary)
                    .await;
                tokio::select! {
                    output = &mut preemptible_compilation => Some(output),
                    () = self.wait_for_preemption(time_slice) => None,
                }
            });
            tokio::select! {
                biased;
                long_permit = &mut long_acquisition => Some(long_permit),
                output = &mut run_in_short_slot => match output {
                    Some(output) => return output,
                    None => None,
                },
            }
        };
        if let Some(_long_permit) = long_permit {
            // If it has started in the short slot, it continues without losing its progress.
            return preemptible_compilation.await;
        }
        drop(preemptible_compilation);
        let _long_permit = long_acquisition.await;
        start_compilation().await
    }

    async fn wait_for_preemption(&self, time_slice: Duration) {
        tokio::time::sleep(time_slice).await;
        while !self.short_slot.has_waiters() {
            tokio::time::sleep(PREEMPTION_CHECK_INTERVAL).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use futures_util::FutureExt;
    use tokio::sync::Notify;

    use super::*;
    use crate::limits::tests::create_owner;

    /// A compilation that ends when the test says so.
    #[derive(Default)]
    struct MockCompilation {
        start_count: AtomicUsize,
        completion: Notify,
    }

    impl MockCompilation {
        fn start_in<'a>(
            &'a self,
            slots: &'a CompilerSlots,
            tenant: usize,
        ) -> impl Future<Output = ()> + Unpin {
            let compile = || async {
                self.start_count.fetch_add(1, Relaxed);
                self.completion.notified().await;
            };
            let owner = create_owner(tenant, 0, 0);
            let mut future = Box::pin(slots.run_compilation(owner, Duration::ZERO, compile));
            assert!(future.as_mut().now_or_never().is_none());
            future
        }
    }

    #[tokio::test]
    async fn a_waiting_compilation_preempts_the_short_slot_only() {
        let slots = CompilerSlots::new();
        let [long, short] = [(); 2].map(|()| MockCompilation::default());
        let mut long_future = long.start_in(&slots, 0);
        let mut short_future = short.start_in(&slots, 1);
        tokio::select! {
            () = slots.run_compilation(create_owner(2, 0, 0), Duration::MAX, || async {}) => {}
            () = &mut long_future => unreachable!(),
            () = &mut short_future => unreachable!(),
        }
        long.completion.notify_one();
        short.completion.notify_one();
        tokio::join!(long_future, short_future);
        assert_eq!(long.start_count.load(Relaxed), 1);
        assert_eq!(short.start_count.load(Relaxed), 2);
    }

    #[tokio::test]
    async fn a_compilation_moves_to_the_long_slot_without_restarting() {
        let slots = CompilerSlots::new();
        let [first, second] = [(); 2].map(|()| MockCompilation::default());
        let first_future = first.start_in(&slots, 0);
        let mut second_future = second.start_in(&slots, 1);
        drop(first_future);
        assert!((&mut second_future).now_or_never().is_none());
        assert!(
            slots
                .short_slot
                .try_acquire_permit(create_owner(2, 0, 0))
                .is_some()
        );
        second.completion.notify_one();
        second_future.await;
        assert_eq!(second.start_count.load(Relaxed), 1);
    }
}
