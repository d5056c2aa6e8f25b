//! Produces and loads machine code. Wasmtime runs deserialized code without validating it, so this
//! module controls which bytes can reach deserialization.
#![expect(unsafe_code, reason = "wasmtime cannot validate compiled code")]

use std::path::Path;
use std::time::Duration;

use anyhow::anyhow;
use wasmtime::Engine;
use wasmtime::component::Component;

use crate::compile::child_process::run_compiler;
use crate::compile::disk_cache::{DiskCache, DiskCacheKey};
use crate::compile::engine::MemoryLayout;
use crate::compile::validate::validate_component_format;

/// The unmodified output of `Engine::precompile_component`.
pub(super) struct MachineCode(Vec<u8>);

impl MachineCode {
    /// Blocks, and uses every core.
    pub(super) fn compile_in_process(engine: &Engine, component: &[u8]) -> anyhow::Result<Self> {
        validate_component_format(component)?;
        let code = engine
            .precompile_component(component)
            .map_err(|error| anyhow!("the component is not valid ({error:#}); build it again"))?;
        Ok(Self(code))
    }

    /// `program` must be the sandbox's `compiler_program`, whose output is trusted.
    pub(super) async fn compile_in_child(
        program: &Path,
        component: &[u8],
        layout: MemoryLayout,
        cpu_time_limit: Duration,
    ) -> anyhow::Result<Self> {
        let code = run_compiler(program, component, layout, cpu_time_limit).await?;
        Ok(Self(code))
    }

    pub(super) fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub(super) fn to_component(&self, engine: &Engine) -> anyhow::Result<Component> {
        // SAFETY: the bytes come from `precompile_component`, in this process or in the trusted
        // compiler program.
        let result = unsafe { Component::deserialize(engine, &self.0) };
        result
            .map_err(|error| anyhow!("the component exceeds the limits of an instance: {error:#}"))
    }
}

/// Loads the code under `key`, if the entry exists and is valid. Blocks on disk I/O.
pub(super) fn load_cached_code(
    engine: &Engine,
    cache: &DiskCache,
    key: &DiskCacheKey,
) -> Option<Component> {
    let path = cache.verify_entry(key)?;
    // SAFETY: only this user can write to the cache, and only `MachineCode` is written under a code
    // key. The checksum has just matched. The file does not change while it is mapped, because
    // entries are only replaced by renaming.
    if let Ok(component) = unsafe { Component::deserialize_file(engine, path) } {
        return Some(component);
    }
    // A file system that is mounted `noexec` rejects the mapping, but a copy in memory works.
    MachineCode(cache.read_entry(key)?)
        .to_component(engine)
        .ok()
}
