//! `wasmpane tenant`: the operator's commands for tenants. Running servers apply them at once.

use std::io::{Write, stdout};
use std::num::NonZeroU32;

use anyhow::{Context, ensure};
use bytesize::ByteSize;
use serde::Serialize;
use wasmpane_model::{IssuerUrl, TenantName, TenantQuotas};
use wasmpane_store::{Store, TenantRecord};

use crate::options::{OPERATOR_ACTOR, StoreLocationOptions};

/// Add, change and remove tenants, and read their usage
#[derive(clap::Args)]
pub(crate) struct TenantArgs {
    #[command(subcommand)]
    command: TenantCommand,
    #[command(flatten)]
    store: StoreLocationOptions,
}

#[derive(clap::Subcommand)]
enum TenantCommand {
    /// Add a tenant
    Add(TenantRecordArgs),
    /// Change a tenant's issuer or quotas
    Set {
        /// First go back to the server's issuer and quotas
        #[arg(long)]
        reset: bool,
        #[command(flatten)]
        tenant: TenantRecordArgs,
    },
    /// Print the tenants' names
    List,
    /// Print what is set for a tenant, as JSON
    Show {
        /// The tenant's name
        name: TenantName,
    },
    /// Delete a tenant with its keys, apps and data
    Remove {
        /// The tenant's name
        name: TenantName,
        /// Confirm that this cannot be undone
        #[arg(long)]
        yes: bool,
    },
    /// Print calls and CPU time by tenant, day and app, as lines of JSON
    Usage {
        /// The tenant's name [default: all]
        name: Option<TenantName>,
        /// A year, month or day, such as 2027-01 [default: all]
        #[arg(long)]
        period: Option<String>,
    },
    /// Print what a tenant's administrators did, newest first, as lines of JSON
    Audit {
        /// The tenant's name
        name: TenantName,
    },
}

#[derive(clap::Args)]
struct TenantRecordArgs {
    /// The tenant's name
    name: TenantName,
    /// Its own OAuth issuer, instead of the server's
    #[arg(long, value_name = "URL")]
    issuer: Option<IssuerUrl>,
    /// How many apps it may have
    #[arg(long, value_name = "COUNT", help_heading = "Quotas")]
    apps: Option<u32>,
    /// How much its components and data may hold, such as 1GiB
    #[arg(long, value_name = "SIZE", help_heading = "Quotas")]
    bytes: Option<ByteSize>,
    /// Requests a second, on each replica
    #[arg(long, value_name = "COUNT", help_heading = "Quotas")]
    rate: Option<NonZeroU32>,
    /// Milliseconds of CPU time a second, on each replica; 1000 is one core
    #[arg(long, value_name = "MILLIS", help_heading = "Quotas")]
    cpu: Option<NonZeroU32>,
    /// Requests in progress, on each replica
    #[arg(long, value_name = "COUNT", help_heading = "Quotas")]
    calls: Option<u32>,
    /// Uploads and other changes in progress, on each replica
    #[arg(long, value_name = "COUNT", help_heading = "Quotas")]
    compiles: Option<u32>,
}

impl TenantRecordArgs {
    /// Returns `base`, with each value that was given on the command line replaced.
    fn apply_to(&self, base: TenantRecord) -> TenantRecord {
        let quotas = TenantQuotas {
            apps: self.apps,
            bytes: self.bytes,
            rate: self.rate,
            cpu: self.cpu,
            calls: self.calls,
            compiles: self.compiles,
        };
        TenantRecord {
            issuer: self.issuer.clone().or(base.issuer),
            quotas: quotas.with_defaults(base.quotas),
        }
    }
}

pub(crate) async fn manage_tenants(args: TenantArgs) -> anyhow::Result<()> {
    let store = args.store.open_store()?;
    let tenants = store.tenants();
    match args.command {
        TenantCommand::Add(tenant) => {
            let record = tenant.apply_to(TenantRecord::default());
            tenants
                .add_tenant(&tenant.name, &record, OPERATOR_ACTOR)
                .await
        }
        TenantCommand::Set { reset, tenant } => {
            let base = if reset {
                TenantRecord::default()
            } else {
                get_tenant_record(&store, &tenant.name).await?
            };
            tenants
                .update_tenant(&tenant.name, &tenant.apply_to(base), OPERATOR_ACTOR)
                .await
        }
        TenantCommand::List => {
            for name in tenants.list_names().await? {
                writeln!(stdout(), "{name}")?;
            }
            Ok(())
        }
        TenantCommand::Show { name } => {
            print_json_lines(&[get_tenant_record(&store, &name).await?])
        }
        TenantCommand::Remove { name, yes } => {
            ensure!(
                yes,
                "this permanently deletes the keys, apps and data of {name}; add --yes to continue"
            );
            tenants.remove_tenant(&name, OPERATOR_ACTOR).await
        }
        TenantCommand::Usage { name, period } => {
            let period = period.unwrap_or_default();
            print_json_lines(&store.usage().list_usage(name.as_ref(), &period).await?)
        }
        TenantCommand::Audit { name } => print_audit_log(&store, &name).await,
    }
}

async fn get_tenant_record(store: &Store, name: &TenantName) -> anyhow::Result<TenantRecord> {
    let record = store.tenants().find_tenant(name).await?;
    record.with_context(|| format!("there is no tenant {name}; see `wasmpane tenant list`"))
}

async fn print_audit_log(store: &Store, name: &TenantName) -> anyhow::Result<()> {
    let mut before_number = None;
    loop {
        let page = store.audit_log().list_entries(name, before_number).await?;
        let Some(oldest) = page.last() else {
            return Ok(());
        };
        before_number = Some(oldest.number);
        print_json_lines(&page)?;
    }
}

fn print_json_lines(values: &[impl Serialize]) -> anyhow::Result<()> {
    for value in values {
        writeln!(stdout(), "{}", serde_json::to_string(value)?)?;
    }
    Ok(())
}
