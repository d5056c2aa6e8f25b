//! `wasmpane compile`: the hidden command that a server runs as a child process for each uploaded
//! or pulled component.

use std::time::Duration;

use wasmpane_runtime::{MemoryLayout, compile_standard_input};

/// Compile the component on standard input to standard output, with limits on time and memory
#[derive(clap::Args)]
pub(crate) struct CompileArgs {
    /// Compile for a host that has little address space
    #[arg(long)]
    compact: bool,
    /// The limit on CPU time
    #[arg(long)]
    seconds: u64,
    /// The size of the component; the process exits if standard input closes after it
    #[arg(long)]
    bytes: Option<usize>,
}

pub(crate) fn compile_upload(args: &CompileArgs) -> anyhow::Result<()> {
    let layout = if args.compact {
        MemoryLayout::Compact
    } else {
        MemoryLayout::GuardPages
    };
    compile_standard_input(layout, Duration::from_secs(args.seconds), args.bytes)
}
