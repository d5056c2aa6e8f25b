//! Copies a project without its secrets, for a build that runs the project's code.
//!
//! Whatever top-level code reads during such a build becomes part of the app, and a library such as
//! python-dotenv reads `.env` on its own. So the build sees only this copy.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::Context;
use tempfile::TempDir;

use crate::layout::ProjectLayout;

/// Directories of installed packages and build output, which are large and are not sources.
const TOOL_DIRECTORIES: &[&str] = &["__pycache__", "node_modules", "target"];
/// The file that identifies a Python virtual environment.
const VIRTUAL_ENVIRONMENT_MARKER: &str = "pyvenv.cfg";

/// The server's configuration, which can contain secret settings.
const CONFIGURATION_FILE: &str = "wasmpane.toml";
/// The extensions of environment files and of key stores.
const SECRET_EXTENSIONS: &[&str] = &["env", "jks", "key", "keystore", "p12", "pfx", "ppk"];
/// The text before the first dot in the name of a file that holds credentials.
const SECRET_STEMS: &[&str] = &["credentials", "env", "secret", "secrets"];

/// Ends the first line of a private key in PEM or OpenSSH format.
const PRIVATE_KEY_MARKER: &str = "PRIVATE KEY-----";
/// A larger file is not searched for [`PRIVATE_KEY_MARKER`].
const MAX_KEY_FILE_BYTES: u64 = 64 << 10;

/// Copies the project into a temporary directory within its work directory.
pub(crate) fn stage_project(layout: &ProjectLayout) -> anyhow::Result<TempDir> {
    let staging_directory = tempfile::tempdir_in(layout.work_directory())?;
    let mut ancestors = vec![layout.directory.clone()];
    copy_directory(&mut ancestors, staging_directory.path())?;
    Ok(staging_directory)
}

/// Copies the last of `ancestors` to `destination`. `ancestors` holds the canonical path of each
/// directory that is being copied, starting with the project's.
fn copy_directory(ancestors: &mut Vec<PathBuf>, destination: &Path) -> anyhow::Result<()> {
    let directory = ancestors.last().expect("the project is an ancestor");
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        // A symbolic link is judged by both its name and its target. A dangling one is omitted.
        let Ok(source) = dunce::canonicalize(entry.path()) else {
            continue;
        };
        let project_directory = &ancestors[0];
        if !is_included_path(project_directory, &entry.path())
            || !is_included_path(project_directory, &source)
        {
            continue;
        }
        let entry_destination = destination.join(entry.file_name());
        let result = copy_entry(ancestors, &source, &entry_destination);
        // The build could not have read such a file either, and may not need it.
        if let Err(error) = result
            && !is_permission_error(&error)
        {
            return Err(error).with_context(|| format!("cannot copy {}", source.display()));
        }
    }
    Ok(())
}

fn copy_entry(
    ancestors: &mut Vec<PathBuf>,
    source: &Path,
    destination: &Path,
) -> anyhow::Result<()> {
    if source.is_file() {
        if !contains_private_key(source)? {
            fs::copy(source, destination)?;
        }
        return Ok(());
    }
    let is_cycle = ancestors.iter().any(|ancestor| ancestor == source);
    if !source.is_dir() || is_cycle || source.join(VIRTUAL_ENVIRONMENT_MARKER).exists() {
        return Ok(());
    }
    fs::create_dir(destination)?;
    ancestors.push(source.to_owned());
    let result = copy_directory(ancestors, destination);
    ancestors.pop();
    result
}

fn is_permission_error(error: &anyhow::Error) -> bool {
    let io_error = error.downcast_ref::<io::Error>();
    io_error.is_some_and(|error| error.kind() == io::ErrorKind::PermissionDenied)
}

/// Returns whether `path` is inside `project_directory`, and no name between the two is excluded.
fn is_included_path(project_directory: &Path, path: &Path) -> bool {
    let Ok(relative_path) = path.strip_prefix(project_directory) else {
        return false;
    };
    let mut current_path = project_directory.to_owned();
    for name in relative_path {
        current_path.push(name);
        let name = name.to_string_lossy().to_ascii_lowercase();
        let is_python_package = || current_path.join("__init__.py").is_file();
        if name.starts_with('.') || (is_excluded_name(&name) && !is_python_package()) {
            return false;
        }
    }
    true
}

/// `name` is in lower case. A Python module is source code, whatever its name.
fn is_excluded_name(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or_default();
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    let is_secret = name == CONFIGURATION_FILE
        || SECRET_EXTENSIONS.contains(&extension)
        || SECRET_STEMS.contains(&stem);
    extension != "py" && (is_secret || TOOL_DIRECTORIES.contains(&name))
}

/// Source code and views are exempt, because they may only mention the marker.
fn contains_private_key(path: &Path) -> io::Result<bool> {
    let extension = path.extension().unwrap_or_default();
    if extension == "py" || extension == "html" || fs::metadata(path)?.len() > MAX_KEY_FILE_BYTES {
        return Ok(false);
    }
    Ok(String::from_utf8_lossy(&fs::read(path)?).contains(PRIVATE_KEY_MARKER))
}
