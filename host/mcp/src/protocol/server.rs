//! The settings and state that all endpoints of a host share.

use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;
use wasmpane_model::Ledger;
use wasmpane_model::services::StateKeyProvider;

use crate::protocol::observer::RequestObserver;
use crate::protocol::session_registry::SessionRegistry;
use crate::protocol::state_token::StateTokenCodec;

/// The limits of an [`McpServer`].
#[derive(Clone, Debug)]
pub struct McpSettings {
    /// The transport's connection limit. Notification streams may use two thirds of it.
    pub max_connections: usize,
    /// The maximum number of legacy HTTP sessions, over all tenants.
    pub max_sessions: usize,
    /// How long a legacy HTTP session lasts without a request.
    pub session_idle_timeout: Duration,
    /// The maximum number of entries in one page of a list.
    pub page_size: usize,
}

/// The protocol state that all tenants and endpoints share.
pub struct McpServer {
    pub(crate) page_size: usize,
    pub(crate) observer: Arc<dyn RequestObserver>,
    pub(crate) token_codec: Arc<StateTokenCodec>,
    pub(crate) sessions: SessionRegistry,
    /// Counts notification streams, each of which occupies a connection indefinitely.
    pub(crate) stream_ledger: Arc<Ledger>,
    shutdown_token: CancellationToken,
}

impl McpServer {
    /// Creates a server. `key_provider` supplies the key that encrypts session IDs and request
    /// state, and must return the same key on all replicas.
    pub fn new(
        settings: McpSettings,
        key_provider: Arc<dyn StateKeyProvider>,
        observer: Arc<dyn RequestObserver>,
    ) -> Arc<Self> {
        let token_codec = Arc::new(StateTokenCodec::new(key_provider));
        let sessions = SessionRegistry::new(
            settings.max_sessions,
            settings.session_idle_timeout,
            Arc::clone(&token_codec),
        );
        Arc::new(Self {
            page_size: settings.page_size,
            observer,
            token_codec,
            sessions,
            stream_ledger: Ledger::new(settings.max_connections * 2 / 3),
            shutdown_token: CancellationToken::new(),
        })
    }

    /// Returns the token to cancel when shutdown begins. That ends the notification streams and the
    /// waits for a legacy client's input, which would otherwise delay shutdown indefinitely.
    #[inline]
    pub fn shutdown_token(&self) -> &CancellationToken {
        &self.shutdown_token
    }
}
