//! Generates the list of the page's files, which `assets.rs` embeds.

use std::{env, fs, path::PathBuf};

use walkdir::WalkDir;

fn main() -> anyhow::Result<()> {
    // Cargo scans the directory recursively.
    println!("cargo::rerun-if-changed=page");
    let page_directory = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?).join("page");
    let walker = WalkDir::new(&page_directory)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|entry| !is_skipped(&entry.file_name().to_string_lossy()));

    let mut source = String::from("static PAGE_ASSETS: &[PageAsset] = &[\n");
    for entry in walker {
        let entry = entry?;
        if entry.file_type().is_dir() {
            continue;
        }
        let file = entry.path();
        let path = file
            .strip_prefix(&page_directory)?
            .to_string_lossy()
            .replace('\\', "/");
        source += &format!("    PageAsset {{ path: {path:?}, text: include_str!({file:?}) }},\n");
    }
    source += "];\n";
    fs::write(
        PathBuf::from(env::var("OUT_DIR")?).join("page_assets.rs"),
        source,
    )?;
    Ok(())
}

/// Whether `file_name` is hidden, generated, an editor's backup or a type declaration.
fn is_skipped(file_name: &str) -> bool {
    file_name.starts_with('.')
        || file_name.ends_with('~')
        || file_name.ends_with(".d.ts")
        || ["node_modules", "__pycache__", "target"].contains(&file_name)
}
