//! Keeps a tenant's catalog equal to its deployments in the store.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
    time::Duration,
};

use tokio::sync::{Mutex, Notify};
use tokio_util::task::AbortOnDropHandle;
use wasmpane_mcp::catalog::{AppConfig, AppLocation, Catalog};
use wasmpane_model::{
    AppId, AppLimits, AppName, SettingValue, TenantId, sanitize_text,
    services::{AppLogLevel, AppLogSink},
};
use wasmpane_runtime::DescribedApp;
use wasmpane_store::Deployment;

use crate::tenancy::{compiled_code::CompiledCodeTracker, services::TenantServices};

/// A failed load is retried with exponential backoff, because its cause may be transient.
const INITIAL_RETRY_DELAY: Duration = Duration::from_millis(500);
const MAX_RETRY_DELAY: Duration = Duration::from_mins(5);

/// Loads a tenant's deployments on first use, and reloads them when they change.
pub(crate) struct DeploymentLoader {
    synchronizer: Arc<CatalogSynchronizer>,
    /// Started by the first authenticated request, so that other clients cannot trigger a load.
    reload_task: OnceLock<AbortOnDropHandle<()>>,
}

/// The state that the loader shares with its reload task.
struct CatalogSynchronizer {
    catalog: Arc<Catalog>,
    services: Arc<TenantServices>,
    /// Stores one notification, so a change during a load causes another load.
    reload_requested: Notify,
    /// Held from reading the store to setting the catalog's configuration, so that an older state
    /// never replaces a newer one. It is not held while apps load.
    config_lock: Mutex<()>,
    /// For each app that is not served as it is stored, the reason.
    load_errors: parking_lot::Mutex<BTreeMap<AppName, String>>,
    compiled_code: CompiledCodeTracker,
}

/// A tenant's deployments in the store. A tenant that was removed has none.
#[derive(Default)]
struct StoredDeployments {
    tenant_id: TenantId,
    deployments: Vec<Deployment>,
}

impl DeploymentLoader {
    pub(super) fn new(catalog: Arc<Catalog>, services: Arc<TenantServices>) -> Arc<Self> {
        let synchronizer = Arc::new(CatalogSynchronizer {
            catalog,
            services,
            reload_requested: Notify::new(),
            config_lock: Mutex::new(()),
            load_errors: parking_lot::Mutex::default(),
            compiled_code: CompiledCodeTracker::default(),
        });
        Arc::new(Self {
            synchronizer,
            reload_task: OnceLock::new(),
        })
    }

    /// Starts the reload task if necessary, and waits until its first load is complete.
    pub async fn wait_until_loaded(&self) {
        self.reload_task.get_or_init(|| {
            AbortOnDropHandle::new(tokio::spawn(self.synchronizer.clone().run_reload_loop()))
        });
        let catalog = &self.synchronizer.catalog;
        if !catalog.is_loaded() {
            // Boxed, so that this cold path does not enlarge every request's future.
            Box::pin(catalog.wait_for_snapshot()).await;
        }
    }

    pub(super) fn is_started(&self) -> bool {
        self.reload_task.get().is_some()
    }

    /// Makes the reload task read the store again, without waiting for it.
    pub(super) fn request_reload(&self) {
        self.synchronizer.reload_requested.notify_one();
    }

    /// Serves what the store holds now. The reload task retries whatever fails.
    pub async fn reload_now(&self) {
        if !self.synchronizer.synchronize_catalog().await {
            self.request_reload();
        }
    }

    /// Loads `deployment` as it would be served, without serving it.
    ///
    /// Returns `None` if it has no version yet, and an error if it fails to load.
    pub async fn load_dry_run(
        &self,
        tenant_id: TenantId,
        deployment: &Deployment,
    ) -> anyhow::Result<Option<Arc<DescribedApp>>> {
        let Some(config) = self.synchronizer.build_app_config(tenant_id, deployment)? else {
            return Ok(None);
        };
        self.synchronizer.compiled_code.add_candidate(deployment);
        let shared_config = self.synchronizer.services.shared_config.clone();
        let app = self
            .synchronizer
            .catalog
            .validate_app(config, shared_config)
            .await?;
        // The load that follows needs the same share of memory.
        Ok(Some(app.into_description()))
    }

    /// Deletes the compiled code of rejected uploads and of removed versions.
    pub async fn remove_unused_code(&self) {
        self.synchronizer.remove_unused_code().await;
    }

    /// Returns the load error of `app`, if any, and the warnings of the version that is served.
    pub fn list_warnings(&self, app: &AppName) -> Vec<String> {
        let mut warnings = Vec::new();
        if let Some(message) = self.synchronizer.load_errors.lock().get(app) {
            warnings.push(message.clone());
        }
        if let Some(snapshot) = self.synchronizer.catalog.current_snapshot()
            && let Some(served_app) = snapshot.get_app(app)
        {
            warnings.extend_from_slice(served_app.warnings.messages());
        }
        warnings
    }
}

impl CatalogSynchronizer {
    async fn run_reload_loop(self: Arc<Self>) {
        let mut retry_delay = INITIAL_RETRY_DELAY;
        loop {
            if self.synchronize_catalog().await {
                retry_delay = INITIAL_RETRY_DELAY;
                self.reload_requested.notified().await;
            } else {
                let _ = tokio::time::timeout(retry_delay, self.reload_requested.notified()).await;
                retry_delay = MAX_RETRY_DELAY.min(retry_delay * 2);
            }
        }
    }

    /// Applies the stored deployments to the catalog. Returns whether all are served as stored.
    async fn synchronize_catalog(&self) -> bool {
        let Some(mut errors) = self.set_catalog_config().await else {
            return false;
        };
        // An app controls how long it loads, so the revocations of later changes apply meanwhile.
        let mut has_later_change = false;
        let apply_later_changes = async {
            loop {
                self.reload_requested.notified().await;
                has_later_change = true;
                while self.set_catalog_config().await.is_none() {
                    tokio::time::sleep(INITIAL_RETRY_DELAY).await;
                }
            }
        };
        let load = async { self.catalog.begin_load().await.load_and_publish().await };
        errors.extend(tokio::select! {
            load_errors = load => load_errors,
            never = apply_later_changes => never,
        });
        if has_later_change {
            self.reload_requested.notify_one();
        }

        let is_synchronized = errors.is_empty();
        self.replace_load_errors(errors);
        self.remove_unused_code().await;
        is_synchronized
    }

    /// Gives the stored deployments to the catalog, which applies their removals and revocations.
    /// Returns the errors of the invalid ones, or `None` if the store cannot be read.
    async fn set_catalog_config(&self) -> Option<BTreeMap<AppName, anyhow::Error>> {
        let _config_guard = self.config_lock.lock().await;
        let stored = match self.read_deployments().await {
            Ok(stored) => stored,
            Err(error) => {
                let tenant = self.catalog.tenant();
                tracing::warn!(%tenant, "cannot read the tenant's apps: {error:#}");
                return None;
            }
        };

        self.compiled_code.set_stored_versions(&stored.deployments);

        let mut configs = Vec::new();
        let mut errors = BTreeMap::new();
        for deployment in stored.deployments {
            match self.build_app_config(stored.tenant_id, &deployment) {
                Ok(Some(config)) => configs.push(config),
                Ok(None) => {}
                Err(error) => {
                    errors.insert(deployment.name, error);
                }
            }
        }
        let shared_config = self.services.shared_config.clone();
        self.catalog.set_config(configs, shared_config).await;
        Some(errors)
    }

    async fn remove_unused_code(&self) {
        let sandbox = self.catalog.services().sandbox();
        self.compiled_code
            .remove_unused_code(&self.services.store, sandbox)
            .await;
    }

    /// Also updates the store's limit on the tenant's data, which is its `bytes` quota less the
    /// size of these deployments.
    async fn read_deployments(&self) -> anyhow::Result<StoredDeployments> {
        let store = &self.services.store;
        let tenant = self.catalog.tenant();
        // The ID is read first, so a removed tenant's apps never get the ID of a later tenant.
        let Some(creation) = store.tenants().find_creation(tenant).await? else {
            return Ok(StoredDeployments::default());
        };
        let record = store
            .tenants()
            .find_tenant(tenant)
            .await?
            .unwrap_or_default();
        let quotas = record.quotas.with_defaults(self.services.settings.quotas);
        let deployments = store.deployments().list_deployments(tenant).await?;
        store
            .key_values()
            .set_tenant_data_limit(tenant, &deployments, &quotas);
        Ok(StoredDeployments {
            tenant_id: creation.id,
            deployments,
        })
    }

    /// Logs only the errors that differ from the previous load's, so that retries repeat none.
    fn replace_load_errors(&self, errors: BTreeMap<AppName, anyhow::Error>) {
        let tenant = self.catalog.tenant();
        let mut load_errors = self.load_errors.lock();
        let previous_errors = std::mem::take(&mut *load_errors);
        for (app, error) in errors {
            let message = sanitize_text(format_args!("it cannot be served as stored: {error:#}"));
            if previous_errors.get(&app) != Some(&message) {
                tracing::warn!(target: "fault", %app, %tenant, "{message}");
                self.services
                    .app_logs
                    .write_app_log(tenant, &app, AppLogLevel::Warning, &message);
            }
            load_errors.insert(app, message);
        }
    }

    /// Returns `None` if `deployment` has no version yet. Fails if a secret cannot be decrypted.
    fn build_app_config(
        &self,
        tenant_id: TenantId,
        deployment: &Deployment,
    ) -> anyhow::Result<Option<AppConfig>> {
        let Some(version) = deployment.get_current_version() else {
            return Ok(None);
        };
        let app_id = Deployment::build_app_id(self.catalog.tenant(), tenant_id, &deployment.name);
        let settings = self.build_app_settings(&app_id, deployment)?;
        let location = AppLocation::Upload(version.digest);
        let limits = AppLimits {
            compile_time: self.services.settings.compile_time,
            ..self.services.shared_config.limits
        };
        Ok(Some(AppConfig {
            allow: self
                .services
                .settings
                .restrict_grants(&deployment.config.allow),
            tenant_id,
            settings,
            prefix: deployment.config.prefix,
            scopes: deployment.config.scopes.clone(),
            ..AppConfig::new(app_id.name, app_id.source, location, limits)
        }))
    }

    /// Merges the plain settings and the decrypted secrets. A secret overrides a plain setting.
    fn build_app_settings(
        &self,
        app_id: &AppId,
        deployment: &Deployment,
    ) -> anyhow::Result<BTreeMap<String, SettingValue>> {
        let mut settings = BTreeMap::new();
        for (name, value) in &deployment.config.settings {
            settings.insert(name.clone(), SettingValue::Plain(value.clone()));
        }
        if !deployment.secrets.is_empty() {
            let cipher = self.services.store.secret_keys().load_cipher()?;
            for (name, encrypted) in &deployment.secrets {
                let secret = cipher.decrypt_secret(app_id, name, encrypted)?;
                settings.insert(name.clone(), SettingValue::Secret(secret));
            }
        }
        Ok(settings)
    }
}
