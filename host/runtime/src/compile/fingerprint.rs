//! Detects changes to a file from its metadata, without reading it.

use std::fs::Metadata;
use std::time::{Duration, SystemTime};

/// File timestamps are coarse: a file that is newer than this can change and keep its timestamps.
const TIMESTAMP_RESOLUTION: Duration = Duration::from_millis(100);

/// The metadata that changes when a file does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FileFingerprint {
    size_bytes: u64,
    modified_time: Option<SystemTime>,
    /// The `ctime` on Unix, and the creation time elsewhere. Unlike the modification time, `cp -p`
    /// and reproducible builds cannot set it back.
    changed_time: Option<SystemTime>,
    inode: u64,
}

impl FileFingerprint {
    /// Returns the fingerprint of the file that has `metadata`.
    pub fn from_metadata(metadata: &Metadata) -> Self {
        let (changed_time, inode) = read_change_time_and_inode(metadata);
        Self {
            size_bytes: metadata.len(),
            modified_time: metadata.modified().ok(),
            changed_time,
            inode,
        }
    }

    /// Whether any later change to the file is certain to give a different fingerprint.
    pub(super) fn is_stable(&self) -> bool {
        let last_change = if cfg!(unix) {
            self.changed_time
        } else {
            self.modified_time
        };
        let age = last_change.and_then(|time| time.elapsed().ok());
        age.is_some_and(|age| age > TIMESTAMP_RESOLUTION)
    }
}

#[cfg(unix)]
fn read_change_time_and_inode(metadata: &Metadata) -> (Option<SystemTime>, u64) {
    use std::os::unix::fs::MetadataExt;

    let seconds = metadata.ctime().unsigned_abs();
    let since_epoch = Duration::new(seconds, metadata.ctime_nsec() as u32);
    (Some(SystemTime::UNIX_EPOCH + since_epoch), metadata.ino())
}

#[cfg(not(unix))]
fn read_change_time_and_inode(metadata: &Metadata) -> (Option<SystemTime>, u64) {
    (metadata.created().ok(), 0)
}
