//! The limits of an instance that the operator does not configure.
//!
//! Toolchains use one memory, up to three tables and, for Python, some dozens of core instances.
//! The limits leave a margin for components that are composed of several.

use wasmpane_model::AppLimits;

pub(crate) const MAX_MEMORIES: u32 = 4;
pub(crate) const MAX_TABLES: u32 = 8;
pub(crate) const MAX_TABLE_ELEMENTS: usize = 100_000;
pub(crate) const MAX_CORE_INSTANCES: u32 = 1000;
pub(crate) const MAX_STACK_BYTES: usize = 1 << 20;

/// The maximum size of one stream write, one set of HTTP headers or one outgoing body chunk.
pub(crate) const MAX_BUFFER_BYTES: usize = 64 << 10;
/// An instance that ends a call with more handles is not reused: it leaks them, and some may be
/// open files.
pub(crate) const MAX_WARM_HANDLES: usize = 64;
const MAX_HANDLES: usize = 1024;

/// Returns how many WASI resources (streams, files, timers and so on) an instance may hold. Each
/// holds at most two buffers of host memory, so `limits.memory` bounds that memory too.
pub(crate) fn compute_handle_limit(limits: &AppLimits) -> usize {
    (limits.memory / (2 * MAX_BUFFER_BYTES)).clamp(MAX_WARM_HANDLES, MAX_HANDLES)
}
