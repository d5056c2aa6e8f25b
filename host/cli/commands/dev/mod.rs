//! `wasmpane dev`: serves the preview, and rebuilds projects when their sources change.

mod drafts;
mod example;
mod rebuild;

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use tokio::sync::watch;
use tracing::Level;
use wasmpane_preview::{LogJournal, PreviewListeners, PreviewServer};
use wasmpane_server::{CONFIG_FILE_NAME, ConfigSources, InstanceMode, LocalToken};
use wasmpane_toolchain::AppProject;

use self::example::write_example_app;
use self::rebuild::ProjectRebuilder;
use crate::options::HostOptions;
use crate::process::listen_for_shutdown_signals;
use crate::startup::{TraceFlushGuard, load_configured_apps};

/// The same as for `serve`, so that one client configuration works with both.
const DEFAULT_PORT: u16 = 8787;

/// Preview apps in a browser, rebuilding and reloading them on save
#[derive(clap::Args)]
pub(crate) struct DevArgs {
    /// Projects, .wasm files, directories of them, or oci:// references [default: this project,
    /// else an example]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The port to serve on, at 127.0.0.1 [default: 8787, or another if that is taken]
    #[arg(long)]
    port: Option<u16>,
    #[command(flatten)]
    host: HostOptions,
}

pub(crate) async fn preview_apps(args: DevArgs) -> anyhow::Result<()> {
    let mut options = args.host;
    let journal = LogJournal::default();
    let journal_layer = Box::new(journal.clone());
    let _log_guard = options.log.start_logging(Level::INFO, Some(journal_layer));
    let traces = TraceFlushGuard::from_env();
    let listeners = bind_listeners(args.port).await?;
    let page_origin = listeners.page_origin()?;

    let mut app_paths = args.paths;
    if app_paths.is_empty() {
        app_paths.extend(select_default_path(&options)?);
    }
    let mut projects = Vec::new();
    for path in &mut app_paths {
        if let Some(project) = AppProject::detect_in(path)? {
            *path = project.output_path();
            projects.push(project);
        }
    }
    if let [project] = projects.as_slice()
        && options.config.is_none()
    {
        let config_file = project.directory().join(CONFIG_FILE_NAME);
        options.config = config_file.exists().then_some(config_file);
    }

    let builder = options.prepare_host(app_paths, InstanceMode::Editing)?;
    let host = traces.attach_exporter(builder).build_unloaded().await?;
    // The same as for `serve`, so that one client configuration works with both.
    let token = LocalToken::load_or_create(&host.config_sources().data_directory)?;
    let page_url = listeners.format_page_url(&token)?;
    let preview = PreviewServer {
        host: host.clone(),
        token,
        journal,
        build_status: watch::Sender::default(),
        view_drafts: watch::Sender::default(),
        stdio_command: build_stdio_command(host.config_sources())?,
    };
    let mut rebuilder = ProjectRebuilder::new(&projects, &preview)?;
    // The preview shows a project's build errors. With no project, an app that fails to load is
    // fatal, as in `serve`.
    if projects.is_empty() {
        load_configured_apps(&host).await?;
    } else {
        rebuilder.build_and_reload().await;
    }

    let serving = tokio::spawn(preview.serve(listeners, listen_for_shutdown_signals()?));
    tracing::info!("listening on {page_origin}/mcp");
    println!("Preview: {page_url}");
    tokio::select! {
        result = serving => result?,
        never = rebuilder.rebuild_on_change() => match never {},
        never = host.watch_apps() => match never {},
    }
}

async fn bind_listeners(port: Option<u16>) -> anyhow::Result<PreviewListeners> {
    match PreviewListeners::bind(port.unwrap_or(DEFAULT_PORT)).await {
        Err(_) if port.is_none() => PreviewListeners::bind(0).await,
        result => result.map_err(|error| anyhow!("{error:#}; choose another with --port")),
    }
}

/// Returns what to preview if no path is named: this project, else nothing if a configuration file
/// names the apps, else the built-in example.
fn select_default_path(options: &HostOptions) -> anyhow::Result<Option<PathBuf>> {
    if AppProject::detect_in(Path::new("."))?.is_some() {
        return Ok(Some(".".into()));
    }
    if options.config.is_some() || Path::new(CONFIG_FILE_NAME).exists() {
        return Ok(None);
    }
    tracing::info!("there is no project here, so this is the built-in example");
    write_example_app(&options.store.resolve_data_directory()?).map(Some)
}

/// Returns the command that serves the same apps, with the same grants and data, from any
/// working directory.
fn build_stdio_command(sources: &ConfigSources) -> anyhow::Result<Vec<String>> {
    let program = std::env::current_exe().context("cannot find this program's own path")?;
    let mut words = vec![format_absolute(&program), "serve".into(), "--stdio".into()];
    for path in &sources.app_paths {
        words.push(format_absolute(path));
    }
    if let Some(file) = &sources.config_file {
        words.extend(["--config".into(), format_absolute(file)]);
    }
    for origin in &sources.allowed_origins {
        words.extend(["--allow-http".into(), origin.to_string()]);
    }
    if let Some(file) = &sources.public_key_file {
        words.extend(["--public-key".into(), format_absolute(file)]);
    }
    let data_directory = format_absolute(&sources.data_directory);
    words.extend(["--data-dir".into(), data_directory]);
    Ok(words)
}

/// A path that does not exist is unchanged. It is an `oci://` reference, or a project's output,
/// which is already absolute.
fn format_absolute(path: &Path) -> String {
    match std::path::absolute(path) {
        Ok(absolute) if path.exists() => absolute.display().to_string(),
        _ => path.display().to_string(),
    }
}
