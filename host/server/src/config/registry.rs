//! The parts of a configuration that need the `oci` feature: references and public keys.

use std::path::Path;

use wasmpane_mcp::catalog::{AppLocation, TrustedKeys};

/// The prefix that distinguishes a reference from a file path.
pub(super) const OCI_SCHEME: &str = "oci://";

/// A validated `oci://` reference.
pub(super) struct RegistryApp {
    pub(super) location: AppLocation,
    /// The reference without its tag and digest.
    pub(super) repository: String,
    /// The last segment of the repository, which is the app's default name.
    pub(super) base_name: String,
}

#[cfg(feature = "oci")]
pub(super) fn parse_registry_app(text: &str) -> anyhow::Result<RegistryApp> {
    let reference: crate::oci::OciReference = text.parse()?;
    Ok(RegistryApp {
        location: AppLocation::Oci(reference.to_string().into()),
        repository: reference.format_repository(),
        base_name: reference.base_name().into(),
    })
}

#[cfg(feature = "oci")]
pub(super) fn read_trusted_keys(path: &Path) -> anyhow::Result<TrustedKeys> {
    crate::oci::read_public_keys(path)
}

#[cfg(not(feature = "oci"))]
pub(super) fn parse_registry_app(text: &str) -> anyhow::Result<RegistryApp> {
    anyhow::bail!("cannot load {text}; build wasmpane with its cargo feature `oci`")
}

#[cfg(not(feature = "oci"))]
pub(super) fn read_trusted_keys(path: &Path) -> anyhow::Result<TrustedKeys> {
    anyhow::bail!(
        "cannot use the public key {}; build wasmpane with its cargo feature `oci`",
        path.display()
    )
}
