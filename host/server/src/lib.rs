//! Assembles the sandbox, the store and the protocol into a [`Host`], and serves it.
//!
//! Applications should depend on the crate `wasmpane`, which re-exports this API and has the
//! guide. Each module below imports only from the modules above it.

// Requests to other services.
mod outbound;

// The configuration and what it refers to.
#[cfg(feature = "oci")]
pub mod oci;

mod config;

// Recording requests, and reloading apps.
mod reload;
mod telemetry;

// Tenants and their credentials.
mod endpoint;

mod oauth;

mod tenancy;

mod auth;

// The ways to reach the apps.
mod client;
mod http;
mod stdio;

mod admin;

// The public entry points.
mod host;
mod standalone;

pub use tokio_util::sync::CancellationToken;
pub use wasmpane_model::{AppName, Caller, Origin, Secret, Subject};
pub use wasmpane_runtime::InstanceMode;

pub use crate::auth::LocalToken;
pub use crate::client::{ClientError, InProcessClient};
pub use crate::config::{CONFIG_FILE_NAME, ConfigSources};
pub use crate::host::{Host, HostBuilder};
pub use crate::http::McpService;
pub use crate::standalone::{StandaloneOptions, StandaloneServer};
#[cfg(feature = "opentelemetry")]
pub use crate::telemetry::TraceExporter;
