//! The dependencies that all tenants share.

use std::sync::Arc;

use wasmpane_mcp::catalog::SharedConfig;
use wasmpane_store::Store;

use crate::{config::TenantSettings, oauth::IssuerClient, tenancy::app_logs::AppLogBuffer};

/// One instance per server.
pub(crate) struct TenantServices {
    pub store: Store,
    /// The `[tenants]` table.
    pub settings: TenantSettings,
    /// The configuration that applies to every uploaded app.
    pub shared_config: Arc<SharedConfig>,
    pub app_logs: Arc<AppLogBuffer>,
    pub issuer_client: Arc<IssuerClient>,
}
