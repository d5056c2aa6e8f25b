//! Creates a [`LoadedApp`] from an [`AppConfig`]: fetches the component, has the sandbox describe
//! it, and validates its manifest against the configuration.

use std::sync::Arc;

use anyhow::{Context, bail};
use bytesize::ByteSize;
use tokio::sync::mpsc;
use wasmpane_model::{
    AppId, Diagnostics, GrantValidator, LedgerReservation, ManifestValidator, Origin,
    PlaceholderResolver, ResourceOwner, TenantName, manifest::raw::RawNeeds,
};
use wasmpane_runtime::{
    AppEvent, AppPermissions, AppSetup, ComponentSource, DescribedApp, SecretMasker,
};

use crate::catalog::{
    blocking::run_on_blocking_pool,
    config::{AppConfig, AppLocation, SharedConfig},
    loaded_app::{DescribedComponent, LoadedApp, read_fingerprint},
    services::CatalogServices,
};
use crate::memory_estimate::{
    estimate_manifest_parsing_bytes, estimate_raw_manifest_bytes, estimate_validated_manifest_bytes,
};

/// The thread on which a manifest is validated.
#[derive(Clone, Copy)]
pub(super) enum ValidationThread {
    /// The calling task's thread. This avoids a thread switch, but blocks other tasks.
    Current,
    /// A thread of the blocking pool.
    BlockingPool,
}

/// Loads the apps of one tenant.
#[derive(Clone)]
pub(super) struct AppLoader {
    pub tenant: TenantName,
    pub services: Arc<CatalogServices>,
    /// The channel on which the loaded apps report their changes.
    pub event_sender: mpsc::UnboundedSender<AppEvent>,
}

impl AppLoader {
    /// Compiles, describes and validates the app that `config` names. `previous` is the version
    /// that it will replace, if any.
    pub(super) async fn load_app(
        &self,
        previous: Option<&LoadedApp>,
        config: AppConfig,
        shared_config: Arc<SharedConfig>,
        validation_thread: ValidationThread,
    ) -> anyhow::Result<LoadedApp> {
        let component = self.load_component(previous, &config).await?;
        let location = config.location.clone();
        let result = match validation_thread {
            ValidationThread::Current => self.validate_component(component, config, shared_config),
            ValidationThread::BlockingPool => {
                let loader = self.clone();
                let validate = move || loader.validate_and_bill(component, config, shared_config);
                run_on_blocking_pool(validate).await
            }
        };
        result.map_err(|errors| errors.to_file_error(location))
    }

    /// Describes `app` again. Returns its new version, or `None` if its manifest has not changed.
    pub(super) async fn refresh_app(
        &self,
        app: Arc<LoadedApp>,
    ) -> anyhow::Result<Option<LoadedApp>> {
        let component = self.load_component(Some(&app), &app.config).await?;
        let loader = self.clone();
        let billed_app = app.clone();
        let validate_if_changed = move || {
            if *component.description.manifest == *app.raw_manifest() {
                return Ok(None);
            }
            let config = app.config.clone();
            match loader.validate_component(component, config, app.shared_config.clone()) {
                Ok(refreshed) => Ok(Some(refreshed)),
                Err(errors) => Err(errors.to_file_error(&app.config.location)),
            }
        };
        run_on_blocking_pool(move || billed_app.bill_cpu_time(validate_if_changed)).await
    }

    async fn load_component(
        &self,
        previous: Option<&LoadedApp>,
        config: &AppConfig,
    ) -> anyhow::Result<DescribedComponent> {
        // Read before the component, so that the next reload detects a concurrent write.
        let fingerprint = read_fingerprint(&config.location);
        let source = match previous.and_then(|app| app.find_pulled_component(config)) {
            Some(source) => source,
            None => self.resolve_source(config).await?,
        };
        let description = self.describe_component(config, source.clone()).await?;
        Ok(DescribedComponent {
            location: config.location.clone(),
            source,
            description: Arc::new(description),
            fingerprint,
        })
    }

    /// Returns the source from which the sandbox reads the app's component. A component in a
    /// registry is pulled first.
    pub(super) async fn resolve_source(
        &self,
        config: &AppConfig,
    ) -> anyhow::Result<ComponentSource> {
        match &config.location {
            AppLocation::File(path) => Ok(ComponentSource::File(path.clone())),
            AppLocation::Upload(digest) => Ok(ComponentSource::Upload(*digest)),
            AppLocation::Oci(reference) => self.pull_component(reference, config).await,
        }
    }

    async fn pull_component(
        &self,
        reference: &str,
        config: &AppConfig,
    ) -> anyhow::Result<ComponentSource> {
        let Some(registry_client) = &self.services.registry_client else {
            bail!(
                "cannot pull {reference}: this build has no OCI registry client; \
                 enable wasmpane's `oci` cargo feature"
            );
        };
        let trusted_keys = config.trusted_keys.as_deref();
        let pulled = registry_client
            .pull_component(reference, trusted_keys, config.limits.component)
            .await?;
        let signed = trusted_keys.is_some();
        tracing::info!(app = %config.name, signed, "pinned to {}", pulled.pinned_reference);
        Ok(ComponentSource::Pulled(pulled.path))
    }

    /// Compiles the component at `source` and returns its manifest, without validating it.
    pub(super) async fn describe_component(
        &self,
        config: &AppConfig,
        source: ComponentSource,
    ) -> anyhow::Result<DescribedApp> {
        let setup = self.create_setup(config, source);
        let result = self.services.sandbox().describe_app(&setup).await;
        result.with_context(|| format!("cannot load {}", config.location))
    }

    /// Applies a new configuration to the component of `app`, and returns the app to serve, if any.
    /// This can block for seconds.
    ///
    /// A revocation must take effect even if the app's new version fails to load. So if the
    /// component is invalid under the new configuration, `app` is kept only if nothing is revoked.
    pub(super) fn revalidate_with_config(
        &self,
        app: Arc<LoadedApp>,
        config: AppConfig,
        shared_config: Arc<SharedConfig>,
    ) -> Option<Arc<LoadedApp>> {
        if app.config == config && app.shared_config == shared_config {
            return Some(app);
        }
        // The component belongs to a removed tenant that had the same name.
        if config.tenant_id != app.config.tenant_id {
            return None;
        }
        // The component's signature was not verified against the new keys.
        if config.trusted_keys.is_some() && config.trusted_keys != app.config.trusted_keys {
            return None;
        }
        // The component must not get the data of another source.
        if config.source != app.config.source {
            return None;
        }
        let has_revocation = app.is_restricted_by(&config);
        match self.validate_and_bill(app.component.clone(), config, shared_config) {
            Ok(revalidated) => Some(Arc::new(revalidated)),
            Err(_) if has_revocation => None,
            Err(_) => Some(app),
        }
    }

    /// Runs [`Self::validate_component`], and bills its CPU time to the app.
    fn validate_and_bill(
        &self,
        component: DescribedComponent,
        config: AppConfig,
        shared_config: Arc<SharedConfig>,
    ) -> Result<LoadedApp, Diagnostics> {
        let meter = self.services.sandbox().get_usage_meter(&self.tenant);
        let name = config.name.clone();
        meter.bill_cpu_time(&name, || {
            self.validate_component(component, config, shared_config)
        })
    }

    /// Validates the manifest of `component` against the configuration, and creates the app in the
    /// sandbox. This blocks for seconds if the manifest is large.
    fn validate_component(
        &self,
        component: DescribedComponent,
        config: AppConfig,
        shared_config: Arc<SharedConfig>,
    ) -> Result<LoadedApp, Diagnostics> {
        let manifest = &*component.description.manifest;
        GrantValidator::validate_need_counts(&manifest.needs)?;

        // Until it can be measured, the validated manifest counts as much as the raw one.
        let raw_bytes = estimate_raw_manifest_bytes(manifest);
        let described_bytes = raw_bytes + component.description.count_uncached_html_bytes();
        let peak_bytes = described_bytes + raw_bytes + estimate_manifest_parsing_bytes(manifest);
        let mut manifest_reservation = self.reserve_manifest_memory(&config, peak_bytes)?;

        let mut errors = Diagnostics::default();
        let mut warnings = Diagnostics::default();
        let grant_validator = GrantValidator {
            app: &config.name,
            grants: &config.allow,
            settings: &config.settings,
            may_redeclare: component.description.has_read_state,
        };
        let resolved_settings = grant_validator.resolve_settings(&manifest.needs, &mut errors);
        let placeholders = PlaceholderResolver {
            settings: &resolved_settings,
            vars: &shared_config.vars,
        };
        let needs = resolve_needs(&manifest.needs, placeholders, &mut errors);
        grant_validator.validate_needs(&needs, &mut errors, &mut warnings);

        let mut view_origins = Vec::new();
        let mut manifest_validator = ManifestValidator {
            placeholders,
            default_policy: &shared_config.view_defaults,
            required_scopes: &config.scopes,
            errors: &mut errors,
            warnings: &mut warnings,
            view_origins: &mut view_origins,
        };
        let validated = manifest_validator.validate_manifest(manifest);
        view_origins.sort_by_cached_key(Origin::to_string);
        view_origins.dedup();
        grant_validator.validate_view_origins(&needs, &view_origins, &mut errors);
        errors.into_result(())?;

        let retained_bytes = described_bytes
            + estimate_validated_manifest_bytes(&validated)
            + SecretMasker::estimate_memory_bytes(resolved_settings.values());
        if !manifest_reservation.try_resize(retained_bytes) {
            // Placeholders or secrets are large. A new reservation can evict idle instances.
            manifest_reservation.shrink_to(0);
            manifest_reservation = self.reserve_manifest_memory(&config, retained_bytes)?;
        }

        // The guest receives only the settings that it declares.
        let mut setup = self.create_setup(&config, component.source.clone());
        setup.settings = resolved_settings.clone();
        setup
            .settings
            .retain(|name, _| needs.settings.iter().any(|setting| setting.name == *name));
        let id = setup.id.clone();
        let permissions = AppPermissions {
            declared: needs.clone(),
            granted: config.allow.clone(),
        };
        let sandbox = self.services.sandbox();
        let sandboxed = sandbox.create_app(setup, &component.description, permissions);
        Ok(LoadedApp {
            id,
            config,
            validated,
            needs,
            sandboxed,
            warnings,
            view_origins,
            shared_config,
            resolved_settings,
            component,
            services: self.services.clone(),
            manifest_reservation,
        })
    }

    fn reserve_manifest_memory(
        &self,
        config: &AppConfig,
        size_bytes: usize,
    ) -> Result<LedgerReservation, Diagnostics> {
        let owner = ResourceOwner::for_tenant(&self.tenant).with_app(&config.name);
        let result = self.services.sandbox().reserve_memory(owner, size_bytes);
        result.map_err(|_| {
            let mut errors = Diagnostics::default();
            let message = format!(
                "it needs {} of memory, which exceeds the app's share of server.memory; declare \
                 less, use smaller secrets, remove other apps, or raise server.memory",
                ByteSize(size_bytes as u64)
            );
            errors.add_message("the manifest", message);
            errors
        })
    }

    fn create_setup(&self, config: &AppConfig, source: ComponentSource) -> AppSetup {
        AppSetup {
            id: AppId {
                tenant: self.tenant.clone(),
                tenant_id: config.tenant_id,
                name: config.name.clone(),
                source: config.source.clone(),
            },
            source,
            limits: config.limits,
            settings: config.settings.clone(),
            event_sender: self.event_sender.clone(),
        }
    }
}

/// Copies `declared` with the placeholders in its HTTP origins resolved. An origin that cannot be
/// resolved is omitted, and recorded in `errors`.
fn resolve_needs(
    declared: &RawNeeds,
    placeholders: PlaceholderResolver<'_>,
    errors: &mut Diagnostics,
) -> RawNeeds {
    let mut needs = declared.clone();
    needs.http.clear();
    for origin in &declared.http {
        let result = placeholders.resolve_placeholders(origin);
        if let Some(resolved) = errors.record_error("needs.http", result) {
            needs.http.push(resolved);
        }
    }
    needs
}
