//! `wasmpane completions`: prints a shell's completion script.

use std::io::{self, Write};

use clap_complete::Shell;

/// Print the script that lets a shell complete wasmpane's commands
#[derive(clap::Args)]
pub(crate) struct CompletionsArgs {
    shell: Shell,
}

pub(crate) fn print_completions(
    args: &CompletionsArgs,
    mut command: clap::Command,
) -> anyhow::Result<()> {
    // The script is buffered, because the generator panics if a pipe closes early.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "wasmpane", &mut script);
    Ok(io::stdout().write_all(&script)?)
}
