//! Bounds the size of the disk cache. The modification time of a component's directory records when
//! any process last had the component in use.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use wasmpane_model::Digest;

/// A newer entry may be in use by another process, and is never removed.
const MIN_AGE: Duration = Duration::from_mins(30);
const MAX_AGE: Duration = Duration::from_hours(30 * 24);
/// The maximum total size of the components that are not in use.
const MAX_UNUSED_BYTES: u64 = 1 << 30;

/// Marks the components with `used_digests` as in use, and removes the unused entries below `root`
/// that exceed the age limit or, oldest first, the size limit.
///
/// Errors are ignored. They only leave an entry on disk or cause it to be rebuilt.
pub(super) fn prune_cache_directory(root: &Path, used_digests: &[Digest]) {
    for digest in used_digests {
        if let Ok(directory) = File::open(root.join(digest.to_string())) {
            let _ = directory.set_modified(SystemTime::now());
        }
    }
    let mut unused_bytes = 0;
    for (age, path) in list_unused_entries(root) {
        unused_bytes += measure_directory(&path);
        if path.is_dir() && (age > MAX_AGE || unused_bytes > MAX_UNUSED_BYTES) {
            let _ = fs::remove_dir_all(path);
        } else if age > MAX_AGE {
            let _ = fs::remove_file(path);
        }
    }
}

/// Returns the age and the path of each entry of at least `MIN_AGE`, newest first.
fn list_unused_entries(root: &Path) -> Vec<(Duration, PathBuf)> {
    let mut entries = Vec::new();
    for path in list_directory(root) {
        if let Some(age) = read_age(&path)
            && age >= MIN_AGE
        {
            entries.push((age, path));
        }
    }
    entries.sort();
    entries
}

/// Returns the total size in bytes of the files in `directory`, or 0 if it is not a directory.
fn measure_directory(directory: &Path) -> u64 {
    list_directory(directory)
        .filter_map(|path| path.metadata().ok())
        .map(|metadata| metadata.len())
        .sum()
}

fn list_directory(directory: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(directory).into_iter().flatten();
    entries.filter_map(|entry| Some(entry.ok()?.path()))
}

fn read_age(path: &Path) -> Option<Duration> {
    path.metadata().ok()?.modified().ok()?.elapsed().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_entry(root: &Path, name: &str, age: Duration, size_bytes: u64) -> PathBuf {
        let directory = root.join(Digest::compute(name).to_string());
        fs::create_dir(&directory).unwrap();
        let file = File::create(directory.join("code")).unwrap();
        file.set_len(size_bytes).unwrap();
        let handle = File::open(&directory).unwrap();
        handle.set_modified(SystemTime::now() - age).unwrap();
        directory
    }

    #[test]
    fn removes_unused_entries_that_exceed_the_age_or_size_limit() {
        let temporary_directory = tempfile::tempdir().unwrap();
        let root = temporary_directory.path();
        let entries = [
            create_entry(root, "in use", 2 * MAX_AGE, MAX_UNUSED_BYTES),
            create_entry(root, "recently used", Duration::ZERO, MAX_UNUSED_BYTES),
            create_entry(root, "within size limit", 2 * MIN_AGE, MAX_UNUSED_BYTES - 1),
            create_entry(root, "over size limit", 3 * MIN_AGE, 2),
            create_entry(root, "over age limit", 2 * MAX_AGE, 0),
        ];
        prune_cache_directory(root, &[Digest::compute("in use")]);
        assert_eq!(
            entries.map(|entry| entry.exists()),
            [true, true, true, false, false]
        );
    }
}
