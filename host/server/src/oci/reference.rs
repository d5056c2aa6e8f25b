//! The location of an app in a registry: `oci://HOST/REPOSITORY[:TAG][@sha256:DIGEST]`.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, anyhow, ensure};
use url::Url;
use wasmpane_model::{Digest, is_loopback_url};

const SCHEME: &str = "oci://";

/// A validated reference. When it is parsed, the scheme is optional.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OciReference {
    pub(super) image: oci_client::Reference,
    digest: Option<Digest>,
}

impl OciReference {
    /// Returns the reference without its tag and digest, which is the same for every version.
    pub fn format_repository(&self) -> String {
        let image = &self.image;
        format!("{SCHEME}{}/{}", image.registry(), image.repository())
    }

    /// Returns the last segment of the repository, which names the app as a file's stem does.
    pub fn base_name(&self) -> &str {
        let repository = self.image.repository();
        repository.rsplit('/').next().unwrap_or_default()
    }

    /// Returns the digest of the manifest, if the reference pins one.
    pub fn pinned_digest(&self) -> Option<Digest> {
        self.digest
    }

    pub(super) fn with_digest(&self, digest: Digest) -> Self {
        Self {
            image: self.image.clone_with_digest(format_oci_digest(digest)),
            digest: Some(digest),
        }
    }

    /// As with Docker, a loopback registry uses plain HTTP, and any other needs a certificate.
    pub(super) fn is_loopback(&self) -> bool {
        Url::parse(&format!("http://{}", self.image.registry()))
            .is_ok_and(|url| is_loopback_url(&url))
    }

    fn parse_without_scheme(text: &str) -> anyhow::Result<Self> {
        let image: oci_client::Reference = text.parse()?;
        // Docker would resolve a reference with no host on Docker Hub, where anyone may own the
        // name.
        let host = text.split_once('/').map_or("", |(host, _)| host);
        ensure!(
            host.contains(['.', ':']) || host == "localhost",
            "it names no registry"
        );
        let digest = image.digest().map(parse_oci_digest).transpose()?;
        Ok(Self { image, digest })
    }
}

impl FromStr for OciReference {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        Self::parse_without_scheme(text.strip_prefix(SCHEME).unwrap_or(text)).map_err(|cause| {
            anyhow!(
                "{text:?} is not an OCI reference ({cause}); \
                 write oci://HOST/REPOSITORY:TAG or …@sha256:DIGEST"
            )
        })
    }
}

impl fmt::Display for OciReference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{SCHEME}{}", self.image)
    }
}

pub(super) fn format_oci_digest(digest: Digest) -> String {
    format!("sha256:{digest}")
}

pub(super) fn parse_oci_digest(text: &str) -> anyhow::Result<Digest> {
    text.strip_prefix("sha256:")
        .and_then(|hex| hex.parse().ok())
        .context("its digest is not SHA-256")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_reference(text: &str) -> OciReference {
        text.parse().unwrap()
    }

    #[test]
    fn versions_share_a_repository_and_a_name() {
        let digest = Digest::compute("manifest");
        let tagged = parse_reference("oci://registry.example.com/team/weather:1.2");
        let pinned = parse_reference(&tagged.with_digest(digest).to_string());
        assert_eq!(tagged.pinned_digest(), None);
        assert_eq!(pinned.pinned_digest(), Some(digest));
        for reference in [tagged, pinned] {
            assert_eq!(
                reference.format_repository(),
                "oci://registry.example.com/team/weather"
            );
            assert_eq!(reference.base_name(), "weather");
        }
    }

    #[test]
    fn rejects_references_without_a_registry_or_sha256() {
        let sha512 = format!("example.com/a@sha512:{}", "0".repeat(128));
        for text in [
            "",
            "oci://",
            "weather",
            "team/weather:1",
            "weather.wasm",
            "example.com/A",
            "example.com/a@sha256:1",
            &sha512,
        ] {
            assert!(text.parse::<OciReference>().is_err(), "{text}");
        }
    }

    #[test]
    fn only_loopback_registries_use_plain_http() {
        for host in ["localhost", "localhost:5000", "127.0.0.1:5000", "127.1.2.3"] {
            let reference = parse_reference(&format!("{host}/a"));
            assert!(reference.is_loopback(), "{host}");
        }
        for host in [
            "localhost.example.com",
            "127.0.0.1.example.com",
            "10.0.0.1:5000",
            "registry:5000",
        ] {
            let reference = parse_reference(&format!("{host}/a"));
            assert!(!reference.is_loopback(), "{host}");
        }
    }
}
