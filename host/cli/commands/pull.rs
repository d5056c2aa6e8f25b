//! `wasmpane pull`: downloads an app from an OCI registry.

use std::path::PathBuf;

use bytesize::ByteSize;
use wasmpane_model::AppLimits;
use wasmpane_model::files::write_atomically;
use wasmpane_server::oci::{OciReference, PullPolicy, pull_component, read_public_keys};

/// Download an app from an OCI registry, and print the reference that pins it
#[derive(clap::Args)]
pub(crate) struct PullArgs {
    /// Such as oci://registry.example.com/team/weather:1.0
    reference: OciReference,
    /// The file to write [default: the repository's name, with .wasm]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Accept the app only if cosign signed it with this key
    #[arg(long, value_name = "FILE")]
    public_key: Option<PathBuf>,
    /// The largest component to accept
    #[arg(
        long,
        value_name = "SIZE",
        default_value_t = ByteSize(AppLimits::default().component as u64)
    )]
    max_size: ByteSize,
}

pub(crate) async fn pull_app(args: PullArgs) -> anyhow::Result<()> {
    let trusted_keys = args
        .public_key
        .as_deref()
        .map(read_public_keys)
        .transpose()?;
    let policy = PullPolicy {
        trusted_keys: trusted_keys.as_deref(),
        max_bytes: args.max_size.as_u64().try_into()?,
    };
    let download = pull_component(&args.reference, policy).await?;

    let output_path = args
        .output
        .unwrap_or_else(|| format!("{}.wasm", args.reference.base_name()).into());
    write_atomically(&output_path, &download.component)?;
    let size = ByteSize(download.component.len() as u64);
    eprintln!("wrote {} ({size})", output_path.display());
    println!("{}", download.pinned_reference);
    Ok(())
}
