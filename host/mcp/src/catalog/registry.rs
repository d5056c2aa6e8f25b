//! The interface through which a catalog pulls components from OCI registries.

use std::path::PathBuf;

use async_trait::async_trait;

/// Pulls components from OCI registries into a local cache.
#[async_trait]
pub trait RegistryClient: Send + Sync {
    /// Pulls the component that the `oci://` reference `reference` names.
    ///
    /// # Errors
    ///
    /// Fails if the component is unavailable, if it is larger than `max_bytes`, or if
    /// `trusted_keys` (DER-encoded public keys) is given and none of them has signed it.
    async fn pull_component(
        &self,
        reference: &str,
        trusted_keys: Option<&[Vec<u8>]>,
        max_bytes: usize,
    ) -> anyhow::Result<PulledComponent>;
}

/// A verified component in the local cache.
#[derive(Clone, Debug)]
pub struct PulledComponent {
    /// The reference that pins this component by digest.
    pub pinned_reference: String,
    /// The path of the cached file.
    pub path: PathBuf,
}
