//! The resource limits of one app.

use std::time::Duration;

const MIB: usize = 1 << 20;

/// The resource limits of one app.
///
/// The field names are the configuration keys under `limits`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct AppLimits {
    /// The timeout of one call.
    pub time: Duration,
    /// The maximum memory of one instance in bytes, including the host resources that it owns.
    pub memory: usize,
    /// The maximum size of a reply or a manifest, in bytes.
    pub reply: usize,
    /// The maximum size of the `.wasm` file, in bytes.
    pub component: usize,
    /// The maximum total size of the app's stored keys and values across all users, in bytes.
    pub storage: usize,
    /// The maximum total size of the app's writable directories, in bytes.
    pub files: usize,
    /// The maximum number of calls in flight, whether they compute or wait for I/O.
    pub concurrency: usize,
    /// The maximum number of calls that wait for a concurrency permit.
    pub queue: usize,
    /// The idle time after which the app's instances, code and HTML are released from memory.
    pub idle: Duration,
    /// The maximum CPU time for compiling an uploaded or pulled component. Its configuration key
    /// is `tenants.compile_time`.
    pub compile_time: Duration,
}

impl Default for AppLimits {
    fn default() -> Self {
        Self {
            time: Duration::from_secs(30),
            memory: 256 * MIB,
            reply: 16 * MIB,
            component: 128 * MIB,
            storage: 64 * MIB,
            files: 1024 * MIB,
            // One caller's share of this exceeds 1,000. CPU time and memory have their own bounds.
            concurrency: 1536,
            queue: 1024,
            idle: Duration::from_secs(60),
            // The largest legitimate apps, which embed an interpreter, need a tenth of this.
            compile_time: Duration::from_mins(2),
        }
    }
}
