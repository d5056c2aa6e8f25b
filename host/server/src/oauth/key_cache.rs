//! Caches an issuer's signing keys, and fetches them again when they are stale or rotated.

use std::{sync::Arc, time::Duration};

use jsonwebtoken::{DecodingKey, Header};
use parking_lot::Mutex;
use tokio::{sync::OwnedMutexGuard, time::Instant};
use wasmpane_model::{IssuerUrl, sanitize_text};

use crate::oauth::{issuer_client::IssuerClient, verification_key::VerificationKey};

/// After this time the next token triggers a fetch, so that a withdrawn key stops working.
const KEY_TTL: Duration = Duration::from_mins(5);
/// Anyone can send a token with an unknown key ID, and must not be able to flood the issuer by it.
const MIN_FETCH_INTERVAL: Duration = Duration::from_secs(1);
/// A token without a key ID is verified against every matching key, up to this many.
const MAX_CANDIDATE_KEYS: usize = 4;

/// The signing keys of one issuer.
pub(crate) struct IssuerKeyCache {
    pub issuer: IssuerUrl,
    client: Arc<IssuerClient>,
    /// Never locked across an `await`.
    state: Mutex<KeyCacheState>,
    /// Held for the duration of a fetch, so that concurrent cache misses share one.
    fetch_lock: Arc<tokio::sync::Mutex<()>>,
}

#[derive(Default)]
struct KeyCacheState {
    /// From the last successful fetch, so that users stay logged in while the issuer is down.
    keys: Vec<VerificationKey>,
    last_fetch_start: Option<Instant>,
    /// Until this time, `keys` are used without waiting for the issuer.
    fresh_until: Option<Instant>,
    has_last_fetch_failed: bool,
}

impl IssuerKeyCache {
    /// Creates an empty cache. The first token triggers the first fetch.
    pub fn new(issuer: IssuerUrl, client: Arc<IssuerClient>) -> Arc<Self> {
        Arc::new(Self {
            issuer,
            client,
            state: Mutex::default(),
            fetch_lock: Arc::default(),
        })
    }

    /// Returns the keys that may have signed a token with `header`.
    ///
    /// Returns `None` if no cached key matches and the issuer is unavailable.
    pub(super) async fn find_candidate_keys(
        self: &Arc<Self>,
        header: &Header,
    ) -> Option<Vec<DecodingKey>> {
        let request_time = Instant::now();
        if let Some(keys) = self.state.lock().find_fresh_keys(header, request_time) {
            return Some(keys);
        }
        let fetch_guard = self.fetch_lock.clone().lock_owned().await;
        if let Some(keys) = self.state.lock().find_fresh_keys(header, request_time) {
            return Some(keys);
        }

        // A fetch that started after `request_time` has already answered this request.
        let last_fetch_start = self.state.lock().last_fetch_start;
        if last_fetch_start.is_none_or(|start| start < request_time) {
            let start = last_fetch_start.map_or(request_time, |start| start + MIN_FETCH_INTERVAL);
            // In a task of its own, the fetch completes even if this request is cancelled.
            tokio::spawn(self.clone().refresh_keys(start, fetch_guard))
                .await
                .ok()?;
        }

        let state = self.state.lock();
        let keys = state.find_matching_keys(header);
        if keys.is_empty() && state.has_last_fetch_failed {
            return None;
        }
        Some(keys)
    }

    /// Waits until `start`, and fetches the keys. Logs only the first error of an outage.
    async fn refresh_keys(self: Arc<Self>, start: Instant, _fetch_guard: OwnedMutexGuard<()>) {
        tokio::time::sleep_until(start).await;
        let was_available = !self.state.lock().has_last_fetch_failed;
        self.state.lock().record_fetch_start(Instant::now());
        let result = self.client.fetch_keys(&self.issuer).await;
        if was_available && let Err(error) = &result {
            let cause = sanitize_text(format_args!("{error:#}"));
            tracing::warn!("cannot get the keys of {}: {cause}", &*self.issuer);
        }
        self.state.lock().record_fetch_end(result.ok());
    }
}

impl KeyCacheState {
    /// Stale keys stay stale during a fetch, because one may have been withdrawn long ago. The
    /// exception is an issuer whose last fetch failed: other requests do not wait for it again.
    fn record_fetch_start(&mut self, now: Instant) {
        self.last_fetch_start = Some(now);
        if self.has_last_fetch_failed {
            self.fresh_until = Some(now + KEY_TTL);
        }
    }

    /// `fetched_keys` is `None` if the fetch failed. The previous keys are then used for another
    /// [`KEY_TTL`].
    fn record_fetch_end(&mut self, fetched_keys: Option<Vec<VerificationKey>>) {
        self.fresh_until = self.last_fetch_start.map(|start| start + KEY_TTL);
        self.has_last_fetch_failed = fetched_keys.is_none();
        if let Some(keys) = fetched_keys {
            self.keys = keys;
        }
    }

    /// Returns `None` if the keys are stale at `now`, or if none matches `header`.
    fn find_fresh_keys(&self, header: &Header, now: Instant) -> Option<Vec<DecodingKey>> {
        if now >= self.fresh_until? {
            return None;
        }
        let keys = self.find_matching_keys(header);
        (!keys.is_empty()).then_some(keys)
    }

    fn find_matching_keys(&self, header: &Header) -> Vec<DecodingKey> {
        self.keys
            .iter()
            .filter(|key| key.matches_header(header))
            .take(MAX_CANDIDATE_KEYS)
            .map(|key| key.decoding_key.clone())
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use jsonwebtoken::Algorithm;
    use serde_json::json;

    use super::*;

    fn has_fresh_key(state: &KeyCacheState, now: Instant) -> bool {
        state
            .find_fresh_keys(&Header::new(Algorithm::RS256), now)
            .is_some()
    }

    #[test]
    fn stale_keys_are_not_used_during_a_fetch_unless_the_last_fetch_failed() {
        let jwk = serde_json::from_value(json!({"kty": "RSA", "n": "AQAB", "e": "AQAB"})).unwrap();
        let mut state = KeyCacheState::default();

        let first_fetch = Instant::now();
        state.record_fetch_start(first_fetch);
        state.record_fetch_end(Some(vec![VerificationKey::from_jwk(&jwk).unwrap()]));
        assert!(has_fresh_key(&state, first_fetch));

        let second_fetch = first_fetch + KEY_TTL;
        state.record_fetch_start(second_fetch);
        assert!(!has_fresh_key(&state, second_fetch));
        state.record_fetch_end(None);
        assert!(has_fresh_key(&state, second_fetch));

        let third_fetch = second_fetch + KEY_TTL;
        state.record_fetch_start(third_fetch);
        assert!(has_fresh_key(&state, third_fetch));
        state.record_fetch_end(Some(Vec::new()));
        assert!(!has_fresh_key(&state, third_fetch));
    }
}
