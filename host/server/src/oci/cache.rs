//! Caches the last artifact of each reference: a JSON file per reference, and a `.wasm` file per
//! manifest. The caller verifies what it reads, so a damaged file costs only a download.
//!
//! Several processes can share the directory. Each holds a shared lock on the components that it
//! has pulled, because it may have to compile them again, and pruning skips locked files. Storing
//! and pruning hold an exclusive lock on `LOCK_FILE_NAME`, so no component is removed between
//! being written and being locked.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Context;
use bytes::Bytes;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use wasmpane_model::Digest;
use wasmpane_model::files::{create_private_directory, write_atomically};

use super::reference::OciReference;
use super::signature::CosignSignature;

const LOCK_FILE_NAME: &str = ".lock";
/// The maximum total size of the entries that no running process uses.
const MAX_UNUSED_BYTES: u64 = 1 << 30;

/// A downloaded app, with everything that is needed to verify it again.
#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct PulledArtifact {
    /// The exact text, because its digest is what gets pinned and signed.
    pub(super) manifest: String,
    pub(super) signature: Option<CosignSignature>,
    #[serde(skip)]
    pub(super) component: Bytes,
}

impl PulledArtifact {
    pub(super) fn compute_manifest_digest(&self) -> Digest {
        Digest::compute(&self.manifest)
    }
}

/// The cache directory. Every method blocks on disk I/O.
pub(super) struct ArtifactCache {
    directory: PathBuf,
    /// The components that this host has pulled, each with its shared lock.
    locked_components: Mutex<HashMap<PathBuf, File>>,
}

impl ArtifactCache {
    pub(super) fn new(directory: PathBuf) -> Self {
        Self {
            directory,
            locked_components: Mutex::default(),
        }
    }

    pub(super) fn read_artifact(&self, reference: &OciReference) -> Option<PulledArtifact> {
        let mut artifact = read_metadata(&self.get_metadata_path(reference))?;
        artifact.component = fs::read(self.get_component_path(&artifact)).ok()?.into();
        Some(artifact)
    }

    /// Makes `artifact` the entry of `reference`, and returns the path of its component. That file
    /// exists until this cache is dropped. `is_cached` says that `read_artifact` returned it.
    pub(super) fn store_artifact(
        &self,
        reference: &OciReference,
        artifact: &PulledArtifact,
        is_cached: bool,
    ) -> anyhow::Result<PathBuf> {
        let metadata_path = self.get_metadata_path(reference);
        let component_path = self.get_component_path(artifact);
        // Without the lock, as on a read-only file system, the cache works but is not pruned.
        let directory_lock = self.lock_directory();
        // Another process may have pruned the entry since it was read.
        let is_present = is_cached && metadata_path.exists() && component_path.exists();
        if is_present {
            // The modification time is the time of the last use. An error only affects the order.
            let file = File::options().write(true).open(&metadata_path);
            let _ = file.and_then(|file| file.set_modified(SystemTime::now()));
        } else {
            write_entry(&metadata_path, &component_path, artifact).with_context(|| {
                format!(
                    "cannot write to {}; --data-dir names another directory",
                    self.directory.display()
                )
            })?;
        }
        if let Ok(file) = File::open(&component_path)
            && file.lock_shared().is_ok()
        {
            self.locked_components
                .lock()
                .insert(component_path.clone(), file);
        }
        if !is_present && directory_lock.is_ok() {
            self.prune_entries(MAX_UNUSED_BYTES);
        }
        Ok(component_path)
    }

    fn get_metadata_path(&self, reference: &OciReference) -> PathBuf {
        let file_name = format!("{}.json", Digest::compute(reference.to_string()));
        self.directory.join(file_name)
    }

    /// The name is the manifest's digest, so a moved tag never changes a file that another
    /// process is running.
    fn get_component_path(&self, artifact: &PulledArtifact) -> PathBuf {
        let file_name = format!("{}.wasm", artifact.compute_manifest_digest());
        self.directory.join(file_name)
    }

    fn lock_directory(&self) -> std::io::Result<File> {
        create_private_directory(&self.directory)?;
        let file = File::create(self.directory.join(LOCK_FILE_NAME))?;
        file.lock()?;
        Ok(file)
    }

    /// Removes the least recently used entries beyond `max_unused_bytes`, and then each component
    /// that is neither in use nor named by an entry. Errors only leave a file on disk.
    fn prune_entries(&self, max_unused_bytes: u64) {
        let mut metadata_paths = self.list_files("json");
        metadata_paths.sort_by_cached_key(|path| {
            Reverse(
                path.metadata()
                    .and_then(|metadata| metadata.modified())
                    .ok(),
            )
        });
        let mut retained_components = HashSet::new();
        let mut unused_bytes = 0;
        for metadata_path in metadata_paths {
            let Some(artifact) = read_metadata(&metadata_path) else {
                let _ = fs::remove_file(metadata_path);
                continue;
            };
            let component_path = self.get_component_path(&artifact);
            if !retained_components.contains(&component_path) && !is_in_use(&component_path) {
                unused_bytes += read_file_size(&metadata_path) + read_file_size(&component_path);
                if unused_bytes > max_unused_bytes {
                    let _ = fs::remove_file(metadata_path);
                    continue;
                }
            }
            retained_components.insert(component_path);
        }
        for component_path in self.list_files("wasm") {
            if !retained_components.contains(&component_path) && !is_in_use(&component_path) {
                let _ = fs::remove_file(component_path);
            }
        }
    }

    fn list_files(&self, extension: &str) -> Vec<PathBuf> {
        let entries = fs::read_dir(&self.directory).into_iter().flatten();
        entries
            .filter_map(|entry| Some(entry.ok()?.path()))
            .filter(|path| path.extension().is_some_and(|actual| actual == extension))
            .collect()
    }
}

fn read_metadata(path: &Path) -> Option<PulledArtifact> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

fn write_entry(
    metadata_path: &Path,
    component_path: &Path,
    artifact: &PulledArtifact,
) -> anyhow::Result<()> {
    // An intact file is kept, because its replacement would not have other processes' locks.
    if !fs::read(component_path).is_ok_and(|bytes| bytes == artifact.component) {
        write_atomically(component_path, &artifact.component)?;
    }
    // The metadata is last, so that a reader who finds it also finds the component.
    write_atomically(metadata_path, &serde_json::to_vec(artifact)?)
}

/// Returns whether any process, including this one, has locked the component at `path`.
fn is_in_use(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| file.try_lock().is_err())
}

fn read_file_size(path: &Path) -> u64 {
    path.metadata().map_or(0, |metadata| metadata.len())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    const COMPONENT_BYTES: usize = 1000;

    fn build_reference(tag: &str) -> OciReference {
        format!("registry.example/app:{tag}").parse().unwrap()
    }

    fn store_version(cache: &ArtifactCache, tag: &str, age_seconds: u64) -> PathBuf {
        let artifact = PulledArtifact {
            manifest: tag.into(),
            signature: None,
            component: vec![0; COMPONENT_BYTES].into(),
        };
        let reference = build_reference(tag);
        let component_path = cache.store_artifact(&reference, &artifact, false).unwrap();
        let metadata = File::options()
            .write(true)
            .open(cache.get_metadata_path(&reference));
        let last_use = SystemTime::now() - Duration::from_secs(age_seconds);
        metadata.unwrap().set_modified(last_use).unwrap();
        component_path
    }

    #[test]
    fn removes_the_least_recently_used_entries_that_are_not_in_use() {
        let directory = tempfile::tempdir().unwrap();
        let open_cache = || ArtifactCache::new(directory.path().into());
        let running_cache = open_cache();
        let component_paths = [
            store_version(&running_cache, "running", 300),
            store_version(&open_cache(), "old", 200),
            store_version(&open_cache(), "recent", 100),
        ];
        open_cache().prune_entries(COMPONENT_BYTES as u64 * 3 / 2);
        assert_eq!(
            component_paths.map(|path| path.exists()),
            [true, false, true]
        );
        assert!(
            !running_cache
                .get_metadata_path(&build_reference("old"))
                .exists()
        );
        assert!(
            running_cache
                .read_artifact(&build_reference("running"))
                .is_some()
        );
    }
}
