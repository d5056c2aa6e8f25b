//! Resource limits: permits and memory, which are divided between tenants, apps and callers, and
//! the fixed limits of every instance.

mod concurrency;
mod fair_queue;
mod instance;
mod memory;
mod memory_budget;
mod memory_charge;
mod page_faults;
#[cfg(test)]
pub(crate) mod tests;
mod wait_tree;

pub(crate) use concurrency::ConcurrencyLimiter;
pub(crate) use fair_queue::{FairPermit, FairQueue, LimitScope};
pub(crate) use instance::{
    MAX_BUFFER_BYTES, MAX_CORE_INSTANCES, MAX_MEMORIES, MAX_STACK_BYTES, MAX_TABLE_ELEMENTS,
    MAX_TABLES, MAX_WARM_HANDLES, compute_handle_limit,
};
pub(crate) use memory::{InstanceMemoryLimiter, MemoryReservation};
pub(crate) use memory_budget::{InstanceEvictor, MemoryBudget};
pub(crate) use memory_charge::InstanceCharge;
pub(crate) use wait_tree::WaitClass;
