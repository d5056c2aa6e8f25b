//! [`Host`], the running apps, and [`HostBuilder`], which assembles its parts.

use std::convert::Infallible;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use axum::Router;
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use wasmpane_mcp::catalog::{AppConfig, Catalog, CatalogServices, RegistryClient, TenantAppEvent};
use wasmpane_mcp::{EndpointContext, McpServer, McpSettings};
use wasmpane_model::services::AppLogSink;
use wasmpane_model::{Caller, Origin, TenantName};
use wasmpane_runtime::{InstanceMode, Sandbox, SandboxOptions, ServerLimits};
use wasmpane_store::{PostgresLimits, Store, StoreOptions};

use crate::auth::LocalToken;
use crate::client::InProcessClient;
use crate::config::{ConfigSources, HostConfig};
use crate::endpoint::ServerAddress;
use crate::http::{HttpGateway, HttpState, McpService, serve_connections};
use crate::reload::{AppReloader, DataConflictChecker, StoreLocation};
use crate::telemetry::{ServerMetrics, TelemetryObserver};

/// A set of sandboxed apps that is served as one MCP server.
///
/// Clones share the apps. A host's background tasks and threads end when its last clone, service
/// and client are dropped.
///
/// ```no_run
/// # use wasmpane_server::{Caller, Host};
/// # async fn example() -> anyhow::Result<()> {
/// let host = Host::builder()
///     .data_directory("data")
///     .app("words.wasm")
///     .build()
///     .await?;
/// let client = host.client(Caller::Local);
/// let arguments = serde_json::json!({ "text": "to be or not to be" });
/// println!("{}", client.call_tool("count_words", arguments).await?);
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Host {
    pub(crate) state: Arc<HostState>,
}

pub(crate) struct HostState {
    sources: ConfigSources,
    /// The configuration at the start. Its `[server]` table holds for the host's lifetime.
    pub(crate) initial_config: Arc<HostConfig>,
    reloader: AppReloader,
    pub(crate) store: Store,
    pub(crate) catalog: Arc<Catalog>,
    mcp_server: Arc<McpServer>,
    pub(crate) http_state: Arc<HttpState>,
}

impl Host {
    /// Returns a builder with no apps and no grants.
    pub fn builder() -> HostBuilder {
        HostBuilder::default()
    }

    /// Returns a tower service that serves MCP over Streamable HTTP.
    pub fn service(&self) -> McpService {
        McpService::new(self.state.http_state.clone())
    }

    /// Returns a client that calls the apps as `caller`.
    pub fn client(&self, caller: Caller) -> InProcessClient {
        InProcessClient::new(self.create_context(caller))
    }

    /// Returns the catalog of the apps, for inspecting them and for following their changes.
    /// The CLI and the preview use it; its types are not part of the stable API.
    #[doc(hidden)]
    pub fn catalog(&self) -> &Arc<Catalog> {
        &self.state.catalog
    }

    /// Returns the files and grants that the builder was given.
    pub fn config_sources(&self) -> &ConfigSources {
        &self.state.sources
    }

    /// Returns the apps that the configuration named when the host was built.
    #[doc(hidden)]
    pub fn configured_apps(&self) -> &[AppConfig] {
        &self.state.initial_config.apps
    }

    /// Loads the apps of a host from [`HostBuilder::build_unloaded`], and calls `on_app_loaded`
    /// after each.
    ///
    /// An app whose name has data only under another source is not served, and is logged as an
    /// error with the commands that settle this. The other apps are served.
    ///
    /// # Errors
    ///
    /// If any app fails to load, none is served, and the error names each that failed.
    pub async fn load_apps(&self, on_app_loaded: impl Fn()) -> anyhow::Result<()> {
        let mut apps = self.configured_apps().to_vec();
        self.state
            .reloader
            .withhold_conflicting_apps(&mut apps)
            .await;
        self.load_apps_for_inspection(apps, on_app_loaded).await
    }

    /// Loads `apps` like [`Host::load_apps`], including an app whose name has data only under another
    /// source. Its storage is empty, so use this to list an app's items and not to call its tools.
    ///
    /// # Errors
    ///
    /// If any app fails to load, none is served, and the error names each that failed.
    #[doc(hidden)]
    pub async fn load_apps_for_inspection(
        &self,
        apps: Vec<AppConfig>,
        on_app_loaded: impl Fn(),
    ) -> anyhow::Result<()> {
        let shared_config = self.state.initial_config.shared.clone();
        self.catalog()
            .load_initial_apps(apps, shared_config, on_app_loaded)
            .await
    }

    /// Reads the configuration and the files again, and serves what has changed.
    ///
    /// Returns the error of an invalid configuration, of which only the removals and revocations
    /// apply, and of each app that is not served as configured. An app that fails to load keeps its
    /// previous version. Calls in flight finish on the version that they began with.
    pub async fn reload_apps(&self) -> Vec<anyhow::Error> {
        self.state.reloader.reload_apps().await
    }

    /// Reloads the apps whenever a file or the configuration changes, and logs the errors. The
    /// future never completes; drop it to stop watching.
    pub async fn watch_apps(&self) -> Infallible {
        self.state.reloader.reload_on_change().await
    }

    /// Serves the process's standard input and output as [`Caller::Local`].
    ///
    /// When the input ends or `shutdown` is cancelled, this calls [`Host::begin_shutdown`] and
    /// finishes the calls in flight. Nothing else may write to standard output meanwhile, so a
    /// `tracing` subscriber must use standard error.
    pub async fn serve_stdio(&self, shutdown: CancellationToken) {
        let context = self.create_context(Caller::Local);
        let max_request_bytes = self.state.initial_config.server.request;
        crate::stdio::serve_stdio(context, max_request_bytes, shutdown).await;
    }

    /// Serves MCP and `other_routes` on a loopback `listener`, with no tenants.
    ///
    /// MCP and `/metrics` require `local_token`, and `other_routes` must check their own
    /// credentials. Requests from other sites' pages are rejected.
    ///
    /// When `shutdown` is cancelled, this calls [`Host::begin_shutdown`] and finishes the requests
    /// in flight.
    ///
    /// # Errors
    ///
    /// Fails if `listener` is not bound to a loopback address.
    pub async fn serve_loopback(
        &self,
        listener: TcpListener,
        local_token: LocalToken,
        other_routes: Router,
        shutdown: CancellationToken,
    ) -> std::io::Result<()> {
        let address = ServerAddress {
            listen_address: listener.local_addr()?,
            public_url: None,
        };
        if address.is_remotely_reachable() {
            let message = format!("{} is not a loopback address", address.listen_address);
            return Err(std::io::Error::other(message));
        }
        let gateway = HttpGateway {
            state: self.state.http_state.clone(),
            local_token: Some(local_token),
            authenticator: None,
            trust_loopback: false,
            address,
            other_routes,
        };
        serve_connections(listener, gateway, shutdown).await;
        Ok(())
    }

    /// Ends the notification streams, which never end by themselves, and stops waiting for input
    /// from clients. Call it when your HTTP server begins a graceful shutdown.
    pub fn begin_shutdown(&self) {
        self.state.mcp_server.shutdown_token().cancel();
    }

    /// Returns a future that completes once a shutdown has begun.
    pub fn wait_for_shutdown(&self) -> impl Future<Output = ()> + Send + use<> {
        let token = self.state.mcp_server.shutdown_token().clone();
        token.cancelled_owned()
    }

    fn create_context(&self, caller: Caller) -> EndpointContext {
        EndpointContext {
            server: self.state.mcp_server.clone(),
            catalog: self.state.catalog.clone(),
            app: None,
            caller,
        }
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Host")
            .field("sources", &self.state.sources)
            .finish_non_exhaustive()
    }
}

/// Configures a [`Host`]. Only [`data_directory`](Self::data_directory) is required.
#[must_use]
pub struct HostBuilder {
    sources: ConfigSources,
    database_url: Option<String>,
    postgres_limits: PostgresLimits,
    secret_key: Option<String>,
    instance_mode: InstanceMode,
    compiler_program: Option<PathBuf>,
    #[cfg(feature = "opentelemetry")]
    trace_exporter: Option<crate::telemetry::TraceExporter>,
}

/// The parts of a host that exist only in a server with tenants.
#[derive(Default)]
pub(crate) struct TenancyHooks {
    pub(crate) app_log_sink: Option<Arc<dyn AppLogSink>>,
    pub(crate) replication_sender: Option<mpsc::UnboundedSender<TenantAppEvent>>,
}

impl Default for HostBuilder {
    fn default() -> Self {
        Self {
            sources: ConfigSources::default(),
            database_url: None,
            postgres_limits: PostgresLimits::default(),
            secret_key: None,
            instance_mode: InstanceMode::Warm,
            compiler_program: None,
            #[cfg(feature = "opentelemetry")]
            trace_exporter: None,
        }
    }
}

impl HostBuilder {
    /// Sets the directory for compiled code and the SQLite database. It is created if needed, and
    /// must not be writable by other users. Several hosts may share one.
    pub fn data_directory(mut self, path: impl Into<PathBuf>) -> Self {
        self.sources.data_directory = path.into();
        self
    }

    /// Adds a `.wasm` file, every `.wasm` file in a directory, or an `oci://` reference (with the
    /// feature `oci`). An app is named after its file, and gets no grants.
    pub fn app(mut self, path: impl Into<PathBuf>) -> Self {
        self.sources.app_paths.push(path.into());
        self
    }

    /// Reads apps, grants, settings and limits from a file in the format of `wasmpane.toml`.
    pub fn config_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.sources.config_file = Some(path.into());
        self
    }

    /// Lets every app reach `origin`, if the app declares it.
    pub fn allow_http(mut self, origin: Origin) -> Self {
        self.sources.allowed_origins.push(origin);
        self
    }

    /// Loads an `oci://` app only if cosign signed it with a key in this PEM file. This needs the
    /// feature `oci`.
    pub fn public_key_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.sources.public_key_file = Some(path.into());
        self
    }

    /// Stores data in the PostgreSQL database at `url`, and not in SQLite. This needs the feature
    /// `postgres`.
    pub fn database_url(mut self, url: impl Into<String>) -> Self {
        self.database_url = Some(url.into());
        self
    }

    /// Sets the maximum number of connections to PostgreSQL, which is at least 2. The default is 8.
    pub fn database_connections(mut self, max_connections: usize) -> Self {
        self.postgres_limits.max_connections = max_connections;
        self
    }

    /// Sets how long to wait for a connection to PostgreSQL, and for each statement. The default is
    /// 10 seconds.
    pub fn database_timeout(mut self, timeout: Duration) -> Self {
        self.postgres_limits.timeout = timeout;
        self
    }

    /// Sets the key, of at least 32 characters, that encrypts request state and the secrets of
    /// tenants' apps. With SQLite, the default is a key file in the data directory.
    pub fn secret_key(mut self, key: impl Into<String>) -> Self {
        self.secret_key = Some(key.into());
        self
    }

    /// Sets whether a caller's instances are reused. The default is [`InstanceMode::Warm`].
    pub fn instance_mode(mut self, mode: InstanceMode) -> Self {
        self.instance_mode = mode;
        self
    }

    /// Sets the path of a `wasmpane` binary of the same version, which compiles uploads and
    /// `oci://` apps in a child process with resource limits. Without it, uploads fail, and an
    /// `oci://` app is compiled in this process, like a file.
    pub fn compiler_program(mut self, path: impl Into<PathBuf>) -> Self {
        self.compiler_program = Some(path.into());
        self
    }

    /// Sends a span for each request to `exporter`.
    #[cfg(feature = "opentelemetry")]
    pub fn trace_exporter(mut self, exporter: crate::telemetry::TraceExporter) -> Self {
        self.trace_exporter = Some(exporter);
        self
    }

    /// Builds the host and loads its apps. The first load of a component compiles it.
    ///
    /// The host runs on the current tokio runtime, which needs its I/O and time drivers.
    ///
    /// # Errors
    ///
    /// Fails if the data directory is not set, the configuration is invalid, or an app cannot be
    /// loaded.
    pub async fn build(self) -> anyhow::Result<Host> {
        let host = self.build_unloaded().await?;
        host.load_apps(|| {}).await?;
        Ok(host)
    }

    /// Builds the host without loading its apps, so that it can be served while they compile.
    /// Requests wait until [`Host::load_apps`] or [`Host::reload_apps`] has completed.
    ///
    /// # Errors
    ///
    /// Fails if the data directory is not set, or the configuration is invalid.
    pub async fn build_unloaded(self) -> anyhow::Result<Host> {
        self.build_with_hooks(TenancyHooks::default()).await
    }

    pub(crate) async fn build_with_hooks(self, hooks: TenancyHooks) -> anyhow::Result<Host> {
        let data_directory = &self.sources.data_directory;
        ensure!(
            !data_directory.as_os_str().is_empty(),
            "the host has no data directory; call `HostBuilder::data_directory`"
        );
        let config = Arc::new(self.sources.load_config().await?);
        let settings = &config.server;

        let store = Store::open(StoreOptions {
            data_directory: data_directory.clone(),
            database_url: self.database_url.clone(),
            postgres_limits: self.postgres_limits,
            secret_key: self.secret_key.clone(),
        })?;
        let sandbox = Sandbox::new(SandboxOptions {
            data_directory: data_directory.clone(),
            instance_mode: self.instance_mode,
            limits: ServerLimits {
                memory_bytes: settings.memory,
                concurrency: settings.concurrency,
                queue_length: settings.queue,
                tenant_concurrency: settings.tenant_concurrency,
            },
            compiler_program: self.compiler_program.clone(),
            key_value_store: store.to_key_value_store(),
            component_store: store.to_component_store(),
            app_log_sink: hooks.app_log_sink,
        })?;
        let catalog = Catalog::new(
            TenantName::default_tenant(),
            CatalogServices::new(sandbox, self.create_registry_client()),
            hooks.replication_sender,
        );

        let metrics = Arc::new(ServerMetrics::new());
        let observer = TelemetryObserver {
            metrics: metrics.clone(),
            #[cfg(feature = "opentelemetry")]
            trace_exporter: self.trace_exporter,
        };
        let mcp_server = McpServer::new(
            McpSettings {
                max_connections: settings.connections,
                max_sessions: settings.sessions,
                session_idle_timeout: settings.session_idle,
                page_size: settings.page_size,
            },
            store.to_state_key_provider(),
            Arc::new(observer),
        );
        let http_state = HttpState::new(
            mcp_server.clone(),
            catalog.clone(),
            settings.clone(),
            metrics,
        );

        let store_location = match self.database_url {
            Some(_) => StoreLocation::Database,
            None => StoreLocation::DataDirectory(data_directory.clone()),
        };
        let reloader = AppReloader::new(
            catalog.clone(),
            self.sources.clone(),
            config.clone(),
            DataConflictChecker::new(store.clone(), store_location),
        );

        let state = Arc::new(HostState {
            reloader,
            sources: self.sources,
            initial_config: config,
            store,
            catalog,
            mcp_server,
            http_state: Arc::new(http_state),
        });
        Ok(Host { state })
    }

    #[cfg(feature = "oci")]
    fn create_registry_client(&self) -> Option<Arc<dyn RegistryClient>> {
        let cache_directory = self.sources.data_directory.join("registry");
        Some(Arc::new(crate::oci::CachingRegistryClient::new(
            cache_directory,
        )))
    }

    #[cfg(not(feature = "oci"))]
    fn create_registry_client(&self) -> Option<Arc<dyn RegistryClient>> {
        None
    }
}

impl fmt::Debug for HostBuilder {
    /// Omits the database URL and the secret key.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HostBuilder")
            .field("sources", &self.sources)
            .field("instance_mode", &self.instance_mode)
            .finish_non_exhaustive()
    }
}
