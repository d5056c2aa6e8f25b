//! Reads and validates `wasmpane.toml` and the app paths that the operator names.

mod app_paths;
mod app_table;
mod auth;
mod file;
mod paths;
mod recovery;
mod registry;
mod server;
mod sources;
mod table;
mod tenants;
#[cfg(test)]
mod tests;

pub use self::auth::AuthSettings;
pub use self::file::HostConfig;
pub use self::server::ServerSettings;
pub use self::sources::{CONFIG_FILE_NAME, ConfigSources};
pub use self::tenants::TenantSettings;
