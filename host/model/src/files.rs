//! File system operations that several crates share.

use std::{
    fs,
    io::{self, Write},
    path::Path,
};

use anyhow::Context;

/// Creates `directory` and its missing ancestors. On Unix, the new directories have mode 0700.
pub fn create_private_directory(directory: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(directory)
}

/// Replaces the file at `path` with `contents`, and creates its directory if that is missing.
///
/// The replacement is a rename, so a process that watches the file never reads partial contents.
pub fn write_atomically(path: &Path, contents: &[u8]) -> anyhow::Result<()> {
    write_and_rename(path, contents).with_context(|| format!("cannot write {}", path.display()))
}

fn write_and_rename(path: &Path, contents: &[u8]) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let directory = path.parent().ok_or(io::ErrorKind::IsADirectory)?;
    fs::create_dir_all(directory)?;
    // `File::create_new` gives the default permissions. With tempfile's own, only the owner could
    // read the result.
    let mut temporary_file =
        tempfile::Builder::new().make_in(directory, |path| fs::File::create_new(path))?;
    temporary_file.write_all(contents)?;
    temporary_file.persist(&path)?;
    Ok(())
}
