//! The paths inside a project's directory.

use std::path::{Path, PathBuf};

/// Holds the SDK, installed packages and temporary build output. It can be deleted at any time.
const WORK_DIRECTORY: &str = ".wasmpane";

/// Directories that tools write to, besides hidden ones.
const GENERATED_DIRECTORIES: &[&str] = &["target", "node_modules", "dist", "__pycache__", "venv"];

/// Suffixes of build output, editor backups and lock files.
const GENERATED_SUFFIXES: &[&str] = &[".wasm", "~", "Cargo.lock", "package-lock.json"];

/// The location of a project's sources and of its work directory.
#[derive(Clone)]
pub(crate) struct ProjectLayout {
    /// The project's directory, as an absolute path.
    pub(crate) directory: PathBuf,
}

impl ProjectLayout {
    pub(crate) fn work_directory(&self) -> PathBuf {
        self.directory.join(WORK_DIRECTORY)
    }

    /// Resolves `relative_path` against the work directory.
    pub(crate) fn work_path(&self, relative_path: &str) -> PathBuf {
        self.work_directory().join(relative_path)
    }

    /// Whether the absolute `path` is inside the project, and neither it nor a parent is generated.
    pub(crate) fn is_source_path(&self, path: &Path) -> bool {
        let Ok(relative_path) = path.strip_prefix(&self.directory) else {
            return false;
        };
        relative_path != Path::new("")
            && !relative_path
                .iter()
                .any(|name| is_generated_name(&name.to_string_lossy()))
    }
}

fn is_generated_name(file_name: &str) -> bool {
    file_name.starts_with(['.', '#'])
        || GENERATED_DIRECTORIES.contains(&file_name)
        || GENERATED_SUFFIXES
            .iter()
            .any(|suffix| file_name.ends_with(suffix))
}
