//! What a transport supplies with each message: the endpoint, the caller and the message's source.

use std::sync::Arc;

use http::HeaderMap;
use wasmpane_model::{AppName, Caller, LedgerReservation, ResourceOwner};

use crate::catalog::Catalog;
use crate::encode::error::RpcError;
use crate::protocol::headers::{SESSION_ID_HEADER, parse_legacy_version_header};
use crate::protocol::server::McpServer;
use crate::protocol::session::ClientSession;
use crate::protocol::session_registry::SessionOwner;

/// One caller at one endpoint.
#[derive(Clone)]
pub struct EndpointContext {
    /// The state that all endpoints share.
    pub server: Arc<McpServer>,
    /// The tenant's apps.
    pub catalog: Arc<Catalog>,
    /// The app of a single-app endpoint, or `None` for the endpoint that merges all apps.
    pub app: Option<AppName>,
    /// The caller, as authenticated by the transport.
    pub caller: Caller,
}

impl EndpointContext {
    /// Returns the owner of what a request holds before it is routed to an app, such as its body.
    pub fn to_resource_owner(&self) -> ResourceOwner {
        let mut owner = ResourceOwner::for_tenant(self.catalog.tenant());
        // Only a served app counts, so a caller gains no share by inventing names.
        if let Some(app) = &self.app
            && let Some(snapshot) = self.catalog.current_snapshot()
            && snapshot.get_app(app).is_some()
        {
            owner = owner.with_app(app);
        }
        owner.with_caller(&self.caller)
    }

    /// Reserves capacity for one notification stream. Such streams never end by themselves, so they
    /// must leave connections for calls and for other callers.
    ///
    /// # Errors
    ///
    /// Fails if the caller already uses its share of the connection limit.
    pub fn reserve_notification_stream(&self) -> Result<LedgerReservation, RpcError> {
        let ledger = &self.server.stream_ledger;
        ledger
            .try_reserve(self.to_resource_owner(), 1)
            .ok_or_else(|| {
                RpcError::capacity_exceeded("too many clients are listening (server.connections)")
            })
    }

    pub(crate) fn to_session_owner(&self) -> SessionOwner {
        SessionOwner {
            user: ResourceOwner::for_tenant(self.catalog.tenant()).with_caller(&self.caller),
            app: self.app.clone(),
            caller_id: self.caller.storage_id(),
        }
    }
}

/// How a message arrived.
pub enum MessageSource {
    /// On a connection that carries all messages of one client, such as stdio.
    Connection(Arc<ClientSession>),
    /// By itself, with headers that mirror parts of it and may identify a session.
    Headers(HeaderMap),
}

impl MessageSource {
    pub(crate) fn as_headers(&self) -> Option<&HeaderMap> {
        match self {
            Self::Connection(_) => None,
            Self::Headers(headers) => Some(headers),
        }
    }

    pub(crate) fn as_connection(&self) -> Option<&Arc<ClientSession>> {
        match self {
            Self::Connection(session) => Some(session),
            Self::Headers(_) => None,
        }
    }
}

/// Returns the legacy session that `headers` identify, or `None` if they have no session ID.
///
/// # Errors
///
/// Fails if the version header is not a legacy version, or if the session has ended or belongs to
/// another caller or endpoint.
pub async fn find_session(
    context: &EndpointContext,
    headers: &HeaderMap,
) -> Result<Option<Arc<ClientSession>>, RpcError> {
    parse_legacy_version_header(headers)?;
    let Some(id) = headers.get(SESSION_ID_HEADER) else {
        return Ok(None);
    };
    let id = id.to_str().unwrap_or_default();
    let tenant = context.catalog.tenant();
    let owner = context.to_session_owner();
    let session = context
        .server
        .sessions
        .find_session(tenant, owner, id)
        .await?;
    Ok(Some(session))
}
