//! `wasmpane call`: calls one tool or reads one resource, and optionally takes a screenshot.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Context, anyhow, ensure};
use serde_json::{Map, Value};
use tracing::Level;
use wasmpane_model::files::write_atomically;
use wasmpane_preview::{ColorTheme, HeadlessBrowser, ScreenshotRequest};
use wasmpane_server::{Caller, ClientError, Host, InstanceMode};

use crate::options::HostOptions;
use crate::startup::{TraceFlushGuard, load_configured_apps};

/// Call one tool, or read one resource, and print the result
#[derive(clap::Args)]
pub(crate) struct CallArgs {
    /// A .wasm file, a directory of them, or an oci:// reference
    path: PathBuf,
    /// The tool's name, or a resource's URI
    tool: String,
    /// The arguments as a JSON object, or - to read them from standard input
    #[arg(default_value = "{}")]
    arguments: String,
    /// Print the whole result as JSON, and not only its text
    #[arg(long)]
    json: bool,
    /// Save a picture of the tool's view, using an installed Chromium or Chrome
    #[arg(long, value_name = "FILE.png")]
    screenshot: Option<PathBuf>,
    /// The screenshot's theme
    #[arg(long, default_value = "light", requires = "screenshot")]
    theme: ThemeOption,
    /// The screenshot's width, in pixels
    #[arg(
        long,
        default_value_t = 768,
        requires = "screenshot",
        value_parser = clap::value_parser!(u16).range(100..=4000)
    )]
    width: u16,
    #[command(flatten)]
    host: HostOptions,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ThemeOption {
    /// Dark text on white
    Light,
    /// Light text on near black
    Dark,
}

pub(crate) async fn call_app(args: CallArgs) -> anyhow::Result<()> {
    let _log_guard = args.host.log.start_logging(Level::INFO, None);
    let traces = TraceFlushGuard::from_env();
    let arguments = parse_arguments(args.arguments)?;
    // A missing browser must fail before the call, which may have side effects.
    let browser = match args.screenshot {
        Some(_) => Some(HeadlessBrowser::find_installed()?),
        None => None,
    };

    let builder = args
        .host
        .prepare_host(vec![args.path], InstanceMode::Fresh)?;
    let host = traces.attach_exporter(builder).build_unloaded().await?;
    ensure!(
        !host.configured_apps().is_empty(),
        "there is no app to call; name a .wasm file, or run `wasmpane build`"
    );
    load_configured_apps(&host).await?;
    ensure!(
        host.catalog().wait_for_snapshot().await.apps().len() > 0,
        "the app has data under another source; adopt it with `wasmpane data move`, or start \
         empty with `wasmpane data init`"
    );

    let client = host.client(Caller::Local);
    let is_resource = args.tool.contains(':');
    let result = if is_resource {
        client.read_resource(&args.tool).await
    } else {
        ensure_tool_exists(&host, &args.tool).await?;
        client.call_tool(&args.tool, arguments.clone()).await
    };
    let result = result.map_err(explain_client_error)?;

    if args.json {
        writeln!(io::stdout(), "{result:#}")?;
    } else {
        print_blocks(&result[if is_resource { "contents" } else { "content" }])?;
    }
    ensure!(result["isError"] != true, "the tool failed");

    if let Some(browser) = browser
        && let Some(path) = args.screenshot
    {
        let request = ScreenshotRequest {
            tool: &args.tool,
            input: &arguments,
            result: &result,
            theme: match args.theme {
                ThemeOption::Light => ColorTheme::Light,
                ThemeOption::Dark => ColorTheme::Dark,
            },
            width: args.width,
        };
        write_atomically(&path, &browser.capture_screenshot(host, request).await?)?;
    }
    Ok(())
}

fn parse_arguments(mut text: String) -> anyhow::Result<Value> {
    if text == "-" {
        text = io::read_to_string(io::stdin())?;
    }
    let arguments: Map<String, Value> = serde_json::from_str(&text)
        .context(r#"the arguments must be a JSON object, like '{"city": "Oslo"}'"#)?;
    Ok(arguments.into())
}

async fn ensure_tool_exists(host: &Host, name: &str) -> anyhow::Result<()> {
    let snapshot = host.catalog().wait_for_snapshot().await;
    let apps = snapshot.merged_endpoint().apps();
    let tool_names: Vec<&str> = apps
        .iter()
        .flat_map(|app| &app.tool_names)
        .map(String::as_str)
        .collect();
    ensure!(!tool_names.is_empty(), "the app has no tools");
    ensure!(
        tool_names.contains(&name),
        "there is no tool {name:?}; the tools are {}",
        tool_names.join(", ")
    );
    Ok(())
}

fn explain_client_error(error: ClientError) -> anyhow::Error {
    if error.data["requiredCapabilities"]["elicitation"].is_null() {
        return error.into();
    }
    anyhow!("{error}; `wasmpane dev` can show its form")
}

/// Prints the text of each content block, or a note for a block that has none.
fn print_blocks(blocks: &Value) -> io::Result<()> {
    let mut output = io::stdout().lock();
    for block in blocks.as_array().into_iter().flatten() {
        match block["text"].as_str() {
            // An app's text must not contain terminal escape sequences.
            Some(text) if output.is_terminal() => {
                let is_unsafe = |c: char| c.is_control() && c != '\n' && c != '\t';
                writeln!(output, "{}", text.replace(is_unsafe, " "))?;
            }
            Some(text) => writeln!(output, "{text}")?,
            None => {
                let block_type = block["type"].as_str().unwrap_or("bytes");
                writeln!(output, "[{block_type}; pass --json to see it]")?;
            }
        }
    }
    Ok(())
}
