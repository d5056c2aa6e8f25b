//! The `[auth]` table: the OAuth authorization server whose access tokens are accepted.

use wasmpane_model::IssuerUrl;

use super::table::TableReader;

/// Each field is the key of the same name under `[auth]`.
#[derive(Clone, Debug, PartialEq)]
pub struct AuthSettings {
    /// The issuer of access tokens for every tenant that has no issuer of its own.
    pub issuer: Option<IssuerUrl>,
    /// The scopes that clients are told to request when they log in.
    pub scopes: Vec<String>,
    /// An audience that is valid for every endpoint, for an issuer that cannot name an endpoint.
    pub audience: Option<String>,
    /// The claim that names a user's tenants.
    pub tenant_claim: String,
}

impl Default for AuthSettings {
    fn default() -> Self {
        Self {
            issuer: None,
            scopes: Vec::new(),
            audience: None,
            tenant_claim: "tenant".into(),
        }
    }
}

impl AuthSettings {
    pub(super) fn from_table(table: &mut TableReader<'_>) -> Self {
        Self {
            issuer: table.read_value("issuer"),
            scopes: table.read_scopes("scopes"),
            audience: table.read_value("audience"),
            tenant_claim: table
                .read_value("tenant_claim")
                .unwrap_or(Self::default().tenant_claim),
        }
    }
}
