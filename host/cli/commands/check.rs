//! `wasmpane check`: examines each app through its own endpoint, as a client would.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::ensure;
use tracing::Level;
use wasmpane_mcp::catalog::AppLocation;
use wasmpane_model::manifest::validated::VIEW_MIME_TYPE;
use wasmpane_server::{Caller, InProcessClient, InstanceMode};
use wasmpane_toolchain::CompatibilityReport;

use crate::options::HostOptions;
use crate::startup::load_apps_for_inspection;

/// Find what would break an app in real clients
#[derive(clap::Args)]
pub(crate) struct CheckArgs {
    /// .wasm files, directories of them, or oci:// references
    #[arg(default_value = ".")]
    pub(super) paths: Vec<PathBuf>,
    /// Fail on warnings too
    #[arg(long)]
    pub(super) strict: bool,
    #[command(flatten)]
    pub(super) host: HostOptions,
}

pub(crate) async fn check_apps(args: CheckArgs) -> anyhow::Result<()> {
    let _log_guard = args.host.log.start_logging(Level::ERROR, None);
    let builder = args.host.prepare_host(args.paths, InstanceMode::Fresh)?;
    let host = builder.build_unloaded().await?;
    ensure!(
        !host.configured_apps().is_empty(),
        "there is no app to check; name a .wasm file, or run `wasmpane build`"
    );
    load_apps_for_inspection(&host).await?;

    let mut failed_apps = Vec::new();
    for app in host.catalog().wait_for_snapshot().await.apps() {
        let client = host.client(Caller::Local).for_app(app.id.name.clone());
        let report = check_endpoint(&client).await?;
        print_report(&app.config.location, &report)?;
        if !report.errors.is_empty() || (args.strict && !report.warnings.is_empty()) {
            failed_apps.push(app.id.name.to_string());
        }
    }
    ensure!(
        failed_apps.is_empty(),
        "{} did not pass the check",
        failed_apps.join(", ")
    );
    Ok(())
}

async fn check_endpoint(client: &InProcessClient) -> anyhow::Result<CompatibilityReport> {
    let mut report = CompatibilityReport::default();
    for tool in client.list_tools().await? {
        report.check_tool(&tool);
    }
    for resource in client.list_all_pages("resources/list", "resources").await? {
        if resource["mimeType"] != VIEW_MIME_TYPE {
            continue;
        }
        let uri = resource["uri"].as_str().unwrap_or_default();
        match client.read_resource(uri).await {
            Ok(result) => report.check_view(uri, &result["contents"][0])?,
            // A generated view may need a grant or a setting that it lacks here.
            Err(error) => report.warnings.add_message(
                format_args!("view {uri:?}"),
                format_args!("it could not be checked: {error}"),
            ),
        }
    }
    Ok(report)
}

fn print_report(location: &AppLocation, report: &CompatibilityReport) -> io::Result<()> {
    let errors = report.errors.messages();
    let warnings = report.warnings.messages();
    let mut output = io::stdout().lock();
    if errors.is_empty() && warnings.is_empty() {
        return writeln!(output, "{location}: ok");
    }
    writeln!(
        output,
        "{location}: {}, {}",
        format_count(errors.len(), "error"),
        format_count(warnings.len(), "warning")
    )?;
    for message in errors {
        writeln!(output, "  error: {message}")?;
    }
    for message in warnings {
        writeln!(output, "  warning: {message}")?;
    }
    Ok(())
}

fn format_count(count: usize, noun: &str) -> String {
    let plural_suffix = if count == 1 { "" } else { "s" };
    format!("{count} {noun}{plural_suffix}")
}
