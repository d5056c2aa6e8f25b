//! Finds the apps at a path that is named outside the configuration file.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use wasmpane_mcp::catalog::{AppConfig, AppLocation};
use wasmpane_model::{AppLimits, AppName};

use super::paths::canonicalize_parent;
use super::registry::{OCI_SCHEME, parse_registry_app};

/// Returns the apps at `path`, which is a file, a directory of `.wasm` files, or an `oci://`
/// reference. They have no grants and no settings.
///
/// A directory's file whose name is invalid is skipped, and its error is added to `file_errors`.
pub(super) fn find_apps_at(
    path: &Path,
    limits: AppLimits,
    file_errors: &mut Vec<anyhow::Error>,
) -> anyhow::Result<Vec<AppConfig>> {
    if let Some(text) = path.to_str()
        && text.starts_with(OCI_SCHEME)
    {
        let app = parse_registry_app(text)?;
        let name = AppName::from_file_stem(&app.base_name)?;
        let source = app.repository.into();
        return Ok(vec![AppConfig::new(name, source, app.location, limits)]);
    }

    if !path.is_dir() {
        let file = canonicalize_parent(path)?;
        let source = file.parent().unwrap_or(&file).to_string_lossy().into();
        return Ok(vec![configure_file(file, source, limits)?]);
    }

    let directory = path.canonicalize()?;
    let source: Arc<str> = directory.to_string_lossy().into();
    let entries =
        fs::read_dir(&directory).with_context(|| format!("cannot list {}", path.display()))?;
    let mut apps = Vec::new();
    for entry in entries {
        let file = entry?.path();
        if is_component_file(&file) {
            match configure_file(file, source.clone(), limits) {
                Ok(app) => apps.push(app),
                Err(error) => file_errors.push(error),
            }
        }
    }
    Ok(apps)
}

fn configure_file(file: PathBuf, source: Arc<str>, limits: AppLimits) -> anyhow::Result<AppConfig> {
    let name = AppName::from_file_stem(&file.file_stem().unwrap_or_default().to_string_lossy())
        .with_context(|| format!("{} cannot name an app; rename the file", file.display()))?;
    let location = AppLocation::File(file);
    Ok(AppConfig::new(name, source, location, limits))
}

/// Hidden files are skipped, because editors, downloads and archives leave them behind.
fn is_component_file(file: &Path) -> bool {
    let is_hidden = file
        .file_name()
        .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    let has_wasm_extension = file
        .extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("wasm"));
    has_wasm_extension && !is_hidden
}
