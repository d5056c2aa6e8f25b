//! The complete HTTP server of `wasmpane serve`: a host with credentials, tenants and the admin
//! API.

use std::sync::Arc;

use anyhow::ensure;
use http::StatusCode;
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use url::Url;
use wasmpane_mcp::catalog::TenantAppEvent;
use wasmpane_model::Secret;

use crate::admin::build_admin_router;
use crate::auth::{Authenticator, AuthenticatorOptions, LocalToken};
use crate::endpoint::ServerAddress;
use crate::host::{Host, HostBuilder, TenancyHooks};
use crate::http::rejection::build_rejection;
use crate::http::{HttpGateway, build_metadata_router, serve_connections};
use crate::tenancy::{AppLogBuffer, TenantRegistry, TenantRegistryOptions, run_background_tasks};

/// The options of a [`StandaloneServer`] that are not in the configuration file.
#[derive(Clone, Debug, Default)]
pub struct StandaloneOptions {
    /// The URL at which clients reach the server, if that is through a proxy.
    pub public_url: Option<Url>,
    /// A bearer token for the default tenant. If neither this nor `auth.issuer` is set, the server
    /// accepts the [`LocalToken`] of its data directory.
    pub static_token: Option<Secret>,
    /// Whether callers with no credential may use the default tenant, as anonymous callers.
    pub allow_anonymous: bool,
    /// Whether a request with no credential and no forwarding header is from the local user, if the
    /// server listens on loopback and has no `public_url`. Such a request can also come from
    /// another user of the machine, or through a proxy.
    pub trust_loopback: bool,
}

/// An HTTP server that authenticates callers itself, and serves every tenant in the store.
pub struct StandaloneServer {
    host: Host,
    listener: TcpListener,
    gateway: HttpGateway,
    tenants: Arc<TenantRegistry>,
    local_changes: mpsc::UnboundedReceiver<TenantAppEvent>,
}

impl StandaloneServer {
    /// Builds a server for `listener`, whose default tenant has the apps of `builder`. They are not
    /// loaded yet: call [`Host::load_apps`] on [`host`](Self::host), before or while it
    /// serves.
    ///
    /// # Errors
    ///
    /// Fails if the configuration is invalid, the static token is empty, or the local token cannot
    /// be read or created.
    pub async fn new(
        builder: HostBuilder,
        listener: TcpListener,
        options: StandaloneOptions,
    ) -> anyhow::Result<Self> {
        if let Some(token) = &options.static_token {
            ensure!(
                !token.expose_secret().trim().is_empty(),
                "`static_token` is empty; set it to a long random word, or to `None`"
            );
        }
        let app_logs = Arc::new(AppLogBuffer::default());
        let (local_change_sender, local_changes) = mpsc::unbounded_channel();
        let hooks = TenancyHooks {
            app_log_sink: Some(app_logs.clone()),
            replication_sender: Some(local_change_sender.clone()),
        };
        let host = builder.build_with_hooks(hooks).await?;
        let config = &host.state.initial_config;

        let tenants = TenantRegistry::new(TenantRegistryOptions {
            store: host.state.store.clone(),
            settings: config.server.tenants.clone(),
            shared_config: config.shared.clone(),
            app_logs,
            default_catalog: host.catalog().clone(),
            catalog_services: host.catalog().services().clone(),
            local_change_sender,
        });
        let address = ServerAddress {
            listen_address: listener.local_addr()?,
            public_url: options.public_url,
        };
        let mut local_token = None;
        if options.static_token.is_none() && config.server.auth.issuer.is_none() {
            let data_directory = &host.config_sources().data_directory;
            local_token = Some(LocalToken::load_or_create(data_directory)?);
        }
        let authenticator = Authenticator::new(AuthenticatorOptions {
            tenants: tenants.clone(),
            settings: config.server.auth.clone(),
            server_address: &address,
            static_token: options.static_token,
            allow_anonymous: options.allow_anonymous,
            trust_loopback: options.trust_loopback,
        })
        .await?;

        let other_routes = build_admin_router(authenticator.clone(), &config.server)
            .merge(build_metadata_router(authenticator.clone()))
            .fallback(async || {
                build_rejection(StatusCode::NOT_FOUND, "nothing is here; MCP is at /mcp")
            });
        let gateway = HttpGateway {
            state: host.state.http_state.clone(),
            local_token,
            authenticator: Some(authenticator),
            trust_loopback: options.trust_loopback,
            address,
            other_routes,
        };
        Ok(Self {
            host,
            listener,
            gateway,
            tenants,
            local_changes,
        })
    }

    /// Returns the host of the default tenant's apps.
    pub fn host(&self) -> &Host {
        &self.host
    }

    /// Returns the local token, or `None` if a static token or `auth.issuer` replaces it.
    pub fn local_token(&self) -> Option<&LocalToken> {
        self.gateway.local_token.as_ref()
    }

    /// Serves until `shutdown` is cancelled. Then it finishes the requests in flight,
    /// and saves the remaining usage and logs.
    pub async fn serve_until_shutdown(self, shutdown: CancellationToken) {
        let requests_finished = CancellationToken::new();
        let serving = async {
            serve_connections(self.listener, self.gateway, shutdown).await;
            requests_finished.cancel();
        };
        let background =
            run_background_tasks(&self.tenants, self.local_changes, &requests_finished);
        tokio::join!(serving, background);
    }
}
