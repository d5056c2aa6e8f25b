//! Bounds the open connections (`server.connections`), and always leaves capacity for a new one.
//!
//! A connection is *protected* once it has carried an admitted request and is within its caller's
//! share of the limit. At the limit, the oldest unprotected connection is closed for each new one.
//! Connections that send nothing, or no valid credential, thus block neither probes nor callers.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::AbortHandle;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, sleep_until};
use wasmpane_model::{Ledger, LedgerReservation, ResourceOwner};

/// The connections allowed above the limit. They are never all protected.
const EXTRA_CONNECTION_COUNT: usize = 64;
/// How long a new connection is safe from eviction, so that it can send its first request.
const EVICTION_GRACE_PERIOD: Duration = Duration::from_millis(50);

/// The open connections of one listener.
pub(super) struct ConnectionTable {
    /// One permit for each open connection.
    permits: Arc<Semaphore>,
    /// Counts the protected connections.
    ledger: Arc<Ledger>,
    unprotected: Mutex<UnprotectedConnections>,
}

#[derive(Default)]
struct UnprotectedConnections {
    /// IDs increase, so the first entry is the oldest.
    by_id: BTreeMap<u64, UnprotectedConnection>,
    next_id: u64,
}

struct UnprotectedConnection {
    accept_time: Instant,
    abort_handle: AbortHandle,
}

impl ConnectionTable {
    pub(super) fn new(max_connections: usize) -> Arc<Self> {
        Arc::new(Self {
            permits: Arc::new(Semaphore::new(max_connections + EXTRA_CONNECTION_COUNT)),
            ledger: Ledger::new(max_connections),
            unprotected: Mutex::default(),
        })
    }

    /// Adds a new connection, which `abort_handle` closes. At the limit, this first evicts another.
    /// The caller holds the permit until the socket is closed.
    pub(super) async fn add_connection(
        self: &Arc<Self>,
        abort_handle: AbortHandle,
    ) -> (ConnectionSlot, OwnedSemaphorePermit) {
        let mut acquire_permit = std::pin::pin!(self.permits.clone().acquire_owned());
        let permit = tokio::select! {
            biased;
            permit = &mut acquire_permit => permit,
            () = self.evict_oldest_connection() => acquire_permit.await,
        };

        let mut unprotected = self.unprotected.lock();
        let id = unprotected.next_id;
        unprotected.next_id += 1;
        let connection = UnprotectedConnection {
            accept_time: Instant::now(),
            abort_handle,
        };
        unprotected.by_id.insert(id, connection);
        let slot = ConnectionSlot {
            table: self.clone(),
            id,
        };
        (slot, permit.expect("the semaphore is never closed"))
    }

    /// Closes the oldest unprotected connection, if there is one, after its grace period.
    pub(super) async fn evict_oldest_connection(&self) {
        loop {
            let eviction_time = {
                let mut unprotected = self.unprotected.lock();
                let Some(oldest) = unprotected.by_id.first_entry() else {
                    return;
                };
                let eviction_time = oldest.get().accept_time + EVICTION_GRACE_PERIOD;
                if eviction_time <= Instant::now() {
                    oldest.remove().abort_handle.abort();
                    return;
                }
                eviction_time
            };
            sleep_until(eviction_time).await;
        }
    }
}

/// A connection's entry in the table, which is removed on drop.
pub(super) struct ConnectionSlot {
    table: Arc<ConnectionTable>,
    id: u64,
}

impl ConnectionSlot {
    pub(super) fn connection_id(&self) -> u64 {
        self.id
    }

    /// Charges the connection to `owner` and protects it from eviction, unless that would exceed
    /// the owner's share. The result must live as long as the connection.
    pub(super) fn try_protect(&self, owner: ResourceOwner) -> Option<LedgerReservation> {
        let reservation = self.table.ledger.try_reserve(owner, 1)?;
        self.table.unprotected.lock().by_id.remove(&self.id);
        Some(reservation)
    }
}

impl Drop for ConnectionSlot {
    fn drop(&mut self) {
        self.table.unprotected.lock().by_id.remove(&self.id);
    }
}
