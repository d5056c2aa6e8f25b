//! The state that all HTTP requests of one host share.

use std::sync::Arc;

use wasmpane_mcp::McpServer;
use wasmpane_mcp::catalog::Catalog;
use wasmpane_model::Ledger;

use crate::config::ServerSettings;
use crate::telemetry::ServerMetrics;

pub(crate) struct HttpState {
    pub(super) mcp_server: Arc<McpServer>,
    pub(super) default_catalog: Arc<Catalog>,
    pub(super) settings: ServerSettings,
    pub(super) metrics: Arc<ServerMetrics>,
    /// Divides `server.bodies`, the bytes of large request bodies, between callers.
    pub(super) body_ledger: Arc<Ledger>,
}

impl HttpState {
    pub(crate) fn new(
        mcp_server: Arc<McpServer>,
        default_catalog: Arc<Catalog>,
        settings: ServerSettings,
        metrics: Arc<ServerMetrics>,
    ) -> Self {
        // A caller gets only a share, which must suffice for one request of the maximum size.
        let body_capacity = settings.bodies.max(settings.request.saturating_mul(2));
        Self {
            mcp_server,
            default_catalog,
            settings,
            metrics,
            body_ledger: Ledger::new(body_capacity),
        }
    }
}
