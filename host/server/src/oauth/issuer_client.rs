//! Downloads an issuer's signing keys, from the URL that its metadata gives.

use std::time::Duration;

use anyhow::{Context, ensure};
use reqwest::Method;
use serde::{Deserialize, de::DeserializeOwned};
use url::Url;
use wasmpane_model::IssuerUrl;

use crate::oauth::verification_key::{RawKeySet, VerificationKey};
use crate::outbound::{ServiceHttpClient, read_bounded_body};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_DOCUMENT_BYTES: usize = 256 << 10;

/// The HTTP client that all issuers of one server share.
#[derive(Default)]
pub(crate) struct IssuerClient {
    http_client: ServiceHttpClient,
}

/// The members of OpenID or RFC 8414 metadata that are needed to find the keys.
#[derive(Deserialize)]
struct IssuerMetadata {
    issuer: String,
    jwks_uri: String,
}

impl IssuerClient {
    /// Returns the keys that `issuer` currently publishes, without those that are unusable.
    pub(super) async fn fetch_keys(
        &self,
        issuer: &IssuerUrl,
    ) -> anyhow::Result<Vec<VerificationKey>> {
        let issuer_url = Url::parse(issuer)?;
        let metadata = self.fetch_metadata(&issuer_url).await?;
        ensure!(
            metadata.issuer == **issuer,
            "its metadata names the issuer {:?}; configure exactly that value",
            metadata.issuer
        );

        let jwks_url = Url::parse(&metadata.jwks_uri).context("its jwks_uri is not a URL")?;
        // Plain HTTP is accepted only on loopback, and only if the issuer itself uses it.
        let is_downgrade = jwks_url.scheme() != "https" && jwks_url.scheme() != issuer_url.scheme();
        ensure!(
            IssuerUrl::is_secure(&jwks_url) && !is_downgrade,
            "its jwks_uri is not https"
        );

        let key_set: RawKeySet = self.fetch_json(jwks_url.as_str()).await?;
        Ok(key_set.parse_usable_keys())
    }

    /// Tries OpenID discovery, and then OAuth authorization server metadata.
    async fn fetch_metadata(&self, issuer_url: &Url) -> anyhow::Result<IssuerMetadata> {
        let origin = issuer_url.origin().ascii_serialization();
        let path = issuer_url.path().trim_end_matches('/');
        let openid_url = format!("{origin}{path}/.well-known/openid-configuration");
        if let Ok(metadata) = self.fetch_json(&openid_url).await {
            return Ok(metadata);
        }
        let oauth_url = format!("{origin}/.well-known/oauth-authorization-server{path}");
        self.fetch_json(&oauth_url).await
    }

    async fn fetch_json<T: DeserializeOwned>(&self, url: &str) -> anyhow::Result<T> {
        let request = self
            .http_client
            .build_request(Method::GET, url.parse()?)
            .await?;
        let response = request.timeout(REQUEST_TIMEOUT).send().await?;
        let body = read_bounded_body(response.error_for_status()?, MAX_DOCUMENT_BYTES)
            .await
            .with_context(|| format!("cannot read {url}"))?;
        serde_json::from_slice(&body).with_context(|| format!("{url} is not the expected JSON"))
    }
}
