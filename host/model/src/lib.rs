//! The validated types that every part of wasmpane shares.
//!
//! Input from an app, a client or a file is parsed into these types at the boundary, so that the
//! other crates can rely on their invariants. The crate depends on no async runtime, and only the
//! [`files`] module accesses the file system.

mod crypto;
mod diagnostics;
pub mod extension_json;
pub mod files;
mod grants;
mod identity;
pub mod input;
pub mod json;
mod ledger;
mod limits;
pub mod manifest;
mod network;
pub mod reply;
mod schema;
pub mod services;
mod settings;
mod text_file;
mod uri;

pub use crypto::{AeadCipher, Digest, generate_random_bytes};
pub use diagnostics::{Diagnostics, sanitize_text};
pub use grants::{AppGrants, DirectoryGrant, GrantValidator};
pub use identity::{
    ADMIN_SCOPE, AppId, AppName, Caller, IssuerUrl, METRICS_SCOPE, Subject, TenantId, TenantName,
    ValidatedName, is_host_scope, validate_app_scope, validate_scope,
};
pub use ledger::{
    Ledger, LedgerBalances, LedgerReservation, ResourceOwner, compute_required_reserve,
};
pub use limits::{AppLimits, TenantQuotas, TokenBucket};
pub use manifest::{CSP_LISTS, CspListKeys, MAX_ITEM_NAME_LENGTH, ManifestValidator, ViewPolicy};
pub use network::{Origin, is_loopback_url, is_public_address, must_bypass_proxy};
pub use schema::{HeaderParam, ToolSchema};
pub use settings::{PlaceholderResolver, Secret, SettingValue};
pub use text_file::{decode_text_file, suggest_syntax_fix};
pub use uri::{UriTemplate, split_uri_scheme};
