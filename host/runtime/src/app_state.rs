//! The state that all instances of one version of an app share.

use std::sync::Arc;

use wasmpane_model::services::KeyValueStore;

use crate::capability::changes::ChangeNotifier;
use crate::capability::filesystem::AppDirectories;
use crate::limits::FairQueue;
use crate::logging::AppLogger;
use crate::network::AppNetwork;
use crate::setup::AppSetup;

/// Everything outside an instance that its capabilities can reach.
pub(crate) struct AppState {
    pub(crate) setup: AppSetup,
    pub(crate) logger: Arc<AppLogger>,
    pub(crate) network: Arc<AppNetwork>,
    pub(crate) directories: AppDirectories,
    pub(crate) change_notifier: Arc<ChangeNotifier>,
    pub(crate) key_value_store: Arc<dyn KeyValueStore>,
    /// Divides the file descriptors for `wasi:http` requests between all instances.
    pub(crate) connection_permits: Arc<FairQueue>,
}
