//! Charges one connection, and what its client leaves unread, to the caller that uses it.

use std::sync::Arc;

use futures_util::future::AbortHandle;
use parking_lot::Mutex;
use wasmpane_model::{LedgerReservation, ResourceOwner};

use super::connection_table::ConnectionSlot;
use super::write_budget::{UnreadReservation, WriteBufferBudget};

/// One open connection. Work that can outlive the connection must hold only a weak reference.
pub(crate) struct ConnectionHandle {
    slot: ConnectionSlot,
    write_budget: Arc<WriteBufferBudget>,
    abort_handle: AbortHandle,
    /// Acquired before the locks of the connection table, and never held across an await.
    ownership: Mutex<ConnectionOwnership>,
}

struct ConnectionOwnership {
    /// The caller of the latest admitted request. A proxy uses one connection for many callers.
    owner: ResourceOwner,
    /// The charge to the first caller that had a share left, which protects the connection.
    reservation: Option<LedgerReservation>,
}

impl ConnectionHandle {
    /// `abort_handle` closes the connection.
    pub(super) fn new(
        slot: ConnectionSlot,
        write_budget: Arc<WriteBufferBudget>,
        abort_handle: AbortHandle,
    ) -> Arc<Self> {
        Arc::new(Self {
            slot,
            write_budget,
            abort_handle,
            ownership: Mutex::new(ConnectionOwnership {
                owner: ResourceOwner::SERVER,
                reservation: None,
            }),
        })
    }

    /// Records that a request of `owner` has been admitted on this connection.
    pub(crate) fn set_owner(&self, owner: ResourceOwner) {
        let mut ownership = self.ownership.lock();
        ownership.owner = owner;
        if ownership.reservation.is_none() {
            ownership.reservation = self.slot.try_protect(owner);
        }
    }

    /// Counts `size_bytes` as unread by this connection's client until the result is dropped. This
    /// may close connections, including this one.
    pub(super) fn reserve_unread_bytes(&self, size_bytes: usize) -> UnreadReservation {
        let owner = self.ownership.lock().owner;
        let abort_handle = self.abort_handle.clone();
        self.write_budget
            .reserve_bytes(self.slot.connection_id(), owner, abort_handle, size_bytes)
    }
}
