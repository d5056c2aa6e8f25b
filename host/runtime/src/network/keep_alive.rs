//! Bounds the connections that stay open between requests. The HTTP client bounds them only per
//! origin, and under a wildcard grant a guest can use any number of origins.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use url::Origin;

pub(super) const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
pub(super) const MAX_IDLE_PER_ORIGIN: usize = 32;
const MAX_ORIGINS: usize = 128;

#[derive(Default)]
pub(super) struct KeepAliveLimiter {
    /// The origins that may have idle connections, each with the time when its last one expires.
    expiry_by_origin: Mutex<HashMap<Origin, Instant>>,
}

impl KeepAliveLimiter {
    /// Returns whether a request to `origin`, which starts at `now` and takes at most
    /// `request_timeout`, may leave its connection open.
    pub(super) fn try_reserve(
        &self,
        origin: Origin,
        now: Instant,
        request_timeout: Duration,
    ) -> bool {
        let mut expiry_by_origin = self.expiry_by_origin.lock();
        if !expiry_by_origin.contains_key(&origin) {
            expiry_by_origin.retain(|_, expiry| *expiry > now);
            if expiry_by_origin.len() >= MAX_ORIGINS {
                return false;
            }
        }
        let expiry = expiry_by_origin.entry(origin).or_insert(now);
        *expiry = (now + request_timeout + IDLE_TIMEOUT).max(*expiry);
        true
    }
}

#[cfg(test)]
mod tests {
    use url::Url;

    use super::*;

    #[test]
    fn a_full_limiter_accepts_a_new_origin_only_after_another_expires() {
        let limiter = KeepAliveLimiter::default();
        let start = Instant::now();
        let try_reserve = |index: usize, now| {
            let url: Url = format!("https://{index}.example.com").parse().unwrap();
            limiter.try_reserve(url.origin(), now, Duration::ZERO)
        };
        assert!((0..MAX_ORIGINS).all(|index| try_reserve(index, start)));
        assert!(!try_reserve(MAX_ORIGINS, start));
        assert!(try_reserve(0, start));
        assert!(try_reserve(MAX_ORIGINS, start + IDLE_TIMEOUT));
    }
}
