//! Resolves symbolic links in the paths of a configuration.

use std::path::{Path, PathBuf};

use anyhow::Context;

/// Returns the absolute path of `file` with its directory canonicalized.
///
/// If `file` is itself a symbolic link, it stays one, because deployments replace its target.
pub(super) fn canonicalize_parent(file: &Path) -> anyhow::Result<PathBuf> {
    let absolute = std::path::absolute(file)?;
    let directory = absolute
        .parent()
        .unwrap_or(&absolute)
        .canonicalize()
        .with_context(|| format!("cannot find {}; check the path", file.display()))?;
    Ok(directory.join(absolute.file_name().unwrap_or_default()))
}

/// Canonicalizes the longest existing prefix of `path`, and appends the rest unchanged.
pub(super) fn canonicalize_existing_prefix(path: &Path) -> anyhow::Result<PathBuf> {
    let absolute = std::path::absolute(path)?;
    for ancestor in absolute.ancestors() {
        if let Ok(canonical) = ancestor.canonicalize() {
            return Ok(canonical.join(absolute.strip_prefix(ancestor)?));
        }
    }
    Ok(absolute)
}
