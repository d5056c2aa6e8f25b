//! Downloads an app and verifies its digests and signature, with or without the cache.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, ensure};
use bytes::Bytes;
use tokio::task::spawn_blocking;
use wasmpane_mcp::catalog::{PulledComponent, RegistryClient};
use wasmpane_model::Digest;

use super::artifact::find_component_layer;
use super::cache::{ArtifactCache, PulledArtifact};
use super::error::is_registry_outage;
use super::reference::{OciReference, format_oci_digest};
use super::repository::RepositoryClient;
use super::session::RepositoryAccess;
use super::signature::find_valid_signature;

/// The conditions under which a pulled artifact is accepted.
#[derive(Clone, Copy, Debug)]
pub struct PullPolicy<'a> {
    /// DER public keys, one of which must have signed the artifact. `None` needs no signature.
    pub trusted_keys: Option<&'a [Vec<u8>]>,
    /// The maximum size of the component.
    pub max_bytes: usize,
}

/// The result of [`pull_component`].
#[derive(Debug)]
pub struct DownloadedComponent {
    /// The reference with the digest of the manifest that was downloaded.
    pub pinned_reference: OciReference,
    /// The content of the `.wasm` file.
    pub component: Bytes,
}

/// Downloads the component at `reference`, without the cache.
///
/// # Errors
///
/// Fails if the registry does not provide the artifact, or if it violates `policy`.
pub async fn pull_component(
    reference: &OciReference,
    policy: PullPolicy<'_>,
) -> anyhow::Result<DownloadedComponent> {
    let artifact = download_artifact(reference, policy, None)
        .await
        .with_context(|| format!("cannot pull {reference}"))?;
    Ok(DownloadedComponent {
        pinned_reference: reference.with_digest(artifact.compute_manifest_digest()),
        component: artifact.component,
    })
}

/// Pulls into a cache directory. A cached digest needs no registry, and during an outage a tag
/// resolves to its cached artifact.
pub(crate) struct CachingRegistryClient {
    cache: Arc<ArtifactCache>,
}

impl CachingRegistryClient {
    pub(crate) fn new(cache_directory: PathBuf) -> Self {
        Self {
            cache: Arc::new(ArtifactCache::new(cache_directory)),
        }
    }

    async fn refresh_cache_entry(
        &self,
        reference: &OciReference,
        policy: PullPolicy<'_>,
    ) -> anyhow::Result<PulledComponent> {
        // The policy, or the files themselves, may have changed since the entry was written.
        let cached = self
            .access_cache(reference, ArtifactCache::read_artifact)
            .await?
            .filter(|artifact| verify_artifact(reference, policy, artifact).is_ok());
        let (artifact, is_cached) = match cached {
            Some(cached) if reference.pinned_digest().is_some() => (cached, true),
            Some(cached) => match download_artifact(reference, policy, Some(&cached)).await {
                Ok(artifact) if artifact == cached => (cached, true),
                Ok(artifact) => (artifact, false),
                Err(error) if is_registry_outage(&error) => {
                    tracing::warn!(
                        "using the cached copy of {reference}, because the registry is down: \
                         {error:#}"
                    );
                    (cached, true)
                }
                Err(error) => return Err(error),
            },
            None => (download_artifact(reference, policy, None).await?, false),
        };
        let pinned_reference = reference.with_digest(artifact.compute_manifest_digest());
        let stored = self.access_cache(reference, move |cache, reference| {
            cache.store_artifact(reference, &artifact, is_cached)
        });
        Ok(PulledComponent {
            pinned_reference: pinned_reference.to_string(),
            path: stored.await??,
        })
    }

    /// Runs `operation` for the entry of `reference` on a blocking thread.
    async fn access_cache<T: Send + 'static>(
        &self,
        reference: &OciReference,
        operation: impl FnOnce(&ArtifactCache, &OciReference) -> T + Send + 'static,
    ) -> anyhow::Result<T> {
        let cache = self.cache.clone();
        let reference = reference.clone();
        Ok(spawn_blocking(move || operation(&cache, &reference)).await?)
    }
}

#[async_trait::async_trait]
impl RegistryClient for CachingRegistryClient {
    async fn pull_component(
        &self,
        reference: &str,
        trusted_keys: Option<&[Vec<u8>]>,
        max_bytes: usize,
    ) -> anyhow::Result<PulledComponent> {
        let reference: OciReference = reference.parse()?;
        let policy = PullPolicy {
            trusted_keys,
            max_bytes,
        };
        self.refresh_cache_entry(&reference, policy)
            .await
            .with_context(|| format!("cannot pull {reference}"))
    }
}

/// Downloads and verifies an artifact. The component of `cached` is reused if it is current.
async fn download_artifact(
    reference: &OciReference,
    policy: PullPolicy<'_>,
    cached: Option<&PulledArtifact>,
) -> anyhow::Result<PulledArtifact> {
    let repository = RepositoryClient::new(reference, RepositoryAccess::Pull).await?;
    let manifest = repository.fetch_manifest().await?;
    let layer = find_component_layer(&manifest, policy.max_bytes)?;
    let signature = match policy.trusted_keys {
        Some(keys) => {
            Some(find_valid_signature(&repository, keys, Digest::compute(&manifest)).await?)
        }
        None => None,
    };
    let component = match cached {
        Some(cached) if cached.manifest == manifest => cached.component.clone(),
        _ => repository.fetch_blob(&layer).await?.into(),
    };
    let artifact = PulledArtifact {
        manifest,
        signature,
        component,
    };
    verify_artifact(reference, policy, &artifact)?;
    Ok(artifact)
}

/// Verifies the chain of trust: the reference or the signature names the manifest, and the
/// manifest names the component.
fn verify_artifact(
    reference: &OciReference,
    policy: PullPolicy<'_>,
    artifact: &PulledArtifact,
) -> anyhow::Result<()> {
    let manifest_digest = artifact.compute_manifest_digest();
    if let Some(pinned_digest) = reference.pinned_digest() {
        ensure!(
            pinned_digest == manifest_digest,
            "the manifest does not match its digest"
        );
    }
    let layer = find_component_layer(&artifact.manifest, policy.max_bytes)?;
    ensure!(
        layer.digest == format_oci_digest(Digest::compute(&artifact.component)),
        "the component does not match its digest"
    );
    if let Some(keys) = policy.trusted_keys {
        let signature = artifact.signature.as_ref();
        ensure!(
            signature.is_some_and(|signature| signature.is_valid(keys, manifest_digest)),
            "the signature is not valid"
        );
    }
    Ok(())
}
