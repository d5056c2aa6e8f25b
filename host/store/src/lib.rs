//! The persistent state of wasmpane, in SQLite or PostgreSQL.
//!
//! [`Store`] is the entry point. It has one accessor for each aggregate, such as
//! [`Store::tenants`] and [`Store::api_keys`]. Any number of processes can share one database, and
//! [`ChangeFeed`] tells each of them what the others changed.
//!
//! Methods fail with an [`anyhow::Error`]. If the stored data rules out the operation, that error
//! downcasts to a [`StoreRejection`].
//!
//! PostgreSQL requires the cargo feature `postgres`.

mod api_keys;
mod app_data;
mod app_logs;
mod audit_log;
mod changes;
mod components;
mod database;
mod deployments;
mod export_format;
mod garbage;
mod import;
mod key_values;
mod namespace;
mod rejection;
mod secrets;
mod state_key;
mod store;
mod tenant_identity;
mod tenants;
#[cfg(test)]
mod tests;
mod timestamp;
mod usage;

pub use api_keys::{ApiKey, ApiKeyRepository};
pub use app_data::{AppDataRepository, AppDataSize};
pub use app_logs::{AppLogRepository, LogLine};
pub use audit_log::{AuditEntry, AuditLog, OPERATOR_ACTOR};
pub use changes::{ChangeFeed, ChangeReader, ChangeRecord, PollResult, TenantChange};
pub use components::{ComponentRepository, StagedComponent};
pub use database::PostgresLimits;
pub use deployments::{
    Deployment, DeploymentConfig, DeploymentRepository, DeploymentUpdate, DeploymentVersion,
};
pub use key_values::KeyValueRepository;
pub use rejection::StoreRejection;
pub use secrets::{EncryptedSecret, SecretCipher, SecretKeySource};
pub use store::{Store, StoreOptions};
pub use tenants::{TenantCreation, TenantRecord, TenantRepository};
pub use timestamp::Timestamp;
pub use usage::{UsageRecord, UsageRepository};
