//! Applies a tenant's quotas to its deployments.

use anyhow::ensure;
use bytesize::ByteSize;
use wasmpane_model::{TenantName, TenantQuotas};

use crate::{deployments::record::Deployment, rejection::StoreRejection};

/// What a tenant has stored.
pub(super) struct TenantHoldings {
    pub(super) deployments: Vec<Deployment>,
    /// The size of all its apps' data.
    pub(super) data_bytes: u64,
}

impl TenantHoldings {
    pub(super) fn find_stored(&self, updated: &Deployment) -> Option<&Deployment> {
        let mut deployments = self.deployments.iter();
        deployments.find(|stored| stored.name == updated.name)
    }

    fn sum_charged_bytes(&self) -> u64 {
        let deployments = self.deployments.iter();
        self.data_bytes + deployments.map(Deployment::get_charged_bytes).sum::<u64>()
    }

    /// Checks that saving `updated` keeps `tenant` within `quotas`.
    ///
    /// A tenant that exceeds a lowered quota may still make updates that do not increase its usage.
    pub(super) fn check_quotas(
        &self,
        tenant: &TenantName,
        updated: &Deployment,
        quotas: &TenantQuotas,
    ) -> anyhow::Result<()> {
        let stored = self.find_stored(updated);
        if stored.is_none()
            && let Some(max_apps) = quotas.apps
        {
            ensure!(
                self.deployments.len() < max_apps as usize,
                StoreRejection::OverQuota(format!(
                    "{tenant} has reached its quota of {max_apps} apps; remove one first"
                ))
            );
        }

        let stored_bytes = stored.map_or(0, Deployment::get_charged_bytes);
        let added_bytes = updated.get_charged_bytes().saturating_sub(stored_bytes);
        if added_bytes > 0
            && let Some(max_size) = quotas.bytes
        {
            let total_size = ByteSize(self.sum_charged_bytes() + added_bytes);
            ensure!(
                total_size <= max_size,
                StoreRejection::OverQuota(format!(
                    "{tenant} would hold {total_size}, past its quota of {max_size}; remove an app \
                     or delete some data"
                ))
            );
        }
        Ok(())
    }

    /// Applies `updated`, and returns every deployment that must be saved, `updated` first.
    ///
    /// Versions that are not served may use what the `bytes` quota leaves free, up to half of the
    /// quota. The oldest ones of the whole tenant are removed until that holds, so they never cause
    /// a rejection.
    pub(super) fn apply_update(
        mut self,
        updated: &Deployment,
        quotas: &TenantQuotas,
    ) -> Vec<Deployment> {
        self.deployments
            .retain(|stored| stored.name != updated.name);
        self.deployments.insert(0, updated.clone());
        let mut is_changed = vec![false; self.deployments.len()];
        is_changed[0] = true;

        let quota_bytes = quotas.bytes.map_or(u64::MAX, |quota| quota.as_u64());
        let free_bytes = quota_bytes.saturating_sub(self.sum_charged_bytes());
        let max_unserved_bytes = free_bytes.min(quota_bytes / 2);
        let mut unserved_versions = Vec::new();
        for (index, deployment) in self.deployments.iter().enumerate() {
            for version in &deployment.versions {
                if deployment.serving_version != Some(version.number) {
                    unserved_versions.push((index, version.clone()));
                }
            }
        }
        unserved_versions.sort_by_key(|(_, version)| version.created.as_unix_millis());

        let mut unserved_bytes = 0;
        for (index, version) in unserved_versions.into_iter().rev() {
            unserved_bytes += version.size_bytes;
            if unserved_bytes > max_unserved_bytes {
                self.deployments[index].remove_version(version.number);
                is_changed[index] = true;
            }
        }
        let deployments = self.deployments.into_iter().zip(is_changed);
        deployments
            .filter_map(|(deployment, is_changed)| is_changed.then_some(deployment))
            .collect()
    }
}
