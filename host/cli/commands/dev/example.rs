//! The app that `dev` shows when it has no other.
//!
//! It is packed at run time, so building the host needs no WebAssembly toolchain.

use std::path::{Path, PathBuf};

use anyhow::Context;
use wasmpane_model::files::{create_private_directory, write_atomically};
use wasmpane_toolchain::pack_app;

const MANIFEST: &[u8] = include_bytes!("example/app.json");
const VIEW: &[u8] = include_bytes!("example/view.html");

/// Writes the example's sources and component below `data_directory`, and returns the component's
/// path.
pub(super) fn write_example_app(data_directory: &Path) -> anyhow::Result<PathBuf> {
    let directory = data_directory.join("example");
    create_private_directory(&directory)
        .with_context(|| format!("cannot create {}", directory.display()))?;
    write_atomically(&directory.join("app.json"), MANIFEST)?;
    write_atomically(&directory.join("view.html"), VIEW)?;
    let component_path = directory.join("chart.wasm");
    write_atomically(&component_path, &pack_app(&directory)?)?;
    Ok(component_path)
}
