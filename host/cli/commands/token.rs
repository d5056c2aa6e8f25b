//! `wasmpane token`: prints the local user's bearer token.

use std::io::{Write, stdout};

use wasmpane_server::LocalToken;

use crate::options::DataDirectoryOptions;

/// Print the bearer token that identifies you to `serve` and `dev`
#[derive(clap::Args)]
#[command(
    after_help = "The token is created on first use. A server that has WASMPANE_TOKEN or \
                  auth.issuer does not accept it."
)]
pub(crate) struct TokenArgs {
    #[command(flatten)]
    data_directory: DataDirectoryOptions,
}

pub(crate) fn print_token(args: &TokenArgs) -> anyhow::Result<()> {
    let token = LocalToken::load_or_create(&args.data_directory.resolve_data_directory()?)?;
    writeln!(stdout(), "{}", token.expose_secret())?;
    Ok(())
}
