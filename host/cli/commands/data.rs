//! `wasmpane data`: lists, exports, imports, moves and deletes what apps have stored.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write, stdin, stdout};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use bytesize::ByteSize;
use wasmpane_model::{AppId, AppName, TenantId, TenantName};
use wasmpane_store::{AppDataSize, Deployment, Store};

use crate::options::{OPERATOR_ACTOR, StoreLocationOptions};

/// List, export, import, move and delete what apps have stored
#[derive(clap::Args)]
pub(crate) struct DataArgs {
    #[command(subcommand)]
    command: DataCommand,
    /// The tenant that runs the app
    #[arg(long, default_value = "default", global = true)]
    tenant: TenantName,
    #[command(flatten)]
    store: StoreLocationOptions,
}

#[derive(clap::Subcommand)]
enum DataCommand {
    /// Print each app that has data, with its size and source
    List,
    /// Print an app's data, as lines of JSON
    Export(AppSelector),
    /// Set the entries of an export; others stay
    Import {
        #[command(flatten)]
        selector: AppSelector,
        /// The export [default: standard input]
        file: Option<PathBuf>,
    },
    /// Give an app's data to the same app at another location
    Move {
        /// The app's name
        app: AppName,
        /// The source that has the data, if there are several
        #[arg(long, value_name = "SOURCE")]
        from: Option<String>,
        /// The source that gets it
        #[arg(long, value_name = "SOURCE", required_unless_present = "rename")]
        to: Option<String>,
        /// The app's new name
        #[arg(long, value_name = "APP")]
        rename: Option<AppName>,
    },
    /// Let an app start with no data, although its name has data from another source
    Init {
        /// The app's name
        app: AppName,
        /// Its configuration file, else its directory or OCI repository
        #[arg(long)]
        source: String,
    },
    /// Delete the data of an app and all its users
    Delete {
        #[command(flatten)]
        selector: AppSelector,
        /// Confirm that this cannot be undone
        #[arg(long)]
        yes: bool,
    },
}

#[derive(clap::Args)]
struct AppSelector {
    /// The app's name
    app: AppName,
    /// Its configuration file, else its directory or OCI repository; needed if the name is not
    /// enough
    #[arg(long)]
    source: Option<String>,
}

pub(crate) async fn manage_data(args: DataArgs) -> anyhow::Result<()> {
    let store = args.store.open_store()?;
    let app_data = store.app_data();
    let stored_apps = app_data.list_sizes(&args.tenant).await?;
    match args.command {
        DataCommand::List => {
            for AppDataSize { app, size_bytes } in stored_apps {
                let size = ByteSize(size_bytes);
                writeln!(stdout(), "{}\t{size}\t{}", app.name, app.source)?;
            }
            Ok(())
        }
        DataCommand::Export(selector) => {
            let app = selector.find_app(&stored_apps)?;
            app_data.export_data(app, BufWriter::new(stdout())).await
        }
        DataCommand::Import { selector, file } => {
            let app = resolve_import_target(&store, args.tenant, selector, &stored_apps).await?;
            let input = open_input(file.as_deref())?;
            let count = app_data.import_data(&app, input, OPERATOR_ACTOR).await?;
            eprintln!(
                "imported {count} entries into {} from {}",
                app.name, app.source
            );
            Ok(())
        }
        DataCommand::Move {
            app,
            from,
            to,
            rename,
        } => {
            let old_id = AppSelector { app, source: from }.find_app(&stored_apps)?;
            let mut new_id = old_id.clone();
            if let Some(source) = to {
                new_id.source = canonicalize_source(&source).into();
            }
            if let Some(name) = rename {
                new_id.name = name;
            }
            app_data.move_data(old_id, &new_id, OPERATOR_ACTOR).await
        }
        DataCommand::Init { app, source } => {
            let selector = AppSelector {
                app,
                source: Some(source),
            };
            let app = resolve_import_target(&store, args.tenant, selector, &stored_apps).await?;
            app_data.create_namespace(&app, OPERATOR_ACTOR).await
        }
        DataCommand::Delete { selector, yes } => {
            let app = selector.find_app(&stored_apps)?;
            ensure!(
                yes,
                "this permanently deletes the data of {} from {}; add --yes to continue",
                app.name,
                app.source
            );
            app_data.delete_data(app, OPERATOR_ACTOR).await
        }
    }
}

impl AppSelector {
    /// Returns the one app among `stored_apps` that this selects.
    fn find_app<'a>(&self, stored_apps: &'a [AppDataSize]) -> anyhow::Result<&'a AppId> {
        let matches: Vec<&AppId> = stored_apps
            .iter()
            .map(|stored| &stored.app)
            .filter(|app| self.matches_app(app))
            .collect();
        match matches.as_slice() {
            [] => bail!("{} has no data there; see `wasmpane data list`", self.app),
            [app] => Ok(app),
            several => bail!(
                "{} has data from several sources; name one of {}",
                self.app,
                Vec::from_iter(several.iter().map(|app| &*app.source)).join(", ")
            ),
        }
    }

    fn matches_app(&self, app: &AppId) -> bool {
        let matches_source =
            |source: &str| *app.source == *source || *app.source == canonicalize_source(source);
        app.name == self.app && self.source.as_deref().is_none_or(matches_source)
    }
}

async fn resolve_import_target(
    store: &Store,
    tenant: TenantName,
    selector: AppSelector,
    stored_apps: &[AppDataSize],
) -> anyhow::Result<AppId> {
    let tenant_id = get_tenant_id(store, &tenant).await?;
    match &selector.source {
        Some(source) => Ok(AppId {
            tenant,
            tenant_id,
            name: selector.app,
            source: canonicalize_source(source).into(),
        }),
        None if !tenant.is_default_tenant() => {
            Ok(Deployment::build_app_id(&tenant, tenant_id, &selector.app))
        }
        None => selector
            .find_app(stored_apps)
            .cloned()
            .context("say with --source where the app is served from"),
    }
}

async fn get_tenant_id(store: &Store, tenant: &TenantName) -> anyhow::Result<TenantId> {
    if tenant.is_default_tenant() {
        return Ok(TenantId::default());
    }
    match store.tenants().find_creation(tenant).await? {
        Some(creation) => Ok(creation.id),
        None => bail!("there is no tenant {tenant}; see `wasmpane tenant list`"),
    }
}

/// Returns a path in the form that a server records. A source that is not a path is unchanged.
fn canonicalize_source(source: &str) -> String {
    match Path::new(source).canonicalize() {
        Ok(path) => path.display().to_string(),
        Err(_) => source.into(),
    }
}

fn open_input(path: Option<&Path>) -> anyhow::Result<Box<dyn BufRead>> {
    let Some(path) = path else {
        return Ok(Box::new(stdin().lock()));
    };
    let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(Box::new(BufReader::new(file)))
}
