//! Bounds the memory of responses that clients have stopped reading (`server.unread`).
//!
//! A response already exists when its write blocks, so it cannot be rejected. If it exceeds its
//! owner's share, connections are closed instead: those of the tenant with the most unread bytes,
//! within it those of the caller with the most, and of these the one that stalled first.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use futures_util::future::AbortHandle;
use parking_lot::Mutex;
use wasmpane_model::{Ledger, LedgerReservation, ResourceOwner};

/// The unread bytes of all connections.
pub(super) struct WriteBufferBudget {
    ledger: Arc<Ledger>,
    /// Held for each change to `ledger`, so the two always agree.
    stalled_writes: Mutex<StalledWrites>,
}

#[derive(Default)]
struct StalledWrites {
    /// Sequence numbers increase, so the first entry has been stalled the longest.
    by_sequence_number: BTreeMap<u64, StalledWrite>,
    next_sequence_number: u64,
}

struct StalledWrite {
    connection_id: u64,
    owner: ResourceOwner,
    abort_handle: AbortHandle,
    size_bytes: usize,
    /// `None` if the write exceeds its share although no other connection was stalled. It is
    /// allowed, so that a response of any size can be sent.
    reservation: Option<LedgerReservation>,
}

impl WriteBufferBudget {
    pub(super) fn new(capacity_bytes: usize) -> Self {
        Self {
            ledger: Ledger::new(capacity_bytes),
            stalled_writes: Mutex::default(),
        }
    }

    /// Charges `size_bytes` to `owner` until the result is dropped, and closes connections as
    /// needed. `abort_handle` closes the connection `connection_id`, which may be one of them.
    pub(super) fn reserve_bytes(
        self: &Arc<Self>,
        connection_id: u64,
        owner: ResourceOwner,
        abort_handle: AbortHandle,
        size_bytes: usize,
    ) -> UnreadReservation {
        let mut writes = self.stalled_writes.lock();
        let sequence_number = writes.next_sequence_number;
        writes.next_sequence_number += 1;
        let write = StalledWrite {
            connection_id,
            owner,
            abort_handle,
            size_bytes,
            reservation: None,
        };
        writes.by_sequence_number.insert(sequence_number, write);

        // The loop also ends if the new write's own connection is closed.
        while let Some(write) = writes.by_sequence_number.get_mut(&sequence_number) {
            write.reservation = self.ledger.try_reserve(owner, size_bytes);
            if write.reservation.is_some() || !writes.has_other_connection(connection_id) {
                break;
            }
            writes.close_largest_consumer(connection_id);
        }
        UnreadReservation {
            budget: self.clone(),
            sequence_number,
        }
    }
}

impl StalledWrites {
    fn has_other_connection(&self, connection_id: u64) -> bool {
        let mut writes = self.by_sequence_number.values();
        writes.any(|write| write.connection_id != connection_id)
    }

    /// Closes one connection, and releases its writes. Of its owner's connections, the one with
    /// `active_connection_id` is the last, because it has only just stalled.
    fn close_largest_consumer(&mut self, active_connection_id: u64) {
        let mut bytes_by_tenant = HashMap::<ResourceOwner, usize>::new();
        let mut bytes_by_owner = HashMap::<ResourceOwner, usize>::new();
        for write in self.by_sequence_number.values() {
            *bytes_by_tenant
                .entry(write.owner.get_ancestor(1))
                .or_default() += write.size_bytes;
            *bytes_by_owner.entry(write.owner).or_default() += write.size_bytes;
        }
        let writes = self.by_sequence_number.iter();
        let selected = writes.max_by_key(|(sequence_number, write)| {
            (
                bytes_by_tenant[&write.owner.get_ancestor(1)],
                bytes_by_owner[&write.owner],
                write.connection_id != active_connection_id,
                Reverse(**sequence_number),
            )
        });
        if let Some((_, write)) = selected {
            write.abort_handle.abort();
            let closed_id = write.connection_id;
            self.by_sequence_number
                .retain(|_, write| write.connection_id != closed_id);
        }
    }
}

/// Releases its bytes when it is dropped.
pub(super) struct UnreadReservation {
    budget: Arc<WriteBufferBudget>,
    sequence_number: u64,
}

impl Drop for UnreadReservation {
    fn drop(&mut self) {
        let mut writes = self.budget.stalled_writes.lock();
        writes.by_sequence_number.remove(&self.sequence_number);
    }
}

#[cfg(test)]
mod tests {
    use wasmpane_model::Caller;

    use super::*;

    struct StalledConnection {
        abort_handle: AbortHandle,
        _reservation: UnreadReservation,
    }

    fn stall_connection(
        budget: &Arc<WriteBufferBudget>,
        tenant: &str,
        user: &str,
        size_bytes: usize,
    ) -> StalledConnection {
        let caller = Caller::authenticated("test", user, ["scope"]).unwrap();
        let owner = ResourceOwner::for_tenant(&tenant.parse().unwrap()).with_caller(&caller);
        let connection_id = budget.stalled_writes.lock().next_sequence_number;
        let (abort_handle, _) = AbortHandle::new_pair();
        StalledConnection {
            _reservation: budget.reserve_bytes(
                connection_id,
                owner,
                abort_handle.clone(),
                size_bytes,
            ),
            abort_handle,
        }
    }

    #[test]
    fn the_largest_consumer_loses_its_oldest_connections() {
        let budget = Arc::new(WriteBufferBudget::new(1000));
        let other_tenant = stall_connection(&budget, "other", "ada", 100);
        let other_user = stall_connection(&budget, "large", "ada", 100);
        let connections: Vec<_> = (0..20)
            .map(|_| stall_connection(&budget, "large", "bob", 100))
            .collect();
        let late_tenant = stall_connection(&budget, "late", "ada", 300);

        assert!(connections[0].abort_handle.is_aborted());
        for connection in [&other_tenant, &other_user, &connections[19], &late_tenant] {
            assert!(!connection.abort_handle.is_aborted());
        }
    }

    #[test]
    fn a_response_above_the_capacity_is_allowed_alone_and_displaces_no_smaller_one() {
        let budget = Arc::new(WriteBufferBudget::new(1000));
        let alone = stall_connection(&budget, "large", "ada", 5000);
        assert!(!alone.abort_handle.is_aborted());
        drop(alone);

        let small = stall_connection(&budget, "small", "ada", 100);
        let large = stall_connection(&budget, "large", "ada", 5000);
        assert!(large.abort_handle.is_aborted());
        assert!(!small.abort_handle.is_aborted());
    }
}
