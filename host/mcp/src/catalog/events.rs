//! The events that a catalog emits to its subscribers and to other replicas.

use std::sync::Arc;

use wasmpane_model::{AppName, TenantName};
use wasmpane_runtime::AppChange;

/// A change that clients may need to be notified of.
#[derive(Clone, Debug)]
pub enum CatalogEvent {
    /// The catalog has published a new snapshot.
    SnapshotReplaced,
    /// An app has reported that the contents of one of its resources changed.
    ResourceUpdated {
        /// The app that owns the resource.
        app: AppName,
        /// The resource's URI as the app knows it, which may differ from the published URI.
        uri: Arc<str>,
    },
}

/// A change that an app reported in this process, to be replicated to other processes.
#[derive(Clone, Debug)]
pub struct TenantAppEvent {
    /// The tenant that owns the app.
    pub tenant: TenantName,
    /// The app that reported the change.
    pub app: AppName,
    /// What changed.
    pub change: AppChange,
}
