//! Compiles TypeScript and JavaScript projects.
//!
//! npm installs the compiler that the SDK's `package.json` pins, and the SDK's build script runs
//! it.

use std::fs;

use tempfile::NamedTempFile;
use wasmpane_model::Digest;

use crate::{
    external_tools::{SystemTool, run_command},
    layout::ProjectLayout,
    link::link_component,
    unpack::write_if_changed,
};

const NODE_INSTALL_HINT: &str = if cfg!(windows) {
    "winget install OpenJS.NodeJS.LTS (it must be Node 26 or later)"
} else if cfg!(target_os = "macos") {
    "brew install node (it must be Node 26 or later)"
} else {
    "nvm install 26 (it must be Node 26 or later; see https://nodejs.org/en/download)"
};
const NODE: SystemTool = SystemTool {
    program: "node",
    install_hint: NODE_INSTALL_HINT,
};
const NPM: SystemTool = SystemTool {
    program: "npm",
    install_hint: NODE_INSTALL_HINT,
};

pub(super) fn compile_component(layout: &ProjectLayout) -> anyhow::Result<Vec<u8>> {
    let mut node = NODE.create_command()?;
    install_packages(layout)?;
    let output_path = NamedTempFile::new_in(layout.work_directory())?.into_temp_path();
    node.current_dir(&layout.directory)
        .arg(layout.work_path("guests/typescript/build/main.js"))
        .arg(&layout.directory)
        .arg(&output_path);
    run_command("the build", &mut node)?;
    link_component(&fs::read(&output_path)?)
}

/// Runs `npm install`, unless its input files are unchanged since it last ran.
fn install_packages(layout: &ProjectLayout) -> anyhow::Result<()> {
    let digest_path = layout.work_path("installed.txt");
    if layout.directory.join("node_modules").exists()
        && fs::read_to_string(&digest_path).is_ok_and(|digest| digest == hash_npm_inputs(layout))
    {
        return Ok(());
    }
    let mut npm = NPM.create_command()?;
    eprintln!("installing npm packages");
    npm.current_dir(&layout.directory)
        .args(["install", "--include=dev", "--prefer-offline"])
        .args(["--no-audit", "--no-fund", "--loglevel=error"]);
    run_command("npm", &mut npm)?;
    // Computed again, because npm may have written the lock file.
    write_if_changed(&digest_path, hash_npm_inputs(layout))
}

/// Returns a digest of the files that `npm install` reads. A missing file counts as empty.
fn hash_npm_inputs(layout: &ProjectLayout) -> String {
    let input_paths = [
        layout.directory.join("package.json"),
        layout.directory.join("package-lock.json"),
        layout.work_path("guests/typescript/package.json"),
    ];
    let contents = input_paths.map(|path| fs::read(path).unwrap_or_default());
    Digest::compute(contents.concat()).to_string()
}
