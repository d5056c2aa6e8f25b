//! `wasmpane serve`: serves apps over HTTP or stdio until a signal arrives.

use std::env;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::Context;
use tokio::net::{TcpListener, TcpSocket};
use tracing::Level;
use url::Url;
use wasmpane_server::{
    Host, HostBuilder, InstanceMode, Secret, StandaloneOptions, StandaloneServer,
};

use crate::options::{HostOptions, get_default_data_directory};
use crate::process::listen_for_shutdown_signals;
use crate::startup::{TraceFlushGuard, load_configured_apps};

const LISTEN_BACKLOG: u32 = 4096;

/// Serve apps as one MCP server
#[derive(clap::Args)]
#[command(
    after_help = "Over HTTP, clients send the bearer token that `wasmpane token` prints. Set \
                  WASMPANE_TOKEN to require that token instead."
)]
pub(crate) struct ServeArgs {
    /// .wasm files, directories of them, or oci:// references
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The address to serve HTTP on
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8787")]
    listen: String,
    /// Serve one client on standard input and output instead
    #[arg(
        long,
        conflicts_with_all = ["listen", "public_url", "allow_anonymous", "trust_loopback"]
    )]
    stdio: bool,
    /// Give every call a new instance
    #[arg(long)]
    fresh: bool,
    /// Where others reach this server, if through a proxy
    #[arg(long, value_name = "URL")]
    public_url: Option<Url>,
    /// Let anyone who can reach the server use it, as an anonymous caller
    #[arg(long)]
    allow_anonymous: bool,
    /// On a loopback-only server, serve requests with no token as yours; unsafe on a shared machine
    /// or behind a proxy
    #[arg(long)]
    trust_loopback: bool,
    #[command(flatten)]
    host: HostOptions,
}

pub(crate) async fn serve_apps(args: ServeArgs) -> anyhow::Result<()> {
    let _log_guard = args.host.log.start_logging(Level::INFO, None);
    let traces = TraceFlushGuard::from_env();
    let instance_mode = if args.fresh {
        InstanceMode::Fresh
    } else {
        InstanceMode::Warm
    };
    let builder = args.host.prepare_host(args.paths.clone(), instance_mode)?;
    let builder = traces.attach_exporter(builder);
    if args.stdio {
        serve_over_stdio(builder).await
    } else {
        serve_over_http(builder, args).await
    }
}

async fn serve_over_stdio(builder: HostBuilder) -> anyhow::Result<()> {
    let host = builder.build_unloaded().await?;
    let shutdown = listen_for_shutdown_signals()?;
    tokio::select! {
        () = host.serve_stdio(shutdown) => Ok(()),
        error = load_and_watch_apps(&host) => Err(error),
    }
}

async fn serve_over_http(builder: HostBuilder, args: ServeArgs) -> anyhow::Result<()> {
    let shutdown = listen_for_shutdown_signals()?;
    let address = resolve_address(&args.listen).await?;
    let listener = bind_listener(address).with_context(|| {
        format!("cannot listen on {address}; choose another address with --listen")
    })?;
    let listen_address = listener.local_addr()?;
    let options = StandaloneOptions {
        public_url: args.public_url,
        static_token: read_static_token()?,
        allow_anonymous: args.allow_anonymous,
        trust_loopback: args.trust_loopback,
    };
    let server = StandaloneServer::new(builder, listener, options).await?;
    tracing::info!("listening on http://{listen_address}/mcp");
    if server.local_token().is_some() {
        // The token itself is not logged, because more people can read a log than the token file.
        let command = format_token_command(&server.host().config_sources().data_directory);
        tracing::info!(
            "to authenticate, send `Authorization: Bearer TOKEN`; `{command}` prints the token"
        );
    }

    let host = server.host().clone();
    let serving = tokio::spawn(server.serve_until_shutdown(shutdown));
    tokio::select! {
        result = serving => Ok(result?),
        error = load_and_watch_apps(&host) => Err(error),
    }
}

/// Returns the shell command that prints the local token of `data_directory`.
fn format_token_command(data_directory: &Path) -> String {
    if get_default_data_directory().as_deref() == Some(data_directory) {
        return "wasmpane token".into();
    }
    let path = std::path::absolute(data_directory).unwrap_or_else(|_| data_directory.into());
    let path_text = path.to_string_lossy();
    // Quoting fails only for a NUL character, which no path contains.
    let argument = shlex::try_quote(&path_text).unwrap_or_default();
    format!("wasmpane token --data-dir {argument}")
}

/// Loads the apps and then reloads them as they change. Returns only if the first load fails.
async fn load_and_watch_apps(host: &Host) -> anyhow::Error {
    if let Err(error) = load_configured_apps(host).await {
        return error;
    }
    let app_count = host.catalog().wait_for_snapshot().await.apps().len();
    if host.configured_apps().is_empty() && !host.config_sources().app_paths.is_empty() {
        tracing::warn!(
            "the named directories hold no .wasm file yet; in a project, `wasmpane build` makes one"
        );
    }
    let plural_suffix = if app_count == 1 { "" } else { "s" };
    tracing::info!("ready, with {app_count} app{plural_suffix}");
    match host.watch_apps().await {}
}

fn read_static_token() -> anyhow::Result<Option<Secret>> {
    let Some(token) = env::var_os("WASMPANE_TOKEN") else {
        return Ok(None);
    };
    // An empty value most likely comes from a broken script, and must not open the server.
    let token = token
        .to_str()
        .map(str::trim)
        .filter(|token| !token.is_empty() && token.is_ascii())
        .context(
            "WASMPANE_TOKEN is empty or not ASCII; set it to a long random word, or unset it",
        )?;
    Ok(Some(Secret::new(token)))
}

/// Resolves `address`, and prefers IPv4.
async fn resolve_address(address: &str) -> anyhow::Result<SocketAddr> {
    let candidates = tokio::net::lookup_host(address).await.ok();
    candidates
        .and_then(|candidates| candidates.min_by_key(SocketAddr::is_ipv6))
        .with_context(|| {
            format!("{address:?} is not an address to listen on; write it like 127.0.0.1:8787")
        })
}

fn bind_listener(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = match address {
        SocketAddr::V4(_) => TcpSocket::new_v4()?,
        SocketAddr::V6(_) => TcpSocket::new_v6()?,
    };
    // On Windows, this option would let another program take over the port.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(LISTEN_BACKLOG)
}
