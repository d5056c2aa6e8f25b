//! Compiles Rust projects, which cargo builds directly into a component.

use std::{fs, path::PathBuf};

use anyhow::{Context, ensure};
use serde::Deserialize;

use crate::{external_tools::SystemTool, layout::ProjectLayout};

const CARGO: SystemTool = SystemTool {
    program: "cargo",
    install_hint: if cfg!(windows) {
        "winget install Rustlang.Rustup"
    } else {
        "curl https://sh.rustup.rs -sSf | sh -s -- --target wasm32-wasip2"
    },
};

const ENABLE_SIMD: &str = r#"target.wasm32-wasip2.rustflags=["-Ctarget-feature=+simd128"]"#;

/// The part of cargo's `compiler-artifact` message that lists the output files.
#[derive(Deserialize)]
struct CargoArtifact {
    filenames: Vec<PathBuf>,
}

pub(super) fn compile_component(layout: &ProjectLayout) -> anyhow::Result<Vec<u8>> {
    let output = CARGO
        .create_command()?
        .current_dir(&layout.directory)
        .args(["build", "--release", "--lib", "--target=wasm32-wasip2"])
        .args(["--config", ENABLE_SIMD])
        // A workspace or a setting can move the output, so its path comes from cargo's messages.
        .arg("--message-format=json-render-diagnostics")
        .output()
        .context("cannot run cargo")?;
    let diagnostics = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "cargo failed:\n{}",
        diagnostics.trim_end()
    );
    eprint!("{diagnostics}");

    let component_path = find_component_path(&String::from_utf8_lossy(&output.stdout)).context(
        "cargo built no component; put `crate-type = [\"cdylib\"]` under `[lib]` in Cargo.toml",
    )?;
    fs::read(&component_path).with_context(|| format!("cannot read {}", component_path.display()))
}

/// Returns the last `.wasm` file that cargo's JSON `messages` list.
fn find_component_path(messages: &str) -> Option<PathBuf> {
    messages
        .lines()
        .filter_map(|line| serde_json::from_str::<CargoArtifact>(line).ok())
        .flat_map(|artifact| artifact.filenames)
        .rfind(|path| {
            path.extension()
                .is_some_and(|extension| extension == "wasm")
        })
}
