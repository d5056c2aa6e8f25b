//! The operator's configuration of apps, as plain data. The server parses it from files and flags.

use std::{collections::BTreeMap, fmt, path::PathBuf, sync::Arc};

use serde::Deserialize;
use wasmpane_model::{AppGrants, AppLimits, AppName, Digest, SettingValue, TenantId, ViewPolicy};

/// DER-encoded public keys. There may be several, so that a key can be rotated without downtime.
pub type TrustedKeys = Arc<[Vec<u8>]>;

/// The location of an app's component.
#[derive(Clone, Debug, PartialEq)]
pub enum AppLocation {
    /// An absolute file path.
    File(PathBuf),
    /// A normalized `oci://` reference to an artifact in a registry.
    Oci(Arc<str>),
    /// The digest of a component in the store.
    Upload(Digest),
}

impl fmt::Display for AppLocation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(formatter),
            Self::Oci(reference) => reference.fmt(formatter),
            Self::Upload(_) => formatter.write_str("the upload"),
        }
    }
}

/// How an app's views are served on an endpoint that also has other apps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ViewMode {
    /// In a sandboxed iframe, from which a view can reach only its own app.
    #[default]
    Confined,
    /// With the origin that the client gives it. The relay only maps its names.
    Trusted,
}

/// The operator's configuration of one app.
#[derive(Clone, Debug, PartialEq)]
pub struct AppConfig {
    /// The app's name.
    pub name: AppName,
    /// Together with the tenant and `name`, this identifies the owner of the app's storage.
    pub source: Arc<str>,
    /// The ID of the tenant that runs it.
    pub tenant_id: TenantId,
    /// The location of its component.
    pub location: AppLocation,
    /// If set, a component from a registry must be signed by one of these keys.
    pub trusted_keys: Option<TrustedKeys>,
    /// The origins and directories that it is granted.
    pub allow: AppGrants,
    /// The values of its settings, by name.
    pub settings: BTreeMap<String, SettingValue>,
    /// Its resource limits.
    pub limits: AppLimits,
    /// Whether its published names are prefixed with `name` even if they do not collide.
    pub prefix: bool,
    /// How its views are served.
    pub view: ViewMode,
    /// The scopes that a caller needs for any of its tools, prompts and resources.
    pub scopes: Vec<String>,
}

impl AppConfig {
    /// Creates the configuration of an app with no grants, settings or required scopes.
    pub fn new(name: AppName, source: Arc<str>, location: AppLocation, limits: AppLimits) -> Self {
        Self {
            name,
            source,
            tenant_id: TenantId::default(),
            location,
            trusted_keys: None,
            allow: AppGrants::default(),
            settings: BTreeMap::new(),
            limits,
            prefix: false,
            view: ViewMode::default(),
            scopes: Vec::new(),
        }
    }

    /// Returns whether `newer`, which has the same name, configures another app and not another
    /// version of this one.
    pub fn is_replaced_by(&self, newer: &Self) -> bool {
        self.tenant_id != newer.tenant_id
            || (self.source != newer.source && self.location != newer.location)
    }

    /// Returns this configuration without the access that `newer` revokes. The result has nothing
    /// that only `newer` allows, so `newer` may come from a file that has errors.
    pub fn restrict_to(&self, newer: &Self) -> Self {
        let mut restricted = self.clone();
        let grants = &mut restricted.allow;
        grants.http.retain(|grant| newer.allow.http.contains(grant));
        grants
            .private
            .retain(|grant| newer.allow.private.contains(grant));
        grants.view.retain(|grant| newer.allow.view.contains(grant));
        grants.dirs.retain(|grant| newer.allow.dirs.contains(grant));
        restricted
            .settings
            .retain(|name, _| newer.settings.contains_key(name));
        for scope in &newer.scopes {
            if !restricted.scopes.contains(scope) {
                restricted.scopes.push(scope.clone());
            }
        }
        if newer.view == ViewMode::Confined {
            restricted.view = ViewMode::Confined;
        }
        if self.is_distrusted_by(newer) {
            restricted.trusted_keys = newer.trusted_keys.clone();
        }
        restricted
    }

    /// Returns whether `newer` requires a signature, and trusts none of this configuration's keys.
    pub(super) fn is_distrusted_by(&self, newer: &Self) -> bool {
        let Some(newer_keys) = &newer.trusted_keys else {
            return false;
        };
        let keys = self.trusted_keys.as_deref().unwrap_or_default();
        !keys.iter().any(|key| newer_keys.contains(key))
    }
}

/// The configuration that applies to every app.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SharedConfig {
    /// The values of placeholders, by name.
    pub vars: BTreeMap<String, String>,
    /// The default for each policy list that a view omits.
    pub view_defaults: ViewPolicy,
    /// Whether a view's published URI includes a hash of its content.
    pub versioned_uris: bool,
    /// The limits of an app that has none configured.
    pub limits: AppLimits,
}
