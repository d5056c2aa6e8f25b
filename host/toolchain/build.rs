//! Generates the lists of embedded files, and the C SDK's bindings.
//!
//! `cargo package` includes nothing above the crate, but it follows symlinks. So `embedded/`
//! reaches the repository's `guests/` and `wit/` through symlinks:
//!
//! - `embedded/sdk` has the layout of a project's `.wasmpane` directory.
//! - `embedded/templates/LANGUAGE` and `embedded/starter` have the layout of a new project.
//!
//! A trailing `.in` is removed from each file name. It hides a `Cargo.toml` or a `.gitignore` from
//! the tools that would otherwise act on it in this repository.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use walkdir::WalkDir;
use wit_bindgen_core::{Files, wit_parser::Resolve};

/// Each generated static, the directory that its paths are relative to, and the subdirectory that
/// holds its files.
const FILE_LISTS: &[(&str, &str, &str)] = &[
    ("WIT_FILES", "sdk", "wit"),
    ("VIEW_SDK", "sdk", "guests/view"),
    ("C_SDK", "sdk", "guests/c"),
    ("PYTHON_SDK", "sdk", "guests/python"),
    ("RUST_SDK", "sdk", "guests/rust"),
    ("TYPESCRIPT_SDK", "sdk", "guests/typescript"),
    ("C_TEMPLATE", "templates/c", ""),
    ("HTML_TEMPLATE", "templates/html", ""),
    ("PYTHON_TEMPLATE", "templates/python", ""),
    ("RUST_TEMPLATE", "templates/rust", ""),
    ("TYPESCRIPT_TEMPLATE", "templates/typescript", ""),
    ("STARTER_FILES", "starter", ""),
];

/// Directories that tools generate, and `guests/c/template`, which is inside the C SDK's directory
/// but not part of the SDK.
const SKIPPED_DIRECTORIES: &[&str] = &["node_modules", "__pycache__", "target", "template"];

fn main() -> anyhow::Result<()> {
    // Cargo scans the directory recursively and follows its symlinks.
    println!("cargo::rerun-if-changed=embedded");
    let embedded_directory = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?).join("embedded");
    let output_directory = PathBuf::from(env::var("OUT_DIR")?);

    let mut source = String::new();
    for (static_name, root, subdirectory) in FILE_LISTS {
        let entries = list_files(&embedded_directory.join(root), subdirectory)?;
        source += &format_static(static_name, &entries);
    }
    let bindings = generate_c_bindings(&embedded_directory.join("sdk/wit"), &output_directory)?;
    source += &format_static("C_BINDINGS", &bindings);
    fs::write(output_directory.join("embedded_files.rs"), source)?;
    Ok(())
}

/// Returns an `EmbeddedFile` expression for each file under `root/subdirectory`.
fn list_files(root: &Path, subdirectory: &str) -> anyhow::Result<Vec<String>> {
    let directory: PathBuf = root.join(subdirectory).components().collect();
    let walker = WalkDir::new(directory)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|entry| !is_skipped(&entry.file_name().to_string_lossy()));
    let mut entries = Vec::new();
    for entry in walker {
        let entry = entry?;
        if entry.file_type().is_dir() {
            continue;
        }
        let file = entry.path();
        reject_unresolved_symlink(file)?;
        let path = file
            .strip_prefix(root)?
            .to_string_lossy()
            .replace('\\', "/");
        let path = path.strip_suffix(".in").unwrap_or(&path);
        entries.push(format!(
            "EmbeddedFile {{ path: {path:?}, contents: include_str!({file:?}).as_bytes() }}"
        ));
    }
    Ok(entries)
}

/// Whether `file_name` is a generated directory, a hidden cache or an editor's backup.
fn is_skipped(file_name: &str) -> bool {
    let is_hidden = file_name.starts_with('.') && !file_name.ends_with(".in");
    is_hidden || file_name.ends_with('~') || SKIPPED_DIRECTORIES.contains(&file_name)
}

/// Without `core.symlinks`, git checks a symlink out as a file that holds only the link's target.
fn reject_unresolved_symlink(file: &Path) -> anyhow::Result<()> {
    let text = fs::read_to_string(file)
        .with_context(|| format!("cannot read {} as UTF-8 text", file.display()))?;
    ensure!(
        !text.starts_with("../") || text.contains('\n'),
        "{} must be a symlink to {text}, but git checked it out as a plain file; enable \
         core.symlinks (`git config --global core.symlinks true`) and clone the repository again",
        file.display()
    );
    Ok(())
}

/// Writes `bindings.h`, `bindings.c` and `bindings_component_type.o` to `output_directory`, and
/// returns an `EmbeddedFile` expression for each.
///
/// This runs at build time because wit-bindgen depends on its own version of the wasm-tools
/// crates, which the binary would otherwise contain too.
fn generate_c_bindings(
    wit_directory: &Path,
    output_directory: &Path,
) -> anyhow::Result<Vec<String>> {
    let mut resolve = Resolve::default();
    let (package, _) = resolve.push_path(wit_directory)?;
    let world = resolve.select_world(&[package], Some("full-app"))?;
    let options = wit_bindgen_c::Opts {
        rename_world: Some("bindings".into()),
        ..Default::default()
    };
    let mut files = Files::default();
    options.build().generate(&mut resolve, world, &mut files)?;

    let mut entries = Vec::new();
    for (file_name, contents) in files.iter() {
        let file = output_directory.join(file_name);
        fs::write(&file, contents)?;
        let path = format!("guests/c/{file_name}");
        entries.push(format!(
            "EmbeddedFile {{ path: {path:?}, contents: include_bytes!({file:?}) }}"
        ));
    }
    Ok(entries)
}

fn format_static(static_name: &str, entries: &[String]) -> String {
    let entries = entries.join(",\n    ");
    format!("pub(crate) static {static_name}: &[EmbeddedFile] = &[\n    {entries}\n];\n")
}
