//! `wasmpane build`: compiles a project, and checks the result.

use std::path::PathBuf;

use anyhow::bail;
use bytesize::ByteSize;
use wasmpane_model::files::write_atomically;
use wasmpane_toolchain::{AppProject, LANGUAGES};

use super::check::{CheckArgs, check_apps};
use crate::options::HostOptions;

/// Build a project into one .wasm file, and check it
#[derive(clap::Args)]
pub(crate) struct BuildArgs {
    /// The project's directory
    #[arg(default_value = ".", value_name = "DIR")]
    directory: PathBuf,
    /// The file to write [default: <DIR>/<its name>.wasm]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Do not run `wasmpane check` on the result
    #[arg(long)]
    no_check: bool,
    #[command(flatten, next_help_heading = "Options of the check")]
    host: HostOptions,
}

pub(crate) async fn build_project(args: BuildArgs) -> anyhow::Result<()> {
    let Some(project) = AppProject::detect_in(&args.directory)? else {
        let entry_files = Vec::from_iter(LANGUAGES.iter().map(|language| language.entry_file));
        bail!(
            "{} is not a project: it has no {} written for wasmpane; start one with `wasmpane new`",
            std::path::absolute(&args.directory)?.display(),
            entry_files.join(" or "),
        )
    };
    let output_path = args.output.unwrap_or_else(|| project.output_path());
    let component = tokio::task::spawn_blocking(move || project.compile_component()).await??;
    write_atomically(&output_path, &component)?;
    let size = ByteSize(component.len() as u64);
    println!("Built {} ({size})", output_path.display());

    if args.no_check {
        return Ok(());
    }
    check_apps(CheckArgs {
        paths: vec![output_path],
        strict: false,
        host: args.host,
    })
    .await
}
