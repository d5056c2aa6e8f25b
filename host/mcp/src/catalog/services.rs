//! The dependencies that the catalogs of all tenants share.

use std::sync::Arc;

use wasmpane_runtime::Sandbox;

use crate::catalog::registry::RegistryClient;

/// The sandbox and the registry client of one host.
pub struct CatalogServices {
    sandbox: Arc<Sandbox>,
    pub(super) registry_client: Option<Arc<dyn RegistryClient>>,
}

impl CatalogServices {
    /// Creates the services. Without a `registry_client`, an `oci://` app fails to load.
    pub fn new(
        sandbox: Arc<Sandbox>,
        registry_client: Option<Arc<dyn RegistryClient>>,
    ) -> Arc<Self> {
        Arc::new(Self {
            sandbox,
            registry_client,
        })
    }

    /// Returns the sandbox in which all apps run.
    pub fn sandbox(&self) -> &Arc<Sandbox> {
        &self.sandbox
    }
}
