//! Synchronizes a project's work directory with the embedded SDK.

use std::{
    collections::HashSet,
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::Context;
use wasmpane_model::files::write_atomically;

use crate::embedded::{EmbeddedFile, VIEW_SDK, WIT_FILES};

/// The subdirectories of the work directory that hold SDK files. Others hold installed packages.
const SDK_DIRECTORIES: [&str; 2] = ["guests", "wit"];

/// Directories that package managers and compilers create inside an SDK.
const PRESERVED_DIRECTORIES: [&str; 3] = ["node_modules", "__pycache__", "target"];

/// Writes the WIT, the view helper and `language_sdk` to `work_directory`.
///
/// SDK files that another release wrote there are removed, because they can break a build: every
/// `.c` file is compiled, and rustc rejects a module that has both `name.rs` and `name/mod.rs`.
pub(crate) fn unpack_sdk(
    work_directory: &Path,
    language_sdk: &[&[EmbeddedFile]],
) -> anyhow::Result<()> {
    let mut files: Vec<&EmbeddedFile> = WIT_FILES.iter().chain(VIEW_SDK).collect();
    files.extend(language_sdk.iter().copied().flatten());

    let current_paths: HashSet<PathBuf> = files
        .iter()
        .flat_map(|file| Path::new(file.path).ancestors())
        .map(|path| work_directory.join(path))
        .collect();
    for name in SDK_DIRECTORIES {
        let directory = work_directory.join(name);
        if directory.is_dir() && !directory.is_symlink() {
            remove_stale_files(&directory, &current_paths).with_context(|| {
                format!(
                    "cannot remove outdated SDK files from {}",
                    directory.display()
                )
            })?;
        }
    }

    write_if_changed(&work_directory.join(".gitignore"), "*\n")?;
    for file in files {
        write_if_changed(&work_directory.join(file.path), file.contents)?;
    }
    Ok(())
}

/// Writes `contents` to `path` unless the file already has them, because compilers treat a new
/// modification time as a change.
pub(crate) fn write_if_changed(path: &Path, contents: impl AsRef<[u8]>) -> anyhow::Result<()> {
    let contents = contents.as_ref();
    if fs::read(path).is_ok_and(|existing| existing == contents) {
        return Ok(());
    }
    write_atomically(path, contents)
}

/// Recursively removes what is not in `current_paths` from `directory`. Follows no symlinks.
fn remove_stale_files(directory: &Path, current_paths: &HashSet<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        if is_preserved_name(&entry.file_name().to_string_lossy()) {
            continue;
        }
        match remove_entry_if_stale(&entry, current_paths) {
            // A concurrent build removed it first.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            // It contains a preserved directory.
            Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty => {}
            result => result?,
        }
    }
    Ok(())
}

fn remove_entry_if_stale(entry: &fs::DirEntry, current_paths: &HashSet<PathBuf>) -> io::Result<()> {
    let path = entry.path();
    let is_stale = !current_paths.contains(&path);
    if entry.file_type()?.is_dir() {
        remove_stale_files(&path, current_paths)?;
        if is_stale {
            fs::remove_dir(&path)?;
        }
    } else if is_stale {
        fs::remove_file(&path)?;
    }
    Ok(())
}

/// A hidden file may be the temporary file of a concurrent build's atomic write.
fn is_preserved_name(file_name: &str) -> bool {
    file_name.starts_with('.') || PRESERVED_DIRECTORIES.contains(&file_name)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::embedded::{C_BINDINGS, C_SDK, RUST_SDK};

    #[test]
    fn removes_outdated_sdk_files_and_keeps_installed_packages() {
        let directory = tempfile::tempdir().unwrap();
        let outdated = [
            "guests/c/renamed.c",
            "guests/rust/src/lib.rs",
            "wit/removed.wit",
        ];
        let preserved = [
            "guests/typescript/node_modules/esbuild/package.json",
            "packages/lib/site-packages/yaml/__init__.py",
            "installed.txt",
        ];
        for path in outdated.iter().chain(&preserved) {
            write_if_changed(&directory.path().join(path), "text").unwrap();
        }

        unpack_sdk(directory.path(), &[C_SDK, C_BINDINGS]).unwrap();

        let exists = |path: &str| directory.path().join(path).exists();
        for path in outdated
            .into_iter()
            .chain(["guests/rust", "guests/c/template"])
        {
            assert!(!exists(path), "{path} exists");
        }
        for path in preserved
            .into_iter()
            .chain(["guests/c/wasmpane.h", "guests/c/bindings.h"])
        {
            assert!(exists(path), "{path} is missing");
        }
    }

    #[test]
    fn unpacks_the_rust_sdk_at_the_path_that_projects_depend_on() {
        let directory = tempfile::tempdir().unwrap();
        unpack_sdk(directory.path(), &[RUST_SDK]).unwrap();
        let vendored_directory = directory.path().join("guests/rust/vendored");
        for path in ["sdk/Cargo.toml", "sdk/wit/app.wit", "macros/Cargo.toml"] {
            assert!(vendored_directory.join(path).is_file(), "{path} is missing");
        }
    }
}
