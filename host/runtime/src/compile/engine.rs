//! The configuration of the wasmtime engine.

use std::num::NonZero;
use std::sync::Arc;

use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig};

use crate::compile::function_cache::FunctionCache;
use crate::limits::{
    MAX_CORE_INSTANCES, MAX_MEMORIES, MAX_STACK_BYTES, MAX_TABLE_ELEMENTS, MAX_TABLES,
};
use crate::options::InstanceMode;

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

/// How guest memories use address space. Code that is compiled for one layout does not load in an
/// engine with the other.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MemoryLayout {
    /// Each memory reserves 4 GiB and a guard region, so its code needs no bounds checks.
    GuardPages,
    /// Each memory reserves little more than it uses.
    Compact,
}

/// Creates an engine with pooled slots for `max_instances`. If the address space for the pool
/// cannot be reserved, creates a slower engine with the compact layout.
pub(crate) fn create_engine(
    max_instances: usize,
    mode: InstanceMode,
) -> anyhow::Result<(Engine, MemoryLayout)> {
    let mut config = build_mode_config(MemoryLayout::GuardPages, mode)?;
    config.allocation_strategy(build_pooling_config(max_instances));
    match Engine::new(&config) {
        Ok(engine) => Ok((engine, MemoryLayout::GuardPages)),
        Err(error) => {
            tracing::warn!(
                "apps will run more slowly, as there is too little address space for a pool: \
                 {error:#}"
            );
            let config = build_mode_config(MemoryLayout::Compact, mode)?;
            Ok((Engine::new(&config)?, MemoryLayout::Compact))
        }
    }
}

/// Returns the settings that affect compiled code. The compiler process uses the same ones.
pub(super) fn build_base_config(layout: MemoryLayout) -> Config {
    let mut config = Config::new();
    config
        .epoch_interruption(true)
        .max_wasm_stack(MAX_STACK_BYTES)
        .async_stack_size(MAX_STACK_BYTES + MIB);
    // Wasmtime enables these proposals by default, but they are not part of the app contract.
    config
        .wasm_wide_arithmetic(false)
        .wasm_component_model_map(false);
    // Backtraces have function names without these tables, which are large and slow to register.
    config
        .native_unwind_info(cfg!(windows))
        .generate_address_map(false);
    // A Rust panic alone takes a dozen frames.
    config.wasm_backtrace_max_frames(NonZero::new(32));
    if layout == MemoryLayout::Compact {
        config
            .memory_reservation(0)
            .memory_reservation_for_growth(16 * MIB as u64)
            .memory_guard_size(64 * KIB as u64);
    }
    config
}

fn build_mode_config(layout: MemoryLayout, mode: InstanceMode) -> anyhow::Result<Config> {
    let mut config = build_base_config(layout);
    if mode == InstanceMode::Editing {
        config.enable_incremental_compilation(Arc::new(FunctionCache::default()))?;
    }
    Ok(config)
}

fn build_pooling_config(max_instances: usize) -> PoolingAllocationConfig {
    let max_instances = u32::try_from(max_instances).unwrap_or(u32::MAX);
    let mut config = PoolingAllocationConfig::new();
    // The totals suffice even if every instance uses its maximum of everything, so that only the
    // memory budget ever rejects an instance.
    config
        .total_component_instances(max_instances)
        .total_stacks(max_instances)
        .total_core_instances(max_instances.saturating_mul(MAX_CORE_INSTANCES))
        .total_memories(max_instances.saturating_mul(MAX_MEMORIES))
        .total_tables(max_instances.saturating_mul(MAX_TABLES))
        .max_core_instances_per_component(MAX_CORE_INSTANCES)
        .max_memories_per_component(MAX_MEMORIES)
        .max_memories_per_module(MAX_MEMORIES)
        .max_tables_per_component(MAX_TABLES)
        .max_tables_per_module(MAX_TABLES)
        .table_elements(MAX_TABLE_ELEMENTS)
        .max_component_instance_size(4 * MIB)
        .max_core_instance_size(4 * MIB);
    // Resetting a few dirty pages, instead of faulting them in again, makes instantiation three
    // times cheaper.
    config
        .pagemap_scan(Enabled::Auto)
        .linear_memory_keep_resident(MIB)
        .table_keep_resident(64 * KIB);
    // Bounds the cost of those resident pages, and of the images that unused slots still map.
    config.max_unused_warm_slots(32);
    config
}
