//! Caches the load errors of component files, so that each rescan and reload does not compile and
//! describe an invalid file again.

use std::{collections::HashMap, sync::Arc, time::Instant};

use parking_lot::Mutex;
use wasmpane_model::AppName;
use wasmpane_runtime::FileFingerprint;

use crate::catalog::{
    config::{AppConfig, SharedConfig},
    loaded_app::{LoadedApp, read_fingerprint},
};

/// A failure may be transient, so an unchanged file is retried after this multiple of the duration
/// of the failed attempt.
const RETRY_BACKOFF_FACTOR: u32 = 50;

/// The latest load failure of each app.
#[derive(Default)]
pub(super) struct LoadFailureCache {
    /// Never locked across an `await`. Reloads are serialized, so one app has no concurrent loads.
    failures: Mutex<HashMap<AppName, LoadFailure>>,
}

struct LoadFailure {
    config: AppConfig,
    shared_config: Arc<SharedConfig>,
    fingerprint: FileFingerprint,
    message: String,
    retry_at: Instant,
}

impl LoadFailureCache {
    /// Awaits `load`, unless the same file recently failed to load with the same configuration. In
    /// that case it returns the cached error. Only files are cached, not uploads or `oci://` apps.
    pub(super) async fn load_with_backoff(
        &self,
        config: &AppConfig,
        shared_config: &Arc<SharedConfig>,
        load: impl Future<Output = anyhow::Result<LoadedApp>>,
    ) -> anyhow::Result<LoadedApp> {
        let Some(fingerprint) = read_fingerprint(&config.location) else {
            return load.await;
        };
        let started_at = Instant::now();
        if let Some(failure) = self.failures.lock().get(&config.name)
            && failure.config == *config
            && failure.shared_config == *shared_config
            && failure.fingerprint == fingerprint
            && started_at < failure.retry_at
        {
            anyhow::bail!("{}", failure.message);
        }

        let result = load.await;
        if let Err(error) = &result {
            let now = Instant::now();
            let failure = LoadFailure {
                config: config.clone(),
                shared_config: shared_config.clone(),
                fingerprint,
                message: format!("{error:#}"),
                retry_at: now + (now - started_at) * RETRY_BACKOFF_FACTOR,
            };
            let mut failures = self.failures.lock();
            failures.retain(|_, failure| now < failure.retry_at);
            failures.insert(config.name.clone(), failure);
        }
        result
    }
}
