//! The cache on disk, with one directory per component.
//!
//! Processes share it without locks, because an entry is written to a temporary file and then
//! renamed. Each entry ends with a checksum, and an entry that does not match it counts as missing.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Once;

use wasmpane_model::Digest;
use wasmpane_model::files::create_private_directory;

const CHECKSUM_BYTES: usize = 4;
const MAX_READ_BUFFER_BYTES: u64 = 256 << 10;

/// The path of an entry, relative to the cache's root directory.
pub(crate) struct DiskCacheKey(String);

impl DiskCacheKey {
    /// The key of the artifact `name` that was derived from the component with `component_digest`.
    pub(crate) fn for_artifact(component_digest: &Digest, name: impl Display) -> Self {
        Self(format!("{component_digest}/{name}"))
    }

    /// The key of the cached digest of the file at `path`.
    pub(super) fn for_file_digest(path: &Path) -> Self {
        let path_digest = Digest::compute(path.as_os_str().as_encoded_bytes());
        Self(format!("{path_digest}.file"))
    }

    /// The checksum includes the key, so that an entry is invalid under any other key.
    fn start_checksum(&self) -> crc32fast::Hasher {
        let mut checksum = crc32fast::Hasher::new();
        checksum.update(self.0.as_bytes());
        checksum
    }
}

/// The methods block on disk I/O. A cache that cannot be written is empty, and warns once.
pub(crate) struct DiskCache {
    /// `None` if there is no directory that only the current user can write to.
    root_directory: Option<PathBuf>,
    write_warning: Once,
}

impl DiskCache {
    pub(super) fn new(data_directory: &Path) -> Self {
        let mut cache = Self {
            root_directory: None,
            write_warning: Once::new(),
        };
        let root = data_directory.join("cache");
        match create_private_directory(&root).and_then(|()| ensure_private(&root)) {
            Ok(()) => cache.root_directory = Some(root),
            Err(error) => cache.warn_unwritable(&root, &error),
        }
        cache
    }

    pub(super) fn root_directory(&self) -> Option<&Path> {
        self.root_directory.as_deref()
    }

    pub(super) fn get_entry_path(&self, key: &DiskCacheKey) -> Option<PathBuf> {
        Some(self.root_directory()?.join(&key.0))
    }

    /// Returns the entry's content, if it exists and is valid.
    pub(crate) fn read_entry(&self, key: &DiskCacheKey) -> Option<Vec<u8>> {
        let mut content = Vec::new();
        let is_valid = self.scan_entry(key, |chunk| content.extend_from_slice(chunk));
        is_valid.then_some(content)
    }

    /// Returns the entry's path, if it exists and is valid.
    pub(super) fn verify_entry(&self, key: &DiskCacheKey) -> Option<PathBuf> {
        let path = self.get_entry_path(key)?;
        self.scan_entry(key, |_| ()).then_some(path)
    }

    /// Returns whether the entry was written.
    pub(crate) fn write_entry(&self, key: &DiskCacheKey, content: &[u8]) -> bool {
        let Some(path) = self.get_entry_path(key) else {
            return false;
        };
        let directory = path.parent().expect("an entry is below the root");
        match write_checksummed_file(directory, &path, key, content) {
            Ok(()) => true,
            Err(error) => {
                self.warn_unwritable(directory, &error);
                false
            }
        }
    }

    /// Passes the entry's content to `visit_chunk`, and returns whether it exists and is valid.
    fn scan_entry(&self, key: &DiskCacheKey, visit_chunk: impl FnMut(&[u8])) -> bool {
        let Some(Ok(file)) = self.get_entry_path(key).map(File::open) else {
            return false;
        };
        let is_valid = verify_checksum(file, key, visit_chunk).unwrap_or(false);
        if !is_valid {
            tracing::warn!("the cache entry {} is damaged, and will be rebuilt", key.0);
        }
        is_valid
    }

    fn warn_unwritable(&self, directory: &Path, error: &io::Error) {
        self.write_warning.call_once(|| {
            tracing::warn!(
                "cannot write the cache in {}: {error}. Apps will be compiled at each start; \
                 --data-dir selects another directory",
                directory.display()
            );
        });
    }
}

/// Passes the content of `file` to `visit_chunk`, and returns whether its checksum matches.
fn verify_checksum(
    file: File,
    key: &DiskCacheKey,
    mut visit_chunk: impl FnMut(&[u8]),
) -> io::Result<bool> {
    let file_bytes = file.metadata()?.len();
    let reader = BufReader::with_capacity(file_bytes.min(MAX_READ_BUFFER_BYTES) as usize, file);
    let mut content = reader.take(file_bytes.saturating_sub(CHECKSUM_BYTES as u64));
    let mut checksum = key.start_checksum();
    loop {
        let chunk = content.fill_buf()?;
        if chunk.is_empty() {
            break;
        }
        checksum.update(chunk);
        visit_chunk(chunk);
        let chunk_bytes = chunk.len();
        content.consume(chunk_bytes);
    }
    let mut expected = [0; CHECKSUM_BYTES];
    content.into_inner().read_exact(&mut expected)?;
    Ok(checksum.finalize().to_le_bytes() == expected)
}

/// Atomically replaces `path`, which is in `directory`, with `content` and its checksum.
fn write_checksummed_file(
    directory: &Path,
    path: &Path,
    key: &DiskCacheKey,
    content: &[u8],
) -> io::Result<()> {
    create_private_directory(directory)?;
    let mut checksum = key.start_checksum();
    checksum.update(content);
    let mut file = tempfile::NamedTempFile::new_in(directory)?;
    file.write_all(content)?;
    file.write_all(&checksum.finalize().to_le_bytes())?;
    file.persist(path)?;
    Ok(())
}

/// Checks that the current user owns `directory`, and removes all access by others. The cache holds
/// machine code, so anyone who can write to it can run code as this user.
#[cfg(unix)]
fn ensure_private(directory: &Path) -> io::Result<()> {
    use std::os::unix::fs::{MetadataExt, PermissionsExt};

    let metadata = fs::metadata(directory)?;
    if metadata.uid() != rustix::process::geteuid().as_raw() {
        return Err(io::Error::other("it belongs to another user"));
    }
    if metadata.mode() & 0o077 != 0 {
        let permissions = fs::Permissions::from_mode(metadata.mode() & 0o700);
        fs::set_permissions(directory, permissions)?;
    }
    Ok(())
}

/// Checks only that `directory` exists: a directory in the user's profile inherits its access list.
#[cfg(not(unix))]
fn ensure_private(directory: &Path) -> io::Result<()> {
    fs::metadata(directory)?;
    Ok(())
}
