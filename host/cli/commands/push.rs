//! `wasmpane push`: uploads an app to an OCI registry.

use std::fs;
use std::path::PathBuf;

use anyhow::Context;
use wasmpane_server::oci::{OciReference, push_component};

/// Upload an app to an OCI registry, and print the reference that pins it
#[derive(clap::Args)]
pub(crate) struct PushArgs {
    /// The app's .wasm file
    file: PathBuf,
    /// The destination, such as oci://registry.example.com/team/weather:1.0
    reference: OciReference,
}

pub(crate) async fn push_app(args: PushArgs) -> anyhow::Result<()> {
    let component =
        fs::read(&args.file).with_context(|| format!("cannot read {}", args.file.display()))?;
    let pinned_reference = push_component(&args.reference, component.into()).await?;
    println!("{pinned_reference}");
    Ok(())
}
