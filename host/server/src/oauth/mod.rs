//! The OAuth resource server: verifies access tokens. It never issues or forwards one.

mod claims;
mod issuer_client;
mod key_cache;
mod resource_urls;
mod token;
mod token_type;
mod verification_key;

pub(crate) use self::{
    claims::{ClaimsValidator, VerifiedToken},
    issuer_client::IssuerClient,
    key_cache::IssuerKeyCache,
    resource_urls::{RESOURCE_METADATA_PATH, ResourceUrls},
    token::{TokenError, verify_signature},
};
