//! The apps of one tenant, merged into immutable snapshots.
//!
//! A [`Catalog`] loads apps from their [`AppConfig`]s and publishes a [`CatalogSnapshot`], which
//! it replaces atomically at each change. A snapshot has an [`EndpointIndex`] for each MCP
//! endpoint, which resolves published names to the apps that declare them.

mod blocking;
mod config;
mod endpoint;
mod events;
mod list_cache;
mod load_failures;
mod loaded_app;
mod loader;
mod manifest_refresh;
pub mod names;
mod published_app;
mod registry;
pub mod relay;
mod services;
mod snapshot;
mod target;
mod tenant_catalog;
mod view_cache;

pub(crate) use self::list_cache::{ListEntry, SerializedList};
pub(crate) use self::view_cache::ViewCacheKey;
pub use self::{
    config::{AppConfig, AppLocation, SharedConfig, TrustedKeys, ViewMode},
    endpoint::{EndpointIndex, ResolvedResource},
    events::{CatalogEvent, TenantAppEvent},
    list_cache::ListKind,
    loaded_app::LoadedApp,
    published_app::{ItemIndex, PublishedApp, ResolvedItem},
    registry::{PulledComponent, RegistryClient},
    services::CatalogServices,
    snapshot::CatalogSnapshot,
    tenant_catalog::{Catalog, CatalogLoad},
};
