//! Tells a client how to obtain a token: in `WWW-Authenticate`, and in an endpoint's metadata.

use http::HeaderValue;
use serde::Serialize;
use wasmpane_model::IssuerUrl;

/// The parameters of a `WWW-Authenticate: Bearer` header (RFC 6750).
pub(super) struct BearerChallenge<'a> {
    pub error_code: Option<&'static str>,
    /// The URL of the endpoint's [`ProtectedResourceMetadata`].
    pub metadata_url: Option<String>,
    pub scopes: Vec<&'a str>,
}

impl BearerChallenge<'_> {
    /// Returns `None` if a parameter has characters that a header cannot contain.
    pub fn to_header_value(&self) -> Option<HeaderValue> {
        let mut parameters = Vec::new();
        if let Some(code) = self.error_code {
            parameters.push(format!(r#" error="{code}""#));
        }
        if let Some(url) = &self.metadata_url {
            parameters.push(format!(r#" resource_metadata="{url}""#));
        }
        if !self.scopes.is_empty() {
            parameters.push(format!(r#" scope="{}""#, self.scopes.join(" ")));
        }
        format!("Bearer{}", parameters.join(",")).try_into().ok()
    }
}

/// The document that names an endpoint's issuer (RFC 9728).
#[derive(Serialize)]
pub(crate) struct ProtectedResourceMetadata {
    pub(super) resource: String,
    pub(super) authorization_servers: [IssuerUrl; 1],
    pub(super) bearer_methods_supported: [&'static str; 1],
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) scopes_supported: Vec<String>,
}
