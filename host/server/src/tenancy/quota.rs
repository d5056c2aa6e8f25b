//! Enforces a tenant's quotas on concurrency, request rate and CPU time.
//!
//! Each replica counts only its own requests.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use wasmpane_model::{LedgerBalances, ResourceOwner, TenantQuotas};
use wasmpane_runtime::UsageMeter;

/// A tenant can use this many seconds of a per-second quota at once.
const BURST_SECONDS: f64 = 1.0;

/// A request was rejected because its tenant has reached a quota.
#[derive(Debug, thiserror::Error)]
#[error("the tenant has reached its quota of {quota}; try again in {retry_after_seconds} s")]
pub(crate) struct QuotaExceeded {
    /// The limit and its unit, such as `10 requests a second`.
    pub quota: String,
    pub retry_after_seconds: u64,
}

/// Counts a tenant's operations of one kind that are in progress, by their owner in that tenant.
pub(super) struct InProgressCounter {
    /// Not a `Ledger`, because the limit can change while operations are in progress. One lock
    /// covers the check and the update.
    balances: Mutex<LedgerBalances>,
    /// The plural name of the operation, for error messages.
    unit: &'static str,
}

impl InProgressCounter {
    pub fn new(unit: &'static str) -> Self {
        Self {
            balances: Mutex::default(),
            unit,
        }
    }

    /// Fails if the count has reached `limit`, or if `owner` has reached its share of it. `None` is
    /// unlimited.
    pub fn try_increment(
        &self,
        owner: &ResourceOwner,
        limit: Option<u32>,
    ) -> Result<(), QuotaExceeded> {
        let limit = limit.unwrap_or(u32::MAX) as usize;
        let mut balances = self.balances.lock();
        if balances.can_add(limit, owner, 1) {
            balances.add_usage(owner, 1);
            return Ok(());
        }
        let share_suffix = if balances.total() < limit {
            ", less the share that is reserved for other callers"
        } else {
            ""
        };
        Err(QuotaExceeded {
            quota: format!("{limit} {} in progress{share_suffix}", self.unit),
            retry_after_seconds: 1,
        })
    }

    pub fn decrement_count(&self, owner: &ResourceOwner) {
        self.balances.lock().remove_usage(owner, 1);
    }
}

/// Enforces the per-second quotas, `rate` and `cpu`.
pub(super) struct TenantRateLimiter {
    meter: Arc<UsageMeter>,
    /// `None` until the first request under either quota.
    buckets: Mutex<Option<LeakyBucketState>>,
}

impl TenantRateLimiter {
    pub fn new(meter: Arc<UsageMeter>) -> Self {
        Self {
            meter,
            buckets: Mutex::new(None),
        }
    }

    /// Charges one request that arrived at `now`. Its CPU time is known only afterwards, and is
    /// charged to the next.
    pub fn charge_request(&self, quotas: &TenantQuotas, now: Instant) -> Result<(), QuotaExceeded> {
        if quotas.rate.is_none() && quotas.cpu.is_none() {
            return Ok(());
        }
        let mut buckets = self.buckets.lock();
        // Read under the lock, so that successive readings never decrease.
        let total_cpu_time = self.meter.read_total().cpu_time;
        let state = match &mut *buckets {
            Some(state) if state.quotas == *quotas => state,
            // New quotas start with empty buckets: they do not apply to earlier usage.
            outdated => outdated.insert(LeakyBucketState::new(*quotas, now, total_cpu_time)),
        };
        state.charge_request(now, total_cpu_time)
    }
}

/// One leaky bucket for each quota. A level is measured in seconds of its quota, so it drains by
/// one per second, and is full at [`BURST_SECONDS`].
struct LeakyBucketState {
    quotas: TenantQuotas,
    request_level: f64,
    cpu_level: f64,
    last_request_time: Instant,
    /// The tenant's total CPU time at `last_request_time`.
    last_cpu_time: Duration,
}

impl LeakyBucketState {
    fn new(quotas: TenantQuotas, now: Instant, total_cpu_time: Duration) -> Self {
        Self {
            quotas,
            request_level: 0.0,
            cpu_level: 0.0,
            last_request_time: now,
            last_cpu_time: total_cpu_time,
        }
    }

    fn charge_request(
        &mut self,
        now: Instant,
        total_cpu_time: Duration,
    ) -> Result<(), QuotaExceeded> {
        // Concurrent requests may acquire the lock in another order than they read the clock.
        let now = now.max(self.last_request_time);
        let elapsed_seconds = (now - self.last_request_time).as_secs_f64();
        let cpu_seconds = total_cpu_time
            .saturating_sub(self.last_cpu_time)
            .as_secs_f64();
        self.last_request_time = now;
        self.last_cpu_time = total_cpu_time;
        self.request_level = (self.request_level - elapsed_seconds).max(0.0);

        if let Some(millis_per_second) = self.quotas.cpu {
            let cost = cpu_seconds * 1000.0 / f64::from(millis_per_second.get());
            self.cpu_level = (self.cpu_level + cost - elapsed_seconds).max(0.0);
            if self.cpu_level > BURST_SECONDS {
                return Err(QuotaExceeded {
                    quota: format!("{millis_per_second} ms of CPU time a second"),
                    retry_after_seconds: (self.cpu_level - BURST_SECONDS).ceil() as u64,
                });
            }
        }
        if let Some(requests_per_second) = self.quotas.rate {
            let cost = 1.0 / f64::from(requests_per_second.get());
            // A tolerance of half a request, so that rounding never rejects the last of a burst.
            if self.request_level + cost / 2.0 > BURST_SECONDS {
                return Err(QuotaExceeded {
                    quota: format!("{requests_per_second} requests a second"),
                    retry_after_seconds: 1,
                });
            }
            self.request_level += cost;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use wasmpane_model::Caller;

    use super::*;

    #[test]
    fn caller_gets_most_of_the_default_calls_quota_but_not_all() {
        let counter = InProgressCounter::new("requests");
        let acquire_all = |name: &str| {
            let caller = Caller::authenticated("key", name, ["notes"]).unwrap();
            let owner = ResourceOwner::SERVER.with_caller(&caller);
            (0..)
                .take_while(|_| {
                    counter
                        .try_increment(&owner, TenantQuotas::DEFAULTS.calls)
                        .is_ok()
                })
                .count()
        };
        assert!((1500..1700).contains(&acquire_all("first")));
        assert!(acquire_all("second") > 100);
    }

    #[test]
    fn requests_are_admitted_at_their_rate_and_idle_time_does_not_accumulate() {
        let start = Instant::now();
        let quotas = TenantQuotas {
            rate: 10.try_into().ok(),
            ..TenantQuotas::default()
        };
        let mut state = LeakyBucketState::new(quotas, start, Duration::ZERO);
        let mut count_admitted_at = |millis| {
            let now = start + Duration::from_millis(millis);
            (0..100)
                .filter(|_| state.charge_request(now, Duration::ZERO).is_ok())
                .count()
        };
        assert_eq!([0, 500, 60_000].map(&mut count_admitted_at), [10, 5, 10]);
    }

    #[test]
    fn request_with_an_earlier_time_does_not_drain_the_bucket_twice() {
        let start = Instant::now();
        let quotas = TenantQuotas {
            rate: 10.try_into().ok(),
            ..TenantQuotas::default()
        };
        let mut state = LeakyBucketState::new(quotas, start, Duration::ZERO);
        let admitted_count = (0..100)
            .map(|index| start + Duration::from_secs((index + 1) % 2))
            .filter(|now| state.charge_request(*now, Duration::ZERO).is_ok())
            .count();
        assert_eq!(admitted_count, 10);
    }

    /// Sends 10 s of evenly spaced requests under the default quotas. Returns the first error.
    fn simulate_load(requests_per_second: u32, cpu_time_each: Duration) -> Option<QuotaExceeded> {
        let start = Instant::now();
        let interval = Duration::from_secs(1) / requests_per_second;
        let mut state = LeakyBucketState::new(TenantQuotas::DEFAULTS, start, Duration::ZERO);
        (0..10 * requests_per_second).find_map(|index| {
            let now = start + interval * index;
            state.charge_request(now, cpu_time_each * index).err()
        })
    }

    #[test]
    fn default_quotas_admit_small_calls_that_saturate_two_cores() {
        assert!(simulate_load(100_000, Duration::from_micros(20)).is_none());
    }

    #[test]
    fn default_quotas_bound_the_request_rate_and_the_cpu_time() {
        let rate_error = simulate_load(400_000, Duration::ZERO).unwrap();
        assert_eq!(rate_error.quota, "200000 requests a second");
        let cpu_error = simulate_load(4, Duration::from_secs(1)).unwrap();
        assert_eq!(cpu_error.quota, "2000 ms of CPU time a second");
    }

    #[test]
    fn cpu_quota_admits_a_request_once_retry_after_has_elapsed() {
        let start = Instant::now();
        let quotas = TenantQuotas {
            cpu: 250.try_into().ok(),
            ..TenantQuotas::default()
        };
        let mut state = LeakyBucketState::new(quotas, start, Duration::ZERO);
        let mut get_retry_after_at = |seconds| {
            let now = start + Duration::from_secs(seconds);
            let result = state.charge_request(now, Duration::from_secs(2));
            result.err().map(|error| error.retry_after_seconds)
        };
        assert_eq!(
            [2, 6, 7].map(&mut get_retry_after_at),
            [Some(5), Some(1), None]
        );
    }
}
