//! Enforces `limits.files`, the total size of an app's writable directories.
//!
//! Each operation is charged before it runs, and nothing is refunded, so the charged total is an
//! upper bound of the app's usage. When that bound would exceed the limit, the directories are
//! measured again. The measurement accounts for whatever the guest or another program has deleted.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use bytesize::ByteSize;
use parking_lot::Mutex;
use tokio::sync::{Mutex as AsyncMutex, OwnedMutexGuard};
use walkdir::WalkDir;

use crate::logging::AppLogger;

/// Sizes are rounded up to blocks, and each entry costs at least one. So the limit also bounds the
/// number of inodes.
pub(super) const BLOCK_BYTES: u64 = 4096;

/// Gives all versions of an app the same quota, so that an app gains nothing by causing a reload.
#[derive(Default)]
pub(crate) struct DirectoryQuotaRegistry {
    quotas: Mutex<HashMap<QuotaScope, Weak<DirectoryQuota>>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct QuotaScope {
    /// Canonical paths, none of which contains another.
    roots: Vec<PathBuf>,
    limit_bytes: u64,
}

impl DirectoryQuotaRegistry {
    /// Returns the quota for the directories `roots`, or `None` if there are none.
    pub(super) fn get_quota(
        &self,
        mut roots: Vec<PathBuf>,
        limit_bytes: u64,
    ) -> Option<Arc<DirectoryQuota>> {
        if roots.is_empty() {
            return None;
        }
        roots.sort();
        roots.dedup_by(|path, previous_path| path.starts_with(previous_path));
        let scope = QuotaScope { roots, limit_bytes };

        let mut quotas = self.quotas.lock();
        if let Some(quota) = quotas.get(&scope).and_then(Weak::upgrade) {
            return Some(quota);
        }
        quotas.retain(|_, quota| quota.strong_count() > 0);
        let quota = Arc::new(DirectoryQuota {
            scope: scope.clone(),
            charged_bytes: Arc::new(AsyncMutex::new(u64::MAX)),
            open_files: Mutex::default(),
        });
        quotas.insert(scope, Arc::downgrade(&quota));
        Some(quota)
    }
}

/// The disk usage of a set of writable directories.
pub(crate) struct DirectoryQuota {
    scope: QuotaScope,
    /// `u64::MAX` until the first measurement. Every operation that adds or moves data holds this
    /// lock until it completes, and so does a measurement. A measurement therefore misses no data,
    /// and an app occupies at most one blocking thread with these operations.
    charged_bytes: Arc<AsyncMutex<u64>>,
    /// A deleted file has no path, but occupies the disk while it is open.
    open_files: Mutex<Vec<Weak<File>>>,
}

/// An operation was denied because it would exceed `limits.files`.
#[derive(Debug)]
pub(super) struct DirectoryQuotaExceeded;

/// Exclusive access to a quota. It must be held until the charged operation has completed.
pub(super) struct DirectoryQuotaGuard {
    quota: Arc<DirectoryQuota>,
    charged_bytes: OwnedMutexGuard<u64>,
}

impl DirectoryQuota {
    pub(super) async fn acquire_lock(self: &Arc<Self>) -> DirectoryQuotaGuard {
        DirectoryQuotaGuard {
            quota: self.clone(),
            charged_bytes: self.charged_bytes.clone().lock_owned().await,
        }
    }

    pub(super) fn track_open_file(&self, file: &Arc<File>) {
        let mut open_files = self.open_files.lock();
        if open_files.len() == open_files.capacity() {
            open_files.retain(|file| file.strong_count() > 0);
        }
        open_files.push(Arc::downgrade(file));
    }

    /// Returns the current usage, or any value above the limit if the usage exceeds it.
    fn measure_usage(&self) -> io::Result<u64> {
        let mut used_bytes: u64 = 0;
        for root in &self.scope.roots {
            let max_bytes = self.scope.limit_bytes.saturating_sub(used_bytes);
            used_bytes = used_bytes.saturating_add(measure_directory(root, max_bytes)?);
        }
        // After the directories, so that a file that is deleted meanwhile is not missed.
        let open_files = self.open_files.lock().clone();
        for file in open_files.iter().filter_map(Weak::upgrade) {
            used_bytes = used_bytes.saturating_add(measure_deleted_file(&file)?);
        }
        Ok(used_bytes)
    }
}

impl DirectoryQuotaGuard {
    /// Charges for extending `file` to the length that `get_new_length` computes from its current
    /// length. A hole counts like data, because filling it later extends nothing.
    pub(super) async fn charge_file_growth(
        self,
        file: &File,
        get_new_length: impl FnOnce(u64) -> u64,
        logger: &AppLogger,
    ) -> Result<Self, DirectoryQuotaExceeded> {
        // The inode of an open file is in memory, so this needs no blocking thread.
        let length = file.metadata().map_or(0, |metadata| metadata.len());
        let growth_bytes =
            round_to_blocks(get_new_length(length)).saturating_sub(round_to_blocks(length));
        self.charge_bytes(growth_bytes, logger).await
    }

    /// Charges `growth_bytes`, or logs a denial. Zero always succeeds, so that an app that is over
    /// its limit can still overwrite and truncate files.
    pub(super) async fn charge_bytes(
        mut self,
        growth_bytes: u64,
        logger: &AppLogger,
    ) -> Result<Self, DirectoryQuotaExceeded> {
        if growth_bytes == 0 || self.try_add(growth_bytes) {
            return Ok(self);
        }
        // The thread owns the lock, so cancelling the call cannot start a second measurement.
        let measurement = tokio::task::spawn_blocking(move || {
            *self.charged_bytes = self.quota.measure_usage()?;
            io::Result::Ok(self)
        });
        let mut guard = match measurement.await.unwrap_or_else(|error| Err(error.into())) {
            Ok(guard) => guard,
            Err(error) => {
                logger.log_denial(&format!(
                    "a write was denied, as the writable directories cannot be measured for \
                     limits.files: {error}"
                ));
                return Err(DirectoryQuotaExceeded);
            }
        };
        if guard.try_add(growth_bytes) {
            return Ok(guard);
        }
        logger.log_denial(&format!(
            "a write was denied, as the writable directories would exceed {}; delete files in \
             them, or raise limits.files",
            ByteSize(guard.quota.scope.limit_bytes)
        ));
        Err(DirectoryQuotaExceeded)
    }

    fn try_add(&mut self, growth_bytes: u64) -> bool {
        let total_bytes = self.charged_bytes.saturating_add(growth_bytes);
        let is_within_limit = total_bytes <= self.quota.scope.limit_bytes;
        if is_within_limit {
            *self.charged_bytes = total_bytes;
        }
        is_within_limit
    }
}

fn round_to_blocks(length: u64) -> u64 {
    length
        .div_ceil(BLOCK_BYTES)
        .max(1)
        .saturating_mul(BLOCK_BYTES)
}

/// Returns the size of the entries below `root`. Stops as soon as it exceeds `max_bytes`, which
/// bounds the work. Symbolic links are not followed.
fn measure_directory(root: &Path, max_bytes: u64) -> io::Result<u64> {
    let mut used_bytes: u64 = 0;
    for entry in WalkDir::new(root).min_depth(1) {
        let length = match entry.and_then(|entry| entry.metadata()) {
            Ok(metadata) if metadata.is_file() => metadata.len(),
            Ok(_) => 0,
            Err(error) if is_inaccessible_to_guest(&error) => continue,
            // Such as a path that is too long, below which a guest could hide its files.
            Err(error) => return Err(error.into()),
        };
        used_bytes = used_bytes.saturating_add(round_to_blocks(length));
        if used_bytes > max_bytes {
            break;
        }
    }
    Ok(used_bytes)
}

/// Whether the entry was just deleted, or is one such as `lost+found` that the process cannot open.
fn is_inaccessible_to_guest(error: &walkdir::Error) -> bool {
    matches!(
        error.io_error().map(io::Error::kind),
        Some(io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied)
    )
}

/// Returns the size of the open `file` if it has no path, and otherwise 0.
fn measure_deleted_file(file: &File) -> io::Result<u64> {
    let metadata = file.metadata()?;
    #[cfg(unix)]
    let is_deleted = std::os::unix::fs::MetadataExt::nlink(&metadata) == 0;
    // Without a link count, an open file counts twice instead of not at all.
    #[cfg(not(unix))]
    let is_deleted = true;
    Ok(if is_deleted {
        round_to_blocks(metadata.len())
    } else {
        0
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_of_an_app_share_a_quota_that_counts_nested_roots_once() {
        let directory = tempfile::tempdir().unwrap();
        let root = directory.path().to_owned();
        let nested_root = root.join("nested");
        std::fs::create_dir(&nested_root).unwrap();
        std::fs::write(nested_root.join("file"), [0; BLOCK_BYTES as usize + 1]).unwrap();

        let registry = DirectoryQuotaRegistry::default();
        let quota = registry
            .get_quota(vec![nested_root, root.clone()], 1 << 20)
            .unwrap();
        assert_eq!(quota.measure_usage().unwrap(), 3 * BLOCK_BYTES);
        assert!(Arc::ptr_eq(
            &quota,
            &registry.get_quota(vec![root], 1 << 20).unwrap()
        ));
    }
}
