//! The tenants that are in memory. Each is activated by its first request and evicted when idle.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use parking_lot::RwLock;
use tokio::sync::{Semaphore, mpsc};
use wasmpane_mcp::catalog::{Catalog, CatalogServices, SharedConfig, TenantAppEvent};
use wasmpane_model::TenantName;
use wasmpane_store::Store;

use crate::{
    config::TenantSettings,
    tenancy::{
        app_logs::AppLogBuffer,
        services::TenantServices,
        tenant::{ActiveTenant, TenantPolicy},
    },
};

/// An unauthenticated client can request any tenant name. This limit on the resulting queries
/// leaves database connections for the active tenants.
const MAX_CONCURRENT_ACTIVATIONS: usize = 2;

/// The arguments of [`TenantRegistry::new`].
pub(crate) struct TenantRegistryOptions {
    pub store: Store,
    pub settings: TenantSettings,
    pub shared_config: Arc<SharedConfig>,
    /// The buffer that the sandbox writes app logs to.
    pub app_logs: Arc<AppLogBuffer>,
    pub default_catalog: Arc<Catalog>,
    /// Used to create the other tenants' catalogs.
    pub catalog_services: Arc<CatalogServices>,
    /// Where those catalogs send the changes that their apps raise.
    pub local_change_sender: mpsc::UnboundedSender<TenantAppEvent>,
}

/// Finds tenants by name.
pub(crate) struct TenantRegistry {
    pub services: Arc<TenantServices>,
    pub default_tenant: Arc<ActiveTenant>,
    /// All tenants in memory but the default one. Never locked across an `await`.
    active_tenants: RwLock<HashMap<TenantName, Arc<ActiveTenant>>>,
    activation_permits: Semaphore,
    /// Never reset, so that revoking the default tenant's last key does not disable authentication.
    has_seen_default_key: AtomicBool,
    catalog_services: Arc<CatalogServices>,
    local_change_sender: mpsc::UnboundedSender<TenantAppEvent>,
}

/// A tenant, with the policy that was current when it was looked up.
pub(crate) struct ResolvedTenant {
    pub tenant: Arc<ActiveTenant>,
    pub policy: Arc<TenantPolicy>,
}

impl TenantRegistry {
    /// Creates a registry that holds only the default tenant. Does not access the store.
    pub fn new(options: TenantRegistryOptions) -> Arc<Self> {
        let shared_config = options
            .settings
            .restrict_shared_config(&options.shared_config);
        let services = Arc::new(TenantServices {
            store: options.store,
            settings: options.settings,
            shared_config: Arc::new(shared_config),
            app_logs: options.app_logs,
            issuer_client: Arc::default(),
        });
        Arc::new(Self {
            default_tenant: ActiveTenant::new(options.default_catalog, services.clone()),
            services,
            active_tenants: RwLock::default(),
            activation_permits: Semaphore::new(MAX_CONCURRENT_ACTIVATIONS),
            has_seen_default_key: AtomicBool::new(false),
            catalog_services: options.catalog_services,
            local_change_sender: options.local_change_sender,
        })
    }

    /// Finds the tenant `name`, or the default tenant for `None`, and activates it if necessary.
    ///
    /// Returns `None` if there is no such tenant, and an error if the store is unavailable. An
    /// active tenant whose policy is cached needs no query.
    pub async fn resolve_tenant(
        &self,
        name: Option<&TenantName>,
    ) -> anyhow::Result<Option<ResolvedTenant>> {
        let name = name.unwrap_or(self.default_tenant.name());
        let tenant = match self.get_active_tenant(name) {
            Some(tenant) => Some(tenant),
            // Boxed, so that this cold path does not enlarge every request's future.
            None => Box::pin(self.activate_tenant(name)).await?,
        };
        let Some(tenant) = tenant else {
            return Ok(None);
        };
        tenant.mark_used();
        let policy = tenant.get_policy().await?;
        Ok(policy.map(|policy| ResolvedTenant { tenant, policy }))
    }

    /// Returns the tenant `name` if it is in memory.
    pub(super) fn get_active_tenant(&self, name: &TenantName) -> Option<Arc<ActiveTenant>> {
        if name.is_default_tenant() {
            return Some(self.default_tenant.clone());
        }
        self.active_tenants.read().get(name).cloned()
    }

    /// Returns the tenants in memory, without the default tenant.
    pub(super) fn list_active_tenants(&self) -> Vec<Arc<ActiveTenant>> {
        self.active_tenants.read().values().cloned().collect()
    }

    /// Adds the tenant `name` to the map if it exists in the store.
    ///
    /// The record that is read here is not cached as the tenant's policy: a change to it could be
    /// published before the tenant is in the map, and would then be missed.
    async fn activate_tenant(
        &self,
        name: &TenantName,
    ) -> anyhow::Result<Option<Arc<ActiveTenant>>> {
        let _permit = self.activation_permits.acquire().await?;
        if let Some(tenant) = self.get_active_tenant(name) {
            return Ok(Some(tenant));
        }
        if self
            .services
            .store
            .tenants()
            .find_tenant(name)
            .await?
            .is_none()
        {
            return Ok(None);
        }
        let mut active_tenants = self.active_tenants.write();
        let entry = active_tenants.entry(name.clone());
        Ok(Some(
            entry.or_insert_with(|| self.create_tenant(name)).clone(),
        ))
    }

    fn create_tenant(&self, name: &TenantName) -> Arc<ActiveTenant> {
        let catalog = Catalog::new(
            name.clone(),
            self.catalog_services.clone(),
            Some(self.local_change_sender.clone()),
        );
        ActiveTenant::new(catalog, self.services.clone())
    }

    /// Evicts each tenant that has had no request since the previous call, has none in progress,
    /// and has no unsaved usage.
    pub(super) fn evict_idle_tenants(&self) {
        let names: Vec<_> = self.active_tenants.read().keys().cloned().collect();
        for name in names {
            let was_used = self
                .get_active_tenant(&name)
                .is_some_and(|tenant| tenant.take_used_flag());
            if !was_used && self.remove_if_idle(&name).is_some() {
                tracing::debug!(tenant = %name, "dropped from memory while it is idle");
            }
        }
    }

    /// Returns the removed tenant, so that it is dropped after the lock is released.
    fn remove_if_idle(&self, name: &TenantName) -> Option<Arc<ActiveTenant>> {
        let mut active_tenants = self.active_tenants.write();
        let tenant = active_tenants.get(name)?;
        // A count of one is the map's own reference, which the write lock keeps from being cloned.
        if Arc::strong_count(tenant) > 1 || !tenant.is_idle() {
            return None;
        }
        active_tenants.remove(name)
    }

    /// Whether the default tenant has had an API key at any time that this process checked.
    pub fn has_seen_default_key(&self) -> bool {
        self.has_seen_default_key.load(Relaxed)
    }

    /// Queries the store, and updates [`Self::has_seen_default_key`].
    pub async fn detect_default_key(&self) -> anyhow::Result<()> {
        let api_keys = self.services.store.api_keys();
        if api_keys.has_keys(self.default_tenant.name()).await? {
            self.has_seen_default_key.store(true, Relaxed);
        }
        Ok(())
    }
}
