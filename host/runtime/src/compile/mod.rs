//! Compiles a component's bytes into code that is ready to instantiate, and caches that code.

mod child_main;
mod child_process;
mod component_cache;
mod component_file;
mod disk_cache;
mod engine;
mod fingerprint;
mod function_cache;
mod link;
mod machine_code;
mod prune;
mod slots;
mod validate;

pub use child_main::compile_standard_input;
pub(crate) use component_cache::{ComponentCache, ComponentHandle};
pub(crate) use disk_cache::DiskCacheKey;
pub use engine::MemoryLayout;
pub(crate) use engine::create_engine;
pub use fingerprint::FileFingerprint;
pub(crate) use link::{ExportIndexes, LinkedComponent};
