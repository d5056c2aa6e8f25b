//! Reads `.wasm` files, and caches their digests so that a later start need not read them.

use std::fs::{self, Metadata};
use std::path::Path;

use anyhow::{Context, ensure};
use wasmpane_model::{AppLimits, Digest};

use crate::compile::disk_cache::{DiskCache, DiskCacheKey};
use crate::compile::fingerprint::FileFingerprint;
use crate::compile::validate::validate_component_size;

pub(super) fn read_component_file(path: &Path, limits: &AppLimits) -> anyhow::Result<Vec<u8>> {
    read_validated_metadata(path, limits)?;
    fs::read(path).context("cannot read the file")
}

/// Returns the digest of the file at `path`. The cache entry is the file's fingerprint followed by
/// its digest, and is used only while the fingerprint matches.
pub(super) fn get_file_digest(
    path: &Path,
    limits: &AppLimits,
    cache: &DiskCache,
) -> anyhow::Result<Digest> {
    let fingerprint = FileFingerprint::from_metadata(&read_validated_metadata(path, limits)?);
    let entry_prefix = format!("{fingerprint:?} ");
    let key = DiskCacheKey::for_file_digest(&std::path::absolute(path)?);
    if let Some(digest) = read_cached_digest(cache, &key, &entry_prefix) {
        return Ok(digest);
    }
    // Checked before reading, so that any write during or after the read changes the fingerprint.
    let is_stable = fingerprint.is_stable();
    let digest = Digest::compute(read_component_file(path, limits)?);
    if is_stable {
        cache.write_entry(&key, format!("{entry_prefix}{digest}").as_bytes());
    }
    Ok(digest)
}

fn read_cached_digest(cache: &DiskCache, key: &DiskCacheKey, entry_prefix: &str) -> Option<Digest> {
    let entry = String::from_utf8(cache.read_entry(key)?).ok()?;
    entry.strip_prefix(entry_prefix)?.parse().ok()
}

fn read_validated_metadata(path: &Path, limits: &AppLimits) -> anyhow::Result<Metadata> {
    let metadata = fs::metadata(path).context("cannot read the file")?;
    ensure!(metadata.is_file(), "this is not a regular file");
    validate_component_size(metadata.len(), limits)?;
    Ok(metadata)
}
