//! Serves many tenants from one process, and keeps them consistent with the store.
//!
//! - The [`TenantRegistry`] holds an [`ActiveTenant`] for each tenant in use. It activates a tenant
//!   on its first request, and evicts it when it is idle.
//! - An active tenant caches its [`TenantPolicy`] (quotas, issuer and verified credentials) until
//!   the operator changes it. Its [`DeploymentLoader`] keeps its catalog equal to its deployments.
//! - Each request and each admin change holds a [`TenantPermit`], which counts against the quotas.
//! - [`run_background_tasks`] exchanges changes with other replicas, saves usage and app logs, and
//!   triggers eviction.
//!
//! The default tenant is always active. Its apps come from the server's configuration, so it has no
//! loader, and its requests need no permit.

mod app_logs;
mod background;
mod change_follower;
mod change_outbox;
mod compiled_code;
mod credential_cache;
mod database_timeout;
mod loader;
mod quota;
mod registry;
mod services;
mod tenant;
mod throttle;
mod usage_checkpoint;
mod usage_writer;

pub(crate) use self::{
    app_logs::AppLogBuffer,
    background::run_background_tasks,
    credential_cache::VerifiedCredential,
    loader::DeploymentLoader,
    quota::QuotaExceeded,
    registry::{ResolvedTenant, TenantRegistry, TenantRegistryOptions},
    services::TenantServices,
    tenant::{ActiveTenant, TenantPermit, TenantPolicy},
    usage_writer::save_usage,
};
