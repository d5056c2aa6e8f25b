//! `wasmpane pack`: makes an app from `app.json` and HTML.

use std::path::PathBuf;

use bytesize::ByteSize;
use wasmpane_model::files::write_atomically;
use wasmpane_toolchain::pack_app;

/// Make an app from app.json and its HTML, with no compiler
#[derive(clap::Args)]
pub(crate) struct PackArgs {
    /// The directory that holds app.json
    #[arg(default_value = ".", value_name = "DIR")]
    directory: PathBuf,
    /// The file to write [default: the directory's name, with .wasm]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub(crate) fn pack_directory(args: PackArgs) -> anyhow::Result<()> {
    let component = pack_app(&args.directory)?;
    let output_path = match args.output {
        Some(path) => path,
        None => {
            let directory = args.directory.canonicalize()?;
            let name = directory.file_name().unwrap_or("app".as_ref());
            PathBuf::from(name).with_added_extension("wasm")
        }
    };
    write_atomically(&output_path, &component)?;
    let size = ByteSize(component.len() as u64);
    eprintln!("wrote {} ({size})", output_path.display());
    Ok(())
}
