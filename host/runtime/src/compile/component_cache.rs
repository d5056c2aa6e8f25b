//! Loads a component's code from memory, from the disk cache, or by compiling it. Apps whose
//! components have the same digest share the code.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Instant;

use anyhow::{Context, ensure};
use parking_lot::Mutex;
use tokio::task::spawn_blocking;
use wasmpane_model::services::ComponentStore;
use wasmpane_model::{AppLimits, Digest, ResourceOwner};
use wasmtime::Engine;
use wasmtime::component::{Component, Linker};

use crate::compile::component_file::{get_file_digest, read_component_file};
use crate::compile::disk_cache::{DiskCache, DiskCacheKey};
use crate::compile::engine::MemoryLayout;
use crate::compile::link::LinkedComponent;
use crate::compile::machine_code::{MachineCode, load_cached_code};
use crate::compile::prune::prune_cache_directory;
use crate::compile::slots::CompilerSlots;
use crate::compile::validate::validate_component_size;
use crate::instance_state::{InstanceState, create_linker};
use crate::limits::{FairQueue, LimitScope, WaitClass};
use crate::options::SandboxOptions;
use crate::setup::{AppSetup, ComponentSource};

/// One compilation already uses every core. A second keeps small apps from waiting for a large one.
const MAX_IN_PROCESS_COMPILATIONS: usize = 2;
/// A compiler process becomes preemptible after `compile_time` divided by this. By default that is
/// 15 s, in which the largest legitimate apps compile.
const TIME_SLICE_DIVISOR: u32 = 8;

/// All components that the sandbox knows.
pub(crate) struct ComponentCache {
    pub(crate) disk_cache: DiskCache,
    linker: Linker<InstanceState>,
    layout: MemoryLayout,
    /// A hash of what compiled code depends on: wasmtime's version and settings, and the processor.
    compatibility_hash: u64,
    component_store: Arc<dyn ComponentStore>,
    compiler_program: Option<PathBuf>,
    /// Separate from `compiler_slots`, so that the operator's files never wait for a tenant.
    in_process_permits: Arc<FairQueue>,
    compiler_slots: CompilerSlots,
    handles: Mutex<HashMap<Digest, Weak<ComponentHandle>>>,
}

/// A reference to a component. It keeps the code from being pruned from the disk cache, but does
/// not keep the code in memory. There is at most one handle per digest.
pub(crate) struct ComponentHandle {
    pub(crate) digest: Digest,
    /// Locked for a whole load, so that concurrent loads of one component compile it only once.
    code: tokio::sync::Mutex<ResidentCode>,
}

/// The forms of a component's code that are in memory.
#[derive(Default)]
struct ResidentCode {
    /// Alive while a pool or a call uses it.
    linked: Weak<LinkedComponent>,
    /// The only copy of code that could not be written to the disk cache.
    uncached: Option<Arc<MachineCode>>,
}

impl ComponentCache {
    pub(crate) fn new(
        engine: &Engine,
        layout: MemoryLayout,
        options: &SandboxOptions,
    ) -> anyhow::Result<Self> {
        // The hash is part of file names, so the hasher must not have a random seed.
        let hasher = BuildHasherDefault::<DefaultHasher>::new();
        Ok(Self {
            disk_cache: DiskCache::new(&options.data_directory),
            linker: create_linker(engine)?,
            layout,
            compatibility_hash: hasher.hash_one(engine.precompile_compatibility_hash()),
            component_store: options.component_store.clone(),
            compiler_program: options.compiler_program.clone(),
            in_process_permits: FairQueue::work_conserving(
                LimitScope::Server,
                MAX_IN_PROCESS_COMPILATIONS,
            ),
            compiler_slots: CompilerSlots::new(),
            handles: Mutex::default(),
        })
    }

    /// Returns the handle of the component that `source` currently contains. Blocks on disk I/O.
    pub(crate) fn identify_component(
        &self,
        source: &ComponentSource,
        limits: &AppLimits,
    ) -> anyhow::Result<Arc<ComponentHandle>> {
        let digest = match source {
            ComponentSource::File(path) | ComponentSource::Pulled(path) => {
                get_file_digest(path, limits, &self.disk_cache)?
            }
            ComponentSource::Upload(digest) => {
                // Checked even if the code is cached, because the cache entry can be removed.
                self.get_compiler_program()?;
                *digest
            }
        };
        let mut handles = self.handles.lock();
        if let Some(handle) = handles.get(&digest).and_then(Weak::upgrade) {
            return Ok(handle);
        }
        let handle = Arc::new(ComponentHandle {
            digest,
            code: Default::default(),
        });
        handles.insert(digest, Arc::downgrade(&handle));
        Ok(handle)
    }

    /// Whether the disk cache has an entry for the code, valid or not. Blocks on disk I/O.
    pub(crate) fn has_cached_code(&self, handle: &ComponentHandle) -> bool {
        let path = self.disk_cache.get_entry_path(&self.build_code_key(handle));
        path.is_some_and(|path| path.exists())
    }

    /// Returns the code of `handle`. If it is not cached, it is compiled from `setup.source`.
    pub(crate) async fn load_component(
        self: &Arc<Self>,
        handle: &Arc<ComponentHandle>,
        setup: &AppSetup,
    ) -> anyhow::Result<Arc<LinkedComponent>> {
        let cache = self.clone();
        let handle = handle.clone();
        let setup = setup.clone();
        // In its own task, a compilation keeps its permit and stores its result even if the caller
        // is cancelled.
        tokio::spawn(async move { cache.load_under_lock(&handle, &setup).await }).await?
    }

    /// Removes old disk cache entries of components that have no handle. Blocks on disk I/O.
    pub(crate) fn prune_unused(&self) {
        let used_digests: Vec<_> = {
            let mut handles = self.handles.lock();
            handles.retain(|_, handle| handle.strong_count() > 0);
            handles.keys().copied().collect()
        };
        if let Some(root) = self.disk_cache.root_directory() {
            prune_cache_directory(root, &used_digests);
        }
    }

    /// Removes the disk cache entries of the component with `digest`, unless it has a handle.
    /// Returns whether it had none. Blocks on disk I/O.
    pub(crate) fn remove_unused_component(&self, digest: &Digest) -> bool {
        let handle = self.handles.lock().get(digest).cloned();
        if handle.is_some_and(|handle| handle.strong_count() > 0) {
            return false;
        }
        if let Some(root) = self.disk_cache.root_directory() {
            // After an error, the entries remain until they are pruned.
            let _ = std::fs::remove_dir_all(root.join(digest.to_string()));
        }
        true
    }

    async fn load_under_lock(
        self: &Arc<Self>,
        handle: &ComponentHandle,
        setup: &AppSetup,
    ) -> anyhow::Result<Arc<LinkedComponent>> {
        let mut resident = handle.code.lock().await;
        if let Some(linked) = resident.linked.upgrade() {
            return Ok(linked);
        }
        let linked = match self
            .load_compiled(handle, resident.uncached.clone())
            .await?
        {
            Some(component) => LinkedComponent::new(&self.linker, &component)?,
            None => {
                let code = Arc::new(self.compile_source(handle.digest, setup).await?);
                // Linking comes first, so that code which cannot run is not cached.
                let component = self.deserialize_code(code.clone()).await?;
                let linked = LinkedComponent::new(&self.linker, &component)?;
                let is_cached = self.write_code(handle, code.clone()).await?;
                resident.uncached = if is_cached { None } else { Some(code) };
                linked
            }
        };
        let linked = Arc::new(linked);
        resident.linked = Arc::downgrade(&linked);
        Ok(linked)
    }

    /// Loads code that was compiled earlier: `uncached` if there is any, or else the disk entry.
    async fn load_compiled(
        self: &Arc<Self>,
        handle: &ComponentHandle,
        uncached: Option<Arc<MachineCode>>,
    ) -> anyhow::Result<Option<Component>> {
        let cache = self.clone();
        let key = self.build_code_key(handle);
        let load = move || match uncached {
            Some(code) => code.to_component(cache.linker.engine()).ok(),
            None => load_cached_code(cache.linker.engine(), &cache.disk_cache, &key),
        };
        Ok(spawn_blocking(load).await?)
    }

    async fn deserialize_code(&self, code: Arc<MachineCode>) -> anyhow::Result<Component> {
        let engine = self.linker.engine().clone();
        spawn_blocking(move || code.to_component(&engine)).await?
    }

    /// Returns whether the disk cache stored `code`.
    async fn write_code(
        self: &Arc<Self>,
        handle: &ComponentHandle,
        code: Arc<MachineCode>,
    ) -> anyhow::Result<bool> {
        let cache = self.clone();
        let key = self.build_code_key(handle);
        Ok(spawn_blocking(move || cache.disk_cache.write_entry(&key, code.as_bytes())).await?)
    }

    async fn compile_source(
        &self,
        digest: Digest,
        setup: &AppSetup,
    ) -> anyhow::Result<MachineCode> {
        let owner = ResourceOwner::for_tenant(&setup.id.tenant).with_app(&setup.id.name);
        let is_in_process = match setup.source {
            ComponentSource::File(_) => true,
            ComponentSource::Pulled(_) => self.compiler_program.is_none(),
            ComponentSource::Upload(_) => false,
        };
        let start_compilation = || self.run_compiler(digest, setup, is_in_process);
        if is_in_process {
            let permits = &self.in_process_permits;
            let _permit = permits.acquire_permit(owner, WaitClass::Ordinary).await;
            return start_compilation().await;
        }
        let time_slice = setup.limits.compile_time / TIME_SLICE_DIVISOR;
        let slots = &self.compiler_slots;
        slots
            .run_compilation(owner, time_slice, start_compilation)
            .await
    }

    /// Reads the component only now, so that a compilation holds no memory while it waits.
    async fn run_compiler(
        &self,
        digest: Digest,
        setup: &AppSetup,
        is_in_process: bool,
    ) -> anyhow::Result<MachineCode> {
        let start_time = Instant::now();
        let bytes = self.read_source(digest, setup).await?;
        let code = if is_in_process {
            let engine = self.linker.engine().clone();
            spawn_blocking(move || MachineCode::compile_in_process(&engine, &bytes)).await??
        } else {
            let program = self.get_compiler_program()?;
            let cpu_time_limit = setup.limits.compile_time;
            MachineCode::compile_in_child(program, &bytes, self.layout, cpu_time_limit).await?
        };
        tracing::info!(app = %setup.id.name, "compiled in {:.2?}", start_time.elapsed());
        Ok(code)
    }

    /// Returns the bytes of the component with `digest`, from `setup.source`.
    async fn read_source(&self, digest: Digest, setup: &AppSetup) -> anyhow::Result<Vec<u8>> {
        let limits = setup.limits;
        match setup.source.clone() {
            ComponentSource::File(path) | ComponentSource::Pulled(path) => {
                let read = spawn_blocking(move || {
                    let bytes = read_component_file(&path, &limits)?;
                    ensure!(
                        Digest::compute(&bytes) == digest,
                        "the file changed while it was in use"
                    );
                    Ok(bytes)
                });
                read.await?
            }
            ComponentSource::Upload(_) => {
                let bytes = self.component_store.load_component(&digest).await?;
                validate_component_size(bytes.len() as u64, &limits)?;
                Ok(bytes)
            }
        }
    }

    fn get_compiler_program(&self) -> anyhow::Result<&Path> {
        self.compiler_program.as_deref().context(
            "uploaded apps are compiled in a child process, and this host has no compiler \
             program; set `compiler_program` to the path of the wasmpane binary",
        )
    }

    fn build_code_key(&self, handle: &ComponentHandle) -> DiskCacheKey {
        let name = format_args!("code-{:016x}", self.compatibility_hash);
        DiskCacheKey::for_artifact(&handle.digest, name)
    }
}
