//! The entry point of the crate.

use std::path::Path;
use std::sync::Arc;

use wasmpane_model::{Digest, LedgerReservation, ResourceOwner, TenantName};

use crate::app::SandboxedApp;
use crate::describe::{self, DescribedApp};
use crate::error::CallError;
use crate::options::SandboxOptions;
use crate::setup::{AppPermissions, AppSetup};
use crate::shared::SandboxResources;
use crate::usage::UsageMeter;

/// A WebAssembly engine with the caches, limits and threads that its apps share.
///
/// Its tasks and threads end when it and all its [`SandboxedApp`]s have been dropped.
pub struct Sandbox {
    resources: Arc<SandboxResources>,
}

impl Sandbox {
    /// Starts the engine.
    ///
    /// The number of apps whose code stays loaded depends on the process's limit on open files,
    /// which is read here. A server should raise that limit first.
    ///
    /// # Errors
    ///
    /// Fails if the engine or its ticker thread cannot be created.
    ///
    /// # Panics
    ///
    /// Panics outside a tokio runtime.
    pub fn new(options: SandboxOptions) -> anyhow::Result<Arc<Self>> {
        let resources = Arc::new(SandboxResources::new(options)?);
        Ok(Arc::new(Self { resources }))
    }

    /// The value of [`SandboxOptions::data_directory`].
    pub fn data_directory(&self) -> &Path {
        &self.resources.options.data_directory
    }

    /// Returns the meter that counts the usage of `tenant`'s apps.
    pub fn get_usage_meter(&self, tenant: &TenantName) -> Arc<UsageMeter> {
        let limiters = self.resources.get_tenant_limiters(tenant);
        limiters.usage_meter.clone()
    }

    /// Charges `size_bytes` of host memory to `owner` until the reservation is dropped. Instances
    /// are charged to the same ledger, `server.memory`, and idle ones are evicted if necessary.
    ///
    /// # Errors
    ///
    /// Fails with [`CallError::Overloaded`] if `owner` would exceed its fair share.
    pub fn reserve_memory(
        &self,
        owner: ResourceOwner,
        size_bytes: usize,
    ) -> Result<LedgerReservation, CallError> {
        let budget = &self.resources.memory_budget;
        budget.reserve_memory(owner, size_bytes)
    }

    /// Returns an app's manifest, from the cache or by compiling the app and calling its `describe`
    /// export.
    ///
    /// # Errors
    ///
    /// Fails if the component cannot be read, compiled or linked, or if `describe` fails. The error
    /// does not name the app; the caller adds that.
    pub async fn describe_app(&self, setup: &AppSetup) -> anyhow::Result<DescribedApp> {
        describe::describe_app(&self.resources, setup).await
    }

    /// Deletes the compiled code and the cached manifest of the component with `digest`. Returns
    /// `false`, and deletes nothing, if an app still uses it. Blocks on disk I/O.
    pub fn remove_cached_component(&self, digest: &Digest) -> bool {
        self.resources
            .component_cache
            .remove_unused_component(digest)
    }

    /// Combines a `described` app with its settings and permissions. No code is loaded until the
    /// first call.
    pub fn create_app(
        &self,
        setup: AppSetup,
        described: &DescribedApp,
        permissions: AppPermissions,
    ) -> SandboxedApp {
        let resources = self.resources.clone();
        SandboxedApp::new(resources, setup, described.clone(), &permissions)
    }
}
