//! The configuration that a catalog is to serve, and what it revokes from the served apps.

use std::sync::Arc;

use crate::catalog::{
    config::{AppConfig, SharedConfig},
    loaded_app::LoadedApp,
    loader::AppLoader,
};

/// The latest configuration of a tenant's apps. The served apps lag behind it while they load, but
/// never have access that it does not allow.
#[derive(Default)]
pub(super) struct TargetConfig {
    /// Sorted by name.
    pub apps: Vec<AppConfig>,
    pub shared: Arc<SharedConfig>,
}

impl TargetConfig {
    pub(super) fn new(mut apps: Vec<AppConfig>, shared: Arc<SharedConfig>) -> Self {
        apps.sort_by(|left, right| left.name.cmp(&right.name));
        Self { apps, shared }
    }

    /// Returns the configuration of `app`, or `None` if the app must no longer be served.
    pub(super) fn find_config(&self, app: &LoadedApp) -> Option<&AppConfig> {
        let search = self
            .apps
            .binary_search_by(|config| config.name.cmp(&app.id.name));
        let config = &self.apps[search.ok()?];
        let is_removed = app.config.is_replaced_by(config) || app.config.is_distrusted_by(config);
        (!is_removed).then_some(config)
    }

    /// Returns whether `app` may be served as it is.
    pub(super) fn allows_app(&self, app: &LoadedApp) -> bool {
        self.find_config(app)
            .is_some_and(|config| !app.is_restricted_by(config))
    }

    /// Returns `apps` without the access that this configuration revokes. An app that is removed,
    /// or that is invalid without that access, is omitted. This can block for seconds.
    pub(super) fn restrict_apps(
        &self,
        loader: &AppLoader,
        apps: Vec<Arc<LoadedApp>>,
    ) -> Vec<Arc<LoadedApp>> {
        let mut restricted_apps = Vec::new();
        for app in apps {
            let Some(config) = self.find_config(&app) else {
                continue;
            };
            if !app.is_restricted_by(config) {
                restricted_apps.push(app);
                continue;
            }
            // The new grants apply as a whole, so narrowing a wildcard to one origin never denies
            // that origin.
            let restricted_config = AppConfig {
                allow: config.allow.clone(),
                scopes: config.scopes.clone(),
                ..app.config.restrict_to(config)
            };
            let shared = app.shared_config.clone();
            restricted_apps.extend(loader.revalidate_with_config(app, restricted_config, shared));
        }
        restricted_apps
    }
}
