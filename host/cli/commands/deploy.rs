//! `wasmpane deploy`: the client of a server's admin API.

use std::fs;
use std::io::{Write, read_to_string, stdin, stdout};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use reqwest::{Client, Method, RequestBuilder, StatusCode, redirect};
use serde_json::Value;
use url::Url;
use wasmpane_model::{AppName, TenantName, must_bypass_proxy};
use wasmpane_store::DeploymentConfig;

/// An upload waits in a queue, and is then compiled.
const REQUEST_TIMEOUT: Duration = Duration::from_mins(15);

/// Upload an app to a server, and manage a tenant's apps there
#[derive(clap::Args)]
#[command(subcommand_negates_reqs = true)]
pub(crate) struct DeployArgs {
    /// The component to upload: a file, or an oci:// reference
    #[arg(required = true)]
    file: Option<PathBuf>,
    /// The app's name [default: from the file's]
    #[arg(long)]
    name: Option<AppName>,
    /// Give the app the data that a removed app or an import left under its name
    #[arg(long)]
    adopt_data: bool,
    #[command(subcommand)]
    command: Option<DeployCommand>,
    /// The server, such as https://apps.example.com
    #[arg(long, env = "WASMPANE_URL", global = true)]
    url: Option<Url>,
    /// The tenant to act for
    #[arg(long, env = "WASMPANE_TENANT", global = true)]
    tenant: Option<TenantName>,
    /// An API key or access token with the scope `admin`
    #[arg(long, env = "WASMPANE_KEY", hide_env_values = true, global = true)]
    key: Option<String>,
}

#[derive(clap::Subcommand)]
enum DeployCommand {
    /// Print the tenant's apps
    List,
    /// Print an app's versions, grants and settings
    Show {
        /// The app's name
        app: AppName,
    },
    /// Serve an earlier version
    Rollback {
        /// The app's name
        app: AppName,
        /// The version's number [default: the one before the current]
        #[arg(long, value_name = "NUMBER")]
        to: Option<u32>,
    },
    /// Replace an app's grants and settings
    Config {
        /// The app's name
        app: AppName,
        /// A TOML file with any of allow.http, allow.view, settings, scopes and prefix
        file: PathBuf,
    },
    /// Set a secret setting from standard input
    Secret {
        /// The app's name
        app: AppName,
        /// The setting's name
        setting: String,
        /// Remove it instead
        #[arg(long)]
        unset: bool,
    },
    /// Print an app's latest log lines
    Logs {
        /// The app's name
        app: AppName,
    },
    /// Stop serving an app; its data stays
    Remove {
        /// The app's name
        app: AppName,
    },
    /// Delete the data of an app and all its users
    DeleteData {
        /// The app's name
        app: AppName,
        /// Confirm that this cannot be undone
        #[arg(long)]
        yes: bool,
    },
}

pub(crate) async fn manage_deployments(args: DeployArgs) -> anyhow::Result<()> {
    let client = AdminClient::from_args(&args)?;
    let request = match args.command {
        Some(command) => build_command_request(&client, command)?,
        None => {
            let file = args.file.context("name the component to upload")?;
            let (file_stem, component) = read_component(&file).await?;
            let app = match args.name {
                Some(name) => name,
                None => AppName::from_file_stem(&file_stem)?,
            };
            let mut request = client.build_request(Method::PUT, &[&app]);
            if args.adopt_data {
                request = request.query(&[("adopt_data", true)]);
            }
            request.body(component)
        }
    };
    let response = client.send_request(request).await?;
    if !response.is_null() {
        writeln!(stdout(), "{response:#}")?;
    }
    Ok(())
}

fn build_command_request(
    client: &AdminClient,
    command: DeployCommand,
) -> anyhow::Result<RequestBuilder> {
    Ok(match command {
        DeployCommand::List => client.build_request(Method::GET, &[]),
        DeployCommand::Show { app } => client.build_request(Method::GET, &[&app]),
        DeployCommand::Rollback { app, to } => client
            .build_request(Method::POST, &[&app, "rollback"])
            .query(&[("to", to)])
            .body(""),
        DeployCommand::Config { app, file } => {
            let config: DeploymentConfig =
                toml::from_slice(&read_file(&file)?).with_context(|| file.display().to_string())?;
            let request = client.build_request(Method::PUT, &[&app, "config"]);
            request.json(&config)
        }
        DeployCommand::Secret {
            app,
            setting,
            unset,
        } => {
            let path = [&app, "secrets", &setting];
            if unset {
                client.build_request(Method::DELETE, &path)
            } else {
                client
                    .build_request(Method::PUT, &path)
                    .body(read_secret()?)
            }
        }
        DeployCommand::Logs { app } => client.build_request(Method::GET, &[&app, "logs"]),
        DeployCommand::Remove { app } => client.build_request(Method::DELETE, &[&app]),
        DeployCommand::DeleteData { app, yes } => {
            ensure!(
                yes,
                "this permanently deletes the data of {app} and all its users; add --yes to \
                 continue"
            );
            client.build_request(Method::DELETE, &[&app, "data"])
        }
    })
}

struct AdminClient {
    http_client: Client,
    /// The URL of the tenant's apps: `/t/TENANT/apps`.
    apps_url: Url,
    credential: String,
}

impl AdminClient {
    fn from_args(args: &DeployArgs) -> anyhow::Result<Self> {
        let mut apps_url = args
            .url
            .clone()
            .context("name the server with --url or WASMPANE_URL")?;
        let tenant = args
            .tenant
            .as_deref()
            .context("name the tenant with --tenant or WASMPANE_TENANT")?;
        let credential = args
            .key
            .as_deref()
            .context("give a key with the scope `admin` in WASMPANE_KEY or --key")?;
        ensure!(
            !apps_url.path().trim_end_matches('/').ends_with("/mcp"),
            "--url is an MCP endpoint; give only the server, like https://apps.example.com"
        );
        apps_url
            .path_segments_mut()
            .ok()
            .context("--url is not a server's address; write it like https://apps.example.com")?
            .pop_if_empty()
            .extend(["t", tenant, "apps"]);
        // Following a redirect could convert a change into a GET.
        let mut builder = Client::builder()
            .timeout(REQUEST_TIMEOUT)
            .redirect(redirect::Policy::none());
        if must_bypass_proxy(&apps_url) {
            builder = builder.no_proxy();
        }
        Ok(Self {
            http_client: builder.build()?,
            apps_url,
            credential: credential.trim().into(),
        })
    }

    fn build_request(&self, method: Method, path_segments: &[&str]) -> RequestBuilder {
        let mut url = self.apps_url.clone();
        url.path_segments_mut()
            .expect("the URL already has a path")
            .extend(path_segments);
        let request = self.http_client.request(method, url);
        request.bearer_auth(&self.credential)
    }

    /// Returns the response's JSON object, or null after a 204.
    async fn send_request(&self, request: RequestBuilder) -> anyhow::Result<Value> {
        let response = match request.send().await {
            Err(error) if error.is_connect() => bail!(
                "cannot reach {}: {}; start the server, or correct --url",
                self.apps_url.origin().ascii_serialization(),
                anyhow::Error::from(error).root_cause()
            ),
            result => result?,
        };
        let status = response.status();
        let body: Value = response.json().await.unwrap_or_default();
        // A 200 that is not JSON, such as a proxy's login page, is not a success.
        if status == StatusCode::NO_CONTENT || (status.is_success() && body.is_object()) {
            return Ok(body);
        }
        let message = body["error"]["message"].as_str();
        bail!(
            "the server answered {status}: {}",
            message.unwrap_or("is --url that of a wasmpane server?")
        )
    }
}

/// Reads standard input, without a byte order mark or trailing line breaks.
fn read_secret() -> anyhow::Result<String> {
    let text = read_to_string(stdin())?;
    let text = text.trim_start_matches('\u{feff}');
    Ok(text.trim_end_matches(['\r', '\n']).into())
}

/// Returns the stem of the app's default name, and the component in the file or the registry that
/// `location` names.
async fn read_component(location: &Path) -> anyhow::Result<(String, Vec<u8>)> {
    if let Some(reference) = location.to_str().filter(|text| text.starts_with("oci://")) {
        return pull_from_registry(reference).await;
    }
    let file_stem = location.file_stem().unwrap_or_default().to_string_lossy();
    Ok((file_stem.into(), read_file(location)?))
}

#[cfg(feature = "oci")]
async fn pull_from_registry(reference: &str) -> anyhow::Result<(String, Vec<u8>)> {
    use wasmpane_server::oci::{OciReference, PullPolicy, pull_component};

    let reference: OciReference = reference.parse()?;
    let policy = PullPolicy {
        trusted_keys: None,
        max_bytes: wasmpane_model::AppLimits::default().component,
    };
    let download = pull_component(&reference, policy).await?;
    eprintln!("pulled {}", download.pinned_reference);
    Ok((reference.base_name().into(), download.component.into()))
}

#[cfg(not(feature = "oci"))]
async fn pull_from_registry(reference: &str) -> anyhow::Result<(String, Vec<u8>)> {
    bail!("cannot pull {reference}; build wasmpane with its cargo feature `oci`")
}

fn read_file(path: &Path) -> anyhow::Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}
