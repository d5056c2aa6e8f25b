//! Deletes the compiled code of a tenant's rejected uploads and removed versions.
//!
//! The disk cache prunes only entries that have been unused for a while, so without this a tenant
//! could fill the disk by uploading different components.

use std::{collections::HashSet, mem, sync::Arc};

use parking_lot::Mutex;
use wasmpane_model::Digest;
use wasmpane_runtime::Sandbox;
use wasmpane_store::{Deployment, Store};

/// The components that this process may have compiled for one tenant.
#[derive(Default)]
pub(super) struct CompiledCodeTracker {
    /// Never locked across an `await`.
    digests: Mutex<TrackedDigests>,
}

#[derive(Default)]
struct TrackedDigests {
    /// The components of the tenant's versions, as last read from the store.
    stored: HashSet<Digest>,
    /// Components that the tenant no longer has, or does not have yet.
    candidates: HashSet<Digest>,
}

impl CompiledCodeTracker {
    /// Tracks the served version of `deployment`, which is being validated and may be rejected.
    pub(super) fn add_candidate(&self, deployment: &Deployment) {
        if let Some(version) = deployment.get_current_version() {
            self.digests.lock().candidates.insert(version.digest);
        }
    }

    /// Records the tenant's current `deployments`. Versions that they lack become candidates.
    pub(super) fn set_stored_versions(&self, deployments: &[Deployment]) {
        let versions = deployments
            .iter()
            .flat_map(|deployment| &deployment.versions);
        let stored = versions.map(|version| version.digest).collect();
        let digests = &mut *self.digests.lock();
        let previous = mem::replace(&mut digests.stored, stored);
        let removed = previous.difference(&digests.stored);
        digests.candidates.extend(removed);
    }

    /// Deletes the code of each candidate that no tenant has. A candidate that is still in use, or
    /// whose check fails, remains for the next call.
    pub(super) async fn remove_unused_code(&self, store: &Store, sandbox: &Arc<Sandbox>) {
        let candidates = mem::take(&mut self.digests.lock().candidates);
        for digest in candidates {
            let is_settled = remove_unless_stored(digest, store, sandbox.clone()).await;
            if !is_settled.unwrap_or(false) {
                self.digests.lock().candidates.insert(digest);
            }
        }
    }
}

/// Returns `false` if the code should be deleted, but is still in use.
async fn remove_unless_stored(
    digest: Digest,
    store: &Store,
    sandbox: Arc<Sandbox>,
) -> anyhow::Result<bool> {
    if store.components().is_component_stored(&digest).await? {
        return Ok(true);
    }
    Ok(tokio::task::spawn_blocking(move || sandbox.remove_cached_component(&digest)).await?)
}
