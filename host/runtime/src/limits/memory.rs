//! Enforces `limits.memory` on one instance. It bounds the size of the instance's memories and
//! tables, touched or not, together with the buffers that the host holds for it.

use std::sync::Arc;

use wasmtime::ResourceLimiter;

use crate::error::CallError;
use crate::limits::instance::{MAX_MEMORIES, MAX_TABLE_ELEMENTS, MAX_TABLES};
use crate::limits::memory_charge::InstanceCharge;

/// Checks each allocation against the app's limit, and then passes it to the instance's charge.
pub(crate) struct InstanceMemoryLimiter {
    charge: Arc<InstanceCharge>,
    used_bytes: usize,
    max_bytes: usize,
}

impl InstanceMemoryLimiter {
    /// `max_bytes` is the app's `limits.memory`.
    pub(crate) fn new(charge: Arc<InstanceCharge>, max_bytes: usize) -> Self {
        Self {
            charge,
            used_bytes: 0,
            max_bytes,
        }
    }

    /// Whether the instance is so large that a leak could soon fail a later call.
    pub(crate) fn is_near_limit(&self) -> bool {
        self.used_bytes > self.max_bytes / 4 * 3
    }

    /// Starts an empty reservation.
    pub(crate) fn start_reservation(&mut self) -> MemoryReservation<'_> {
        MemoryReservation {
            limiter: self,
            reserved_bytes: 0,
        }
    }

    fn check_limit(&self, growth_bytes: usize) -> Result<(), CallError> {
        if self.used_bytes.saturating_add(growth_bytes) > self.max_bytes {
            return Err(CallError::from_memory_limit(self.max_bytes));
        }
        Ok(())
    }
}

/// Exceeding a limit traps instead of failing the growth, so that the caller gets an error that
/// names the limit instead of whatever the guest does after a failed allocation.
impl ResourceLimiter for InstanceMemoryLimiter {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        if maximum.is_some_and(|maximum| desired > maximum) {
            return Ok(false);
        }
        let growth_bytes = desired - current;
        self.check_limit(growth_bytes)?;
        self.charge.add_guest_bytes(growth_bytes)?;
        self.used_bytes += growth_bytes;
        Ok(true)
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        let to_bytes = |elements: usize| elements.saturating_mul(size_of::<usize>());
        let maximum = maximum.unwrap_or(usize::MAX).min(MAX_TABLE_ELEMENTS);
        self.memory_growing(
            to_bytes(current),
            to_bytes(desired),
            Some(to_bytes(maximum)),
        )
    }

    fn memories(&self) -> usize {
        MAX_MEMORIES as usize
    }

    fn tables(&self) -> usize {
        MAX_TABLES as usize
    }
}

/// Host memory that counts against an instance during one host call, and is released on drop. The
/// mutable borrow ensures that the instance allocates nothing else meanwhile.
pub(crate) struct MemoryReservation<'a> {
    limiter: &'a mut InstanceMemoryLimiter,
    reserved_bytes: usize,
}

impl MemoryReservation<'_> {
    /// Fails with `Terminated` at the instance's limit, and with `Overloaded` at the server's.
    pub(crate) fn reserve_bytes(&mut self, bytes: usize) -> Result<(), CallError> {
        self.limiter
            .check_limit(self.reserved_bytes.saturating_add(bytes))?;
        self.limiter.charge.add_host_bytes(bytes)?;
        self.reserved_bytes += bytes;
        Ok(())
    }
}

impl Drop for MemoryReservation<'_> {
    fn drop(&mut self) {
        self.limiter.charge.remove_host_bytes(self.reserved_bytes);
    }
}
