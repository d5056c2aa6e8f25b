//! `wasmpane key`: creates, lists and revokes API keys.

use std::io::{Write, stdout};

use wasmpane_model::TenantName;

use crate::options::{OPERATOR_ACTOR, StoreLocationOptions};

/// Make, list and revoke API keys
#[derive(clap::Args)]
pub(crate) struct KeyArgs {
    #[command(subcommand)]
    command: KeyCommand,
    /// The tenant that the keys are for
    #[arg(long, default_value = "default", global = true)]
    tenant: TenantName,
    #[command(flatten)]
    store: StoreLocationOptions,
}

#[derive(clap::Subcommand)]
enum KeyCommand {
    /// Make a key and print it; it cannot be shown again
    Add {
        /// The subject that the key authenticates; keys with one subject share its data
        #[arg(long)]
        subject: String,
        /// A scope of the key, such as admin; may be repeated
        #[arg(long = "scope", value_name = "SCOPE")]
        scopes: Vec<String>,
    },
    /// Print each key's id, date, subject and scopes
    List,
    /// Revoke a key on every server
    Revoke {
        /// The key's id, or the key itself
        key: String,
    },
}

pub(crate) async fn manage_keys(args: KeyArgs) -> anyhow::Result<()> {
    let store = args.store.open_store()?;
    let api_keys = store.api_keys();
    let tenant = &args.tenant;
    match args.command {
        KeyCommand::Add { subject, scopes } => {
            let key = api_keys
                .add_key(tenant, &subject, &scopes, OPERATOR_ACTOR)
                .await?;
            writeln!(stdout(), "{}", key.expose_secret())?;
        }
        KeyCommand::List => {
            for key in api_keys.list_keys(tenant).await? {
                let date = key.created.format_date();
                let scopes = key.scopes.join(" ");
                writeln!(stdout(), "{}\t{date}\t{}\t{scopes}", key.id, key.subject)?;
            }
        }
        KeyCommand::Revoke { key } => api_keys.revoke_key(tenant, &key, OPERATOR_ACTOR).await?,
    }
    Ok(())
}
