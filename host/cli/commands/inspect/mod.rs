//! `wasmpane inspect`: shows what an app offers and what it needs.

mod report;
mod suggested_config;
mod text;

use std::io::{self, Write};
use std::path::PathBuf;

use tracing::Level;
use wasmpane_server::{Caller, InstanceMode};

use self::report::AppReport;
use self::text::format_report;
use crate::options::HostOptions;
use crate::startup::load_apps_for_inspection;

/// Show what an app offers, what it asks for, and the configuration that would grant it
#[derive(clap::Args)]
pub(crate) struct InspectArgs {
    /// A .wasm file, a directory of them, or an oci:// reference
    path: PathBuf,
    /// Print one JSON object for each app
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    host: HostOptions,
}

pub(crate) async fn inspect_apps(args: InspectArgs) -> anyhow::Result<()> {
    let _log_guard = args.host.log.start_logging(Level::ERROR, None);
    let builder = args
        .host
        .prepare_host(vec![args.path], InstanceMode::Fresh)?;
    let host = builder.build_unloaded().await?;
    load_apps_for_inspection(&host).await?;

    for app in host.catalog().wait_for_snapshot().await.apps() {
        let client = host.client(Caller::Local).for_app(app.id.name.clone());
        let report = AppReport::from_app(app, &client).await?;
        let text = if args.json {
            serde_json::to_string_pretty(&report)?
        } else {
            format_report(&report)
        };
        writeln!(io::stdout(), "{text}")?;
    }
    Ok(())
}
