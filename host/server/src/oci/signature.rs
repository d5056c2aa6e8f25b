//! Verifies the signatures of `cosign sign --key`: the bundles of cosign 3, and the `.sig` tags
//! of cosign 2.
//!
//! Only the public key is used. No transparency log or other service is contacted.

use std::fs;
use std::ops::ControlFlow;
use std::path::Path;

use anyhow::{anyhow, bail, ensure};
use aws_lc_rs::signature::{ECDSA_P256_SHA256_ASN1, ParsedPublicKey};
use base64::prelude::*;
use oci_client::manifest::{OciDescriptor, OciImageManifest};
use rustls_pki_types::SubjectPublicKeyInfoDer;
use rustls_pki_types::pem::PemObject;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;
use wasmpane_mcp::catalog::TrustedKeys;
use wasmpane_model::{Digest, decode_text_file};

use super::error::RegistryError;
use super::reference::{format_oci_digest, parse_oci_digest};
use super::repository::RepositoryClient;

const BUNDLE_MEDIA_TYPE: &str = "application/vnd.dev.sigstore.bundle";
const SIGNATURE_ANNOTATION: &str = "dev.cosignproject.cosign/signature";
const STATEMENT_MEDIA_TYPE: &str = "application/vnd.in-toto+json";
/// Distinguishes a signature from an attestation, such as a scan report, which is no approval.
const SIGN_PREDICATE: &str = "https://sigstore.dev/cosign/sign/v1";
/// The number of manifests that are read, and of signatures that are tried, in each location.
const MAX_SIGNATURES: usize = 64;
const MAX_REFERRER_PAGES: usize = 64;
const MAX_SIGNATURE_BYTES: i64 = 256 << 10;

/// Reads the ECDSA P-256 public keys in a PEM file such as `cosign.pub`, and returns them as DER.
///
/// The file may hold several keys, so that a key can be rotated without downtime.
///
/// # Errors
///
/// Fails if the file cannot be read, has no public key, or has a key of another type.
pub fn read_public_keys(path: &Path) -> anyhow::Result<TrustedKeys> {
    fs::read(path)
        .map_err(anyhow::Error::from)
        .and_then(|bytes| parse_public_keys(&decode_text_file(&bytes)?))
        .map_err(|cause| anyhow!("cannot use the public key {}: {cause:#}", path.display()))
}

fn parse_public_keys(pem: &str) -> anyhow::Result<TrustedKeys> {
    const HINT: &str = "give the cosign.pub that `cosign generate-key-pair` writes";

    // A key that was pasted from YAML is indented, which the PEM parser does not allow.
    let pem = Vec::from_iter(pem.lines().map(str::trim)).join("\n");
    let mut keys = Vec::new();
    for section in SubjectPublicKeyInfoDer::pem_slice_iter(pem.as_bytes()) {
        match section {
            Ok(der) if parse_der_key(&der).is_some() => keys.push(der.to_vec()),
            _ => bail!("it is not an ECDSA P-256 key; {HINT}"),
        }
    }
    ensure!(!keys.is_empty(), "the file holds no public key; {HINT}");
    Ok(keys.into())
}

fn parse_der_key(der: &[u8]) -> Option<ParsedPublicKey> {
    ParsedPublicKey::new(&ECDSA_P256_SHA256_ASN1, der).ok()
}

/// A signed payload that names a manifest. `signature` is in base64.
#[derive(PartialEq, Serialize, Deserialize)]
pub(super) enum CosignSignature {
    /// An in-toto statement from a bundle's DSSE envelope.
    Statement { payload: String, signature: String },
    /// The "simple signing" document of cosign 2.
    Simple { payload: String, signature: String },
}

impl CosignSignature {
    fn from_layer(layer: &OciDescriptor, blob: Vec<u8>) -> Option<Self> {
        if let Some(signature) = get_signature_annotation(layer) {
            return Some(Self::Simple {
                payload: String::from_utf8(blob).ok()?,
                signature: signature.clone(),
            });
        }
        let bundle: Value = serde_json::from_slice(&blob).ok()?;
        let envelope = &bundle["dsseEnvelope"];
        let payload = BASE64_STANDARD.decode(envelope["payload"].as_str()?).ok()?;
        Some(Self::Statement {
            payload: String::from_utf8(payload).ok()?,
            signature: envelope["signatures"][0]["sig"].as_str()?.to_owned(),
        })
    }

    /// Returns whether one of `trusted_keys` made this signature for the given manifest.
    pub(super) fn is_valid(&self, trusted_keys: &[Vec<u8>], manifest_digest: Digest) -> bool {
        let (Self::Statement { signature, .. } | Self::Simple { signature, .. }) = self;
        let signature = BASE64_STANDARD.decode(signature).unwrap_or_default();
        let message = self.build_signed_message();
        self.names_manifest(manifest_digest)
            && trusted_keys
                .iter()
                .filter_map(|der| parse_der_key(der))
                .any(|key| key.verify_sig(message.as_bytes(), &signature).is_ok())
    }

    fn build_signed_message(&self) -> String {
        match self {
            Self::Statement { payload, .. } => format!(
                "DSSEv1 {} {STATEMENT_MEDIA_TYPE} {} {payload}",
                STATEMENT_MEDIA_TYPE.len(),
                payload.len()
            ),
            Self::Simple { payload, .. } => payload.clone(),
        }
    }

    fn names_manifest(&self, manifest_digest: Digest) -> bool {
        let (Self::Statement { payload, .. } | Self::Simple { payload, .. }) = self;
        let payload: Value = serde_json::from_str(payload).unwrap_or_default();
        match self {
            Self::Statement { .. } => {
                payload["predicateType"] == SIGN_PREDICATE
                    && payload["subject"][0]["digest"]["sha256"] == manifest_digest.to_string()
            }
            Self::Simple { .. } => {
                payload["critical"]["image"]["docker-manifest-digest"]
                    == format_oci_digest(manifest_digest)
            }
        }
    }
}

/// Where a repository may keep the signatures of a manifest.
#[derive(Clone, Copy)]
enum SignatureLocation {
    /// The referrers API.
    ReferrersApi,
    /// The index under the tag `sha256-HEX`, which replaces that API where a registry lacks it.
    ReferrersTag,
    /// The manifest of cosign 2, under the tag `sha256-HEX.sig`.
    SignatureTag,
}

#[derive(Default, Deserialize)]
struct ReferrerIndex {
    manifests: Vec<ReferrerEntry>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ReferrerEntry {
    digest: String,
    artifact_type: Option<String>,
}

/// Searches `repository` for a signature of the given manifest by one of `trusted_keys`.
///
/// One valid signature is sufficient, so a request that fails does not end the search. Its error
/// is returned only if no signature is found.
pub(super) async fn find_valid_signature(
    repository: &RepositoryClient,
    trusted_keys: &[Vec<u8>],
    manifest_digest: Digest,
) -> anyhow::Result<CosignSignature> {
    let mut search = SignatureSearch {
        repository,
        manifest_digest,
        first_error: None,
    };
    let mut problem = "is not signed";
    for location in [
        SignatureLocation::ReferrersApi,
        SignatureLocation::ReferrersTag,
        SignatureLocation::SignatureTag,
    ] {
        for layer in search.list_signature_layers(location).await {
            problem = "has no signature that the public key accepts";
            match repository.fetch_blob(&layer).await {
                Ok(blob) => {
                    if let Some(signature) = CosignSignature::from_layer(&layer, blob)
                        && signature.is_valid(trusted_keys, manifest_digest)
                    {
                        return Ok(signature);
                    }
                }
                Err(error) => {
                    if search.record_error(error).is_break() {
                        break;
                    }
                }
            }
        }
    }
    if let Some(error) = search.first_error {
        return Err(error.context("cannot read the signatures"));
    }
    let digest = format_oci_digest(manifest_digest);
    bail!("{digest} {problem}; sign it with `cosign sign --key`")
}

struct SignatureSearch<'a> {
    repository: &'a RepositoryClient,
    manifest_digest: Digest,
    /// The first failure that may have hidden a signature.
    first_error: Option<anyhow::Error>,
}

impl SignatureSearch<'_> {
    async fn list_signature_layers(&mut self, location: SignatureLocation) -> Vec<OciDescriptor> {
        let mut layers = Vec::new();
        for url in self.list_manifest_urls(location).await {
            match self.repository.fetch_document(url).await {
                Ok(document) => {
                    if let Ok(manifest) = serde_json::from_str::<OciImageManifest>(&document.text) {
                        layers.extend(manifest.layers.into_iter().filter(is_signature_layer));
                        layers.truncate(MAX_SIGNATURES);
                    }
                }
                Err(error) => {
                    if self.record_error(error).is_break() {
                        break;
                    }
                }
            }
        }
        layers
    }

    async fn list_manifest_urls(&mut self, location: SignatureLocation) -> Vec<Url> {
        let repository = self.repository;
        let tag = format!("sha256-{}", self.manifest_digest);
        let index_url = match location {
            SignatureLocation::ReferrersApi => repository.build_referrers_url(self.manifest_digest),
            SignatureLocation::ReferrersTag => repository.build_manifest_url(&tag),
            SignatureLocation::SignatureTag => {
                return vec![repository.build_manifest_url(&format!("{tag}.sig"))];
            }
        };
        let referrers = self.list_referrers(index_url).await;
        referrers
            .iter()
            .filter(|referrer| parse_oci_digest(&referrer.digest).is_ok())
            .map(|referrer| repository.build_manifest_url(&referrer.digest))
            .collect()
    }

    /// Reads every page of the index at `url`, and returns the most likely signatures.
    async fn list_referrers(&mut self, mut url: Url) -> Vec<ReferrerEntry> {
        let mut referrers = Vec::new();
        for _ in 0..MAX_REFERRER_PAGES {
            let page = match self.repository.fetch_document(url).await {
                Ok(page) => page,
                Err(error) => {
                    let _ = self.record_error(error);
                    break;
                }
            };
            let index: ReferrerIndex = serde_json::from_str(&page.text).unwrap_or_default();
            referrers.extend(index.manifests);
            // Some registries report a wrong artifact type, so it only determines the order.
            referrers.sort_by_key(|referrer| !has_signature_type(referrer));
            referrers.truncate(MAX_SIGNATURES);
            match page.next_page_url {
                Some(next_page_url) => url = next_page_url,
                None => break,
            }
        }
        referrers
    }

    /// Keeps `error` unless it only means that a location does not exist. Breaks during an outage,
    /// in which each further request to the location could take a whole timeout.
    fn record_error(&mut self, error: anyhow::Error) -> ControlFlow<()> {
        let control_flow = match error.downcast_ref() {
            Some(RegistryError::NotFound | RegistryError::Unsupported(_)) => {
                return ControlFlow::Continue(());
            }
            Some(RegistryError::Unavailable(_)) => ControlFlow::Break(()),
            Some(RegistryError::AccessDenied { .. }) | None => ControlFlow::Continue(()),
        };
        self.first_error.get_or_insert(error);
        control_flow
    }
}

fn has_signature_type(referrer: &ReferrerEntry) -> bool {
    let artifact_type = referrer.artifact_type.as_deref().unwrap_or_default();
    artifact_type.starts_with(BUNDLE_MEDIA_TYPE) || artifact_type.contains("cosign")
}

fn is_signature_layer(layer: &OciDescriptor) -> bool {
    let has_signature = layer.media_type.starts_with(BUNDLE_MEDIA_TYPE)
        || get_signature_annotation(layer).is_some();
    has_signature && layer.size <= MAX_SIGNATURE_BYTES
}

fn get_signature_annotation(layer: &OciDescriptor) -> Option<&String> {
    layer.annotations.as_ref()?.get(SIGNATURE_ANNOTATION)
}
