//! The identities of apps, tenants and callers, and the OAuth issuers and scopes of callers.

mod caller;
mod issuer;
mod name;
mod scope;

pub use caller::{Caller, Subject};
pub use issuer::IssuerUrl;
pub use name::{AppId, AppName, TenantId, TenantName, ValidatedName};
pub use scope::{ADMIN_SCOPE, METRICS_SCOPE, is_host_scope, validate_app_scope, validate_scope};
