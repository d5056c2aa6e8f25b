//! One version of one app: compiled, described, validated and ready to be called.

use std::{collections::BTreeMap, fs, sync::Arc};

use wasmpane_model::{
    AppId, Diagnostics, Digest, LedgerReservation, Origin, PlaceholderResolver, ResourceOwner,
    SettingValue,
    manifest::{
        raw::{RawManifest, RawNeeds},
        validated::ValidatedManifest,
    },
};
use wasmpane_runtime::{CallError, ComponentSource, DescribedApp, FileFingerprint, SandboxedApp};

use crate::catalog::{
    config::{AppConfig, AppLocation, SharedConfig, ViewMode},
    services::CatalogServices,
};

/// With more apps than this, loads are not logged, because those lines would hide the warnings.
const MAX_LOGGED_APP_COUNT: usize = 100;

/// An app that has passed validation and can be served.
pub struct LoadedApp {
    /// The identity that owns its storage.
    pub id: AppId,
    /// The operator's configuration, against which it was validated.
    pub config: AppConfig,
    /// Its validated tools, resources and prompts.
    pub validated: ValidatedManifest,
    /// The capabilities that it declares, with placeholders resolved.
    pub needs: RawNeeds,
    /// The handle through which it is called.
    pub sandboxed: SandboxedApp,
    /// Declarations that are valid but probably unintended.
    pub warnings: Diagnostics,
    /// The origins that its views may reach, sorted and without duplicates.
    pub view_origins: Vec<Origin>,
    pub(super) shared_config: Arc<SharedConfig>,
    /// The configured settings, with the manifest's defaults applied.
    pub(super) resolved_settings: BTreeMap<String, SettingValue>,
    pub(super) component: DescribedComponent,
    pub(super) services: Arc<CatalogServices>,
    /// The memory of the manifest in all its forms, and of its entries in the endpoints' indexes.
    pub(super) manifest_reservation: LedgerReservation,
}

/// The properties of a component that do not depend on the configuration.
#[derive(Clone)]
pub(super) struct DescribedComponent {
    /// The location that it was loaded from. This differs from the location in the app's
    /// configuration while a newer version fails to load.
    pub location: AppLocation,
    pub source: ComponentSource,
    pub description: Arc<DescribedApp>,
    /// The fingerprint that its file had before it was read, if `location` is a file.
    pub fingerprint: Option<FileFingerprint>,
}

/// Returns the fingerprint of the file at `location`, or `None` if there is no such file.
pub(super) fn read_fingerprint(location: &AppLocation) -> Option<FileFingerprint> {
    let AppLocation::File(path) = location else {
        return None;
    };
    let metadata = fs::metadata(path).ok()?;
    Some(FileFingerprint::from_metadata(&metadata))
}

impl LoadedApp {
    /// Returns the manifest as the app declared it, without validation.
    #[inline]
    pub fn raw_manifest(&self) -> &RawManifest {
        &self.component.description.manifest
    }

    /// Returns the digest of the app's component.
    #[inline]
    pub fn digest(&self) -> Digest {
        self.component.description.digest
    }

    /// Releases the app's share of `server.memory`, and keeps only its component and raw manifest.
    pub fn into_description(self) -> Arc<DescribedApp> {
        self.component.description
    }

    /// Returns whether loading `config` with `shared_config` would produce this same app.
    pub fn is_up_to_date(&self, config: &AppConfig, shared_config: &SharedConfig) -> bool {
        self.config == *config
            && *self.shared_config == *shared_config
            && self.component.location == config.location
            && self.component.fingerprint == read_fingerprint(&config.location)
    }

    /// Returns the resolver for placeholders in the view policies that the app returns at run time.
    pub(crate) fn placeholder_resolver(&self) -> PlaceholderResolver<'_> {
        PlaceholderResolver {
            settings: &self.resolved_settings,
            vars: &self.shared_config.vars,
        }
    }

    /// Returns whether `config` revokes a grant, a secret or the trust in the app's views, or
    /// requires an additional scope.
    pub(super) fn is_restricted_by(&self, config: &AppConfig) -> bool {
        let old_grants = &self.config.allow;
        let new_grants = &config.allow;
        let keeps_grants = is_subset(&old_grants.http, &new_grants.http)
            && is_subset(&old_grants.private, &new_grants.private)
            && is_subset(&old_grants.view, &new_grants.view)
            && is_subset(&old_grants.dirs, &new_grants.dirs);
        !keeps_grants
            || !is_subset(&config.scopes, &self.config.scopes)
            || (self.config.view == ViewMode::Trusted && config.view == ViewMode::Confined)
            || self.has_secret_removed_by(config)
    }

    /// Returns whether the app holds a configured secret that `config` no longer has.
    fn has_secret_removed_by(&self, config: &AppConfig) -> bool {
        self.resolved_settings.iter().any(|(name, value)| {
            matches!(value, SettingValue::Secret(_))
                && self.config.settings.contains_key(name)
                && !config.settings.contains_key(name)
        })
    }

    /// Returns the owner of the resources that the app uses for no particular caller.
    pub(crate) fn resource_owner(&self) -> ResourceOwner {
        ResourceOwner::for_tenant(&self.id.tenant).with_app(&self.id.name)
    }

    /// Charges `size_bytes` of host memory to `owner`, in `server.memory`.
    pub(crate) fn reserve_memory(
        &self,
        owner: ResourceOwner,
        size_bytes: usize,
    ) -> Result<LedgerReservation, CallError> {
        self.services.sandbox().reserve_memory(owner, size_bytes)
    }

    /// Returns the estimated memory of the app's manifest, which also bounds its lists.
    pub(super) fn manifest_bytes(&self) -> usize {
        self.manifest_reservation.amount()
    }

    /// Runs `work` on the current thread, and bills its CPU time to the app.
    pub(super) fn bill_cpu_time<T>(&self, work: impl FnOnce() -> T) -> T {
        let meter = self.services.sandbox().get_usage_meter(&self.id.tenant);
        meter.bill_cpu_time(&self.id.name, work)
    }

    /// Returns the component that was pulled for this app, if `config` has the same reference and
    /// trusted keys.
    ///
    /// A tag is resolved only once, so that neither an unrelated configuration change nor the app
    /// itself can cause an upgrade.
    pub(super) fn find_pulled_component(&self, config: &AppConfig) -> Option<ComponentSource> {
        let is_same_pull = matches!(config.location, AppLocation::Oci(_))
            && self.component.location == config.location
            && self.config.trusted_keys == config.trusted_keys;
        is_same_pull.then(|| self.component.source.clone())
    }

    /// Logs that the app is now served as one of `app_count` apps, and logs its warnings.
    pub(super) fn log_load(&self, app_count: usize) {
        let tenant = &*self.id.tenant;
        let app = &*self.id.name;
        if app_count <= MAX_LOGGED_APP_COUNT {
            let version = &self.raw_manifest().version;
            tracing::info!(tenant, app, version, "loaded {}", self.config.location);
        }
        if !self.view_origins.is_empty() {
            let origins: Vec<_> = self.view_origins.iter().map(Origin::to_string).collect();
            tracing::info!(tenant, app, "its views may reach {}", origins.join(", "));
        }
        for warning in self.warnings.messages() {
            tracing::warn!(tenant, app, "{warning}");
        }
        let is_confined = app_count > 1 && self.config.view == ViewMode::Confined;
        if is_confined && self.has_view_needing_origin() {
            tracing::warn!(
                tenant,
                app,
                "a view requests a device permission or a domain, which a confined view cannot \
                 have on an endpoint with other apps; set `view = \"trusted\"` under \
                 [apps.{app}], or use /apps/{app}/mcp"
            );
        }
    }

    fn has_view_needing_origin(&self) -> bool {
        self.validated
            .resources
            .iter()
            .filter_map(|resource| resource.as_view())
            .any(|view| view.policy.needs_own_origin())
    }
}

fn is_subset<T: PartialEq>(subset: &[T], superset: &[T]) -> bool {
    subset.iter().all(|item| superset.contains(item))
}
