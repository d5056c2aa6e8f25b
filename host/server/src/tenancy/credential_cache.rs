//! Caches a tenant's verified credentials, so that most requests need no query or signature check.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use lru::LruCache;
use parking_lot::Mutex;
use wasmpane_model::{AppName, Caller, Digest};

use crate::oauth::VerifiedToken;

/// A replica that is disconnected from the store receives no revocations, so it trusts a verified
/// credential for at most this long.
const CREDENTIAL_TTL: Duration = Duration::from_mins(5);
const MAX_CACHED_CREDENTIALS: usize = 16_384;

/// The identity and audience that an API key or a token proves.
#[derive(Clone)]
pub(crate) struct VerifiedCredential {
    pub caller: Caller,
    /// When the credential must be verified again.
    pub expires_at: Instant,
    /// The apps whose own endpoints accept it. `None` if it is valid for the whole tenant.
    audience_apps: Option<Arc<[AppName]>>,
}

impl VerifiedCredential {
    /// A credential that is valid for the whole tenant and has no expiry of its own. It was
    /// verified at `now`.
    pub fn from_caller(caller: Caller, now: Instant) -> Self {
        Self {
            caller,
            expires_at: now + CREDENTIAL_TTL,
            audience_apps: None,
        }
    }

    /// `now` must not be later than the time from which `token.remaining_lifetime` was measured.
    pub fn from_token(token: VerifiedToken, now: Instant) -> Self {
        Self {
            caller: Caller::Subject(Arc::new(token.subject)),
            expires_at: now + token.remaining_lifetime.min(CREDENTIAL_TTL),
            audience_apps: token.audience_apps.map(Arc::from),
        }
    }

    /// Whether it is valid at the endpoint of `app`, or for `None` at the tenant's own endpoint.
    pub fn is_valid_for_app(&self, app: Option<&AppName>) -> bool {
        match &self.audience_apps {
            Some(audience_apps) => app.is_some_and(|app| audience_apps.contains(app)),
            None => true,
        }
    }
}

/// A least-recently-used cache, keyed by the digest of the bearer token.
pub(crate) struct CredentialCache {
    /// Bounded in `insert_credential`, because a bounded `LruCache` allocates its whole capacity.
    entries: Mutex<LruCache<Digest, VerifiedCredential>>,
}

impl CredentialCache {
    pub(super) fn new() -> Self {
        Self {
            entries: Mutex::new(LruCache::unbounded()),
        }
    }

    /// Returns the credential with `digest`, unless it has expired at `now`.
    pub fn get_credential(&self, digest: &Digest, now: Instant) -> Option<VerifiedCredential> {
        let mut entries = self.entries.lock();
        entries
            .get(digest)
            .filter(|credential| now < credential.expires_at)
            .cloned()
    }

    /// First evicts least recently used entries, while they are expired or the cache is full.
    pub fn insert_credential(&self, digest: Digest, credential: VerifiedCredential, now: Instant) {
        let mut entries = self.entries.lock();
        while entries.len() >= MAX_CACHED_CREDENTIALS
            || entries
                .peek_lru()
                .is_some_and(|(_, oldest)| oldest.expires_at <= now)
        {
            entries.pop_lru();
        }
        entries.put(digest, credential);
    }
}

#[cfg(test)]
mod tests {
    use wasmpane_model::Subject;

    use super::*;

    #[test]
    fn token_is_cached_until_its_expiry_or_for_the_ttl_whichever_is_shorter() {
        let start = Instant::now();
        let digest = Digest::compute("token");
        let short_lifetime = Duration::from_secs(10);
        for (remaining_lifetime, expected_lifetime) in [
            (short_lifetime, short_lifetime),
            (Duration::from_hours(24), CREDENTIAL_TTL),
        ] {
            let token = VerifiedToken {
                subject: Subject {
                    issuer: "https://login.example".into(),
                    name: "ada".into(),
                    scopes: Vec::new(),
                },
                audience_apps: None,
                remaining_lifetime,
                requires_exclusive_issuer: false,
            };
            let cache = CredentialCache::new();
            cache.insert_credential(digest, VerifiedCredential::from_token(token, start), start);

            let expiry = start + expected_lifetime;
            let before_expiry = expiry - Duration::from_millis(1);
            assert!(cache.get_credential(&digest, before_expiry).is_some());
            assert!(cache.get_credential(&digest, expiry).is_none());
        }
    }
}
