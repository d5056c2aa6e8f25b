//! The configuration of a sandbox.

use std::path::PathBuf;
use std::sync::Arc;

use wasmpane_model::services::{AppLogSink, ComponentStore, KeyValueStore};

/// The arguments of [`Sandbox::new`](crate::Sandbox::new).
pub struct SandboxOptions {
    /// A private directory. Compiled code and manifests are cached in its `cache` subdirectory.
    pub data_directory: PathBuf,
    /// What is reused between calls.
    pub instance_mode: InstanceMode,
    /// The limits of all apps together.
    pub limits: ServerLimits,
    /// The program that compiles uploaded and pulled components, run as
    /// `<program> compile --seconds N --bytes N [--compact]`. It must call
    /// [`compile_standard_input`](crate::compile_standard_input) of this version of the crate, and
    /// it must be trusted: its output is run as machine code. With `None`, loading an upload fails,
    /// and a pulled component is compiled in this process.
    pub compiler_program: Option<PathBuf>,
    /// Backs the `wasmpane:app/storage` interface.
    pub key_value_store: Arc<dyn KeyValueStore>,
    /// Provides the bytes of uploaded components.
    pub component_store: Arc<dyn ComponentStore>,
    /// Receives the `guest`, `denial` and `fault` log lines of level `Info` and above, whatever the
    /// `tracing` level is. Lines of the default tenant's apps are not sent to it.
    pub app_log_sink: Option<Arc<dyn AppLogSink>>,
}

/// What the sandbox reuses between calls.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum InstanceMode {
    /// An instance is kept for the next call of the same caller, unless the caller is anonymous.
    Warm,
    /// Every call gets a new instance.
    Fresh,
    /// Like `Fresh`, for apps that are rebuilt often: compiled functions are cached in memory.
    Editing,
}

/// The limits of all apps together.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ServerLimits {
    /// The maximum private memory of all instances and of the host's reservations, in bytes.
    pub memory_bytes: usize,
    /// The maximum number of concurrent calls.
    pub concurrency: usize,
    /// The maximum number of calls that wait for a server permit, or for one tenant's permits.
    pub queue_length: usize,
    /// The maximum number of concurrent calls of one tenant.
    pub tenant_concurrency: usize,
}
