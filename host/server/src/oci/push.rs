//! Uploads an app to a registry.

use anyhow::{Context, ensure};
use bytes::Bytes;
use wasmpane_model::Digest;

use super::artifact::{EncodedArtifact, encode_artifact};
use super::reference::OciReference;
use super::repository::RepositoryClient;
use super::session::RepositoryAccess;

/// Uploads `component` to the tag of `reference`, and returns the reference that pins it.
///
/// # Errors
///
/// Fails if `reference` has a digest, `component` is not an app, or the registry rejects it.
pub async fn push_component(
    reference: &OciReference,
    component: Bytes,
) -> anyhow::Result<OciReference> {
    ensure!(
        reference.pinned_digest().is_none(),
        "{reference} has a digest, which only the content can give; push to a tag"
    );
    let artifact = encode_artifact(component, reference.base_name())?;
    let pinned_reference = reference.with_digest(Digest::compute(&artifact.manifest));
    upload_artifact(reference, artifact)
        .await
        .with_context(|| format!("cannot push to {reference}"))?;
    Ok(pinned_reference)
}

async fn upload_artifact(
    reference: &OciReference,
    artifact: EncodedArtifact,
) -> anyhow::Result<()> {
    let repository = RepositoryClient::new(reference, RepositoryAccess::Push).await?;
    for blob in artifact.blobs {
        repository.push_blob(blob).await?;
    }
    repository.push_manifest(artifact.manifest).await
}
