//! The record of one deployed app. Its serialized form is a stored format.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use wasmpane_model::{AppGrants, AppId, AppName, Digest, TenantId, TenantName};

use crate::{
    components::StagedComponent, rejection::StoreRejection, secrets::EncryptedSecret,
    timestamp::Timestamp,
};

const MAX_RETAINED_VERSIONS: usize = 5;

/// One app of a tenant. It can exist before its first version, because an app may need its
/// settings in order to load.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Deployment {
    /// The app's name within the tenant.
    pub name: AppName,
    /// The token for optimistic concurrency control: a save fails unless it equals the stored one,
    /// and then stores a new one. It is 0 before the first save. It is random, because a counter
    /// would repeat its values after a removal.
    #[serde(rename = "revision")]
    pub(super) concurrency_token: u64,
    /// The number of the version that is served.
    #[serde(rename = "serving")]
    pub serving_version: Option<u32>,
    /// Up to five of the latest versions, oldest first.
    pub versions: Vec<DeploymentVersion>,
    /// The highest number of a version that was removed for the tenant's quota. It is not reused.
    #[serde(default)]
    highest_removed_version: u32,
    /// The app's grants and plain settings.
    pub config: DeploymentConfig,
    /// The app's secret settings, by name.
    pub secrets: BTreeMap<String, EncryptedSecret>,
}

/// A component that was deployed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DeploymentVersion {
    /// The version number, starting at 1.
    pub number: u32,
    /// The component's digest.
    pub digest: Digest,
    /// The component's size.
    #[serde(rename = "bytes")]
    pub size_bytes: u64,
    /// When the version was deployed.
    pub created: Timestamp,
}

/// The subset of an `[apps.NAME]` table that a tenant may set.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DeploymentConfig {
    /// The capabilities that the app is granted.
    pub allow: AppGrants,
    /// The settings that are not secret, by name.
    pub settings: BTreeMap<String, String>,
    /// The scopes that a caller needs to use any part of the app.
    pub scopes: Vec<String>,
    /// Whether the app's published names always have the app's name as a prefix.
    pub prefix: bool,
}

impl Deployment {
    /// Returns a deployment without versions, settings or grants.
    pub fn new(name: AppName) -> Self {
        Self {
            name,
            concurrency_token: 0,
            serving_version: None,
            versions: Vec::new(),
            highest_removed_version: 0,
            config: DeploymentConfig::default(),
            secrets: BTreeMap::new(),
        }
    }

    /// Returns the identity that owns the data and secrets of the deployment `name` of `tenant`.
    pub fn build_app_id(tenant: &TenantName, tenant_id: TenantId, name: &AppName) -> AppId {
        AppId {
            tenant: tenant.clone(),
            tenant_id,
            name: name.clone(),
            source: "upload".into(),
        }
    }

    /// Returns the version that is served.
    pub fn get_current_version(&self) -> Option<&DeploymentVersion> {
        let number = self.serving_version?;
        self.versions
            .iter()
            .find(|version| version.number == number)
    }

    /// Serves `component` as a new version, and returns its number. If `component` is served
    /// already, returns the current number and changes nothing.
    pub fn add_version(&mut self, component: &StagedComponent) -> u32 {
        if let Some(current) = self.get_current_version()
            && current.digest == component.digest
        {
            return current.number;
        }
        let latest_number = self.versions.last().map_or(0, |latest| latest.number);
        let number = latest_number.max(self.highest_removed_version) + 1;
        self.versions.push(DeploymentVersion {
            number,
            digest: component.digest,
            size_bytes: component.wasm.len() as u64,
            created: Timestamp::now(),
        });
        let excess_count = self.versions.len().saturating_sub(MAX_RETAINED_VERSIONS);
        self.versions.drain(..excess_count);
        self.serving_version = Some(number);
        number
    }

    /// Serves `requested_version`, or by default the version before the current one, and returns
    /// its number.
    ///
    /// # Errors
    ///
    /// Fails with [`StoreRejection::NotFound`] if that version is not retained.
    pub fn roll_back(&mut self, requested_version: Option<u32>) -> Result<u32, StoreRejection> {
        let retained: Vec<u32> = self.versions.iter().map(|version| version.number).collect();
        let target = match (requested_version, self.serving_version) {
            (Some(requested), _) => retained.iter().find(|&&number| number == requested),
            (None, Some(current)) => retained.iter().rfind(|&&number| number < current),
            (None, None) => None,
        };
        let Some(&number) = target else {
            return Err(StoreRejection::NotFound(format!(
                "{} has no such version to roll back to; it has {retained:?}",
                self.name
            )));
        };
        self.serving_version = Some(number);
        Ok(number)
    }

    pub(super) fn remove_version(&mut self, number: u32) {
        self.versions.retain(|version| version.number != number);
        self.highest_removed_version = self.highest_removed_version.max(number);
    }

    /// Returns the bytes that count against the tenant's quota: the served version, the settings
    /// and the encrypted secrets.
    pub(crate) fn get_charged_bytes(&self) -> u64 {
        let mut setting_bytes = 0;
        for (name, value) in &self.config.settings {
            setting_bytes += name.len() + value.len();
        }
        for (name, secret) in &self.secrets {
            setting_bytes += name.len() + secret.size_bytes();
        }
        let current_version = self.get_current_version();
        setting_bytes as u64 + current_version.map_or(0, |version| version.size_bytes)
    }
}
