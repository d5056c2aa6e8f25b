//! Counts the calls and the CPU time of tenants and their apps, for quotas and billing.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use wasmpane_model::AppName;

use crate::stopwatch::Stopwatch;

/// The usage of one tenant since the sandbox was created. Upgrading or removing an app does not
/// reset it.
#[derive(Default)]
pub struct UsageMeter {
    tenant_counters: Arc<UsageCounters>,
    app_counters: Mutex<BTreeMap<AppName, Arc<UsageCounters>>>,
}

/// The values of a [`UsageMeter`] at one time.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct UsageReading {
    /// The number of calls that reached a guest.
    pub call_count: u64,
    /// The time that guests ran and that the host worked for them, excluding any time waiting.
    pub cpu_time: Duration,
}

impl UsageMeter {
    /// Returns the usage of all the tenant's apps together.
    #[inline]
    pub fn read_total(&self) -> UsageReading {
        self.tenant_counters.read_values()
    }

    /// Returns the usage of each app, ordered by name.
    pub fn read_per_app(&self) -> Vec<(AppName, UsageReading)> {
        self.app_counters
            .lock()
            .iter()
            .map(|(app, counters)| (app.clone(), counters.read_values()))
            .collect()
    }

    /// Runs `work`, host code on behalf of `app`, on the current thread, and counts its CPU time.
    pub fn bill_cpu_time<T>(&self, app: &AppName, work: impl FnOnce() -> T) -> T {
        let stopwatch = Stopwatch::start_cpu_clock();
        let result = work();
        let cpu_time = stopwatch.read_elapsed();
        self.create_recorder(app).record_cpu_time(cpu_time);
        result
    }

    pub(crate) fn create_recorder(&self, app: &AppName) -> AppUsageRecorder {
        let mut app_counters = self.app_counters.lock();
        AppUsageRecorder {
            tenant_counters: self.tenant_counters.clone(),
            app_counters: app_counters.entry(app.clone()).or_default().clone(),
        }
    }
}

/// Adds to the counters of one app and of its tenant, without locking.
#[derive(Clone)]
pub(crate) struct AppUsageRecorder {
    tenant_counters: Arc<UsageCounters>,
    app_counters: Arc<UsageCounters>,
}

impl AppUsageRecorder {
    pub(crate) fn record_call(&self) {
        for counters in [&self.tenant_counters, &self.app_counters] {
            counters.call_count.fetch_add(1, Relaxed);
        }
    }

    pub(crate) fn record_cpu_time(&self, cpu_time: Duration) {
        let nanoseconds = cpu_time.as_nanos() as u64;
        for counters in [&self.tenant_counters, &self.app_counters] {
            counters.cpu_nanoseconds.fetch_add(nanoseconds, Relaxed);
        }
    }
}

/// Relaxed ordering is sufficient: each counter only grows, and guards no other data.
#[derive(Default)]
struct UsageCounters {
    call_count: AtomicU64,
    cpu_nanoseconds: AtomicU64,
}

impl UsageCounters {
    #[inline]
    fn read_values(&self) -> UsageReading {
        UsageReading {
            call_count: self.call_count.load(Relaxed),
            cpu_time: Duration::from_nanos(self.cpu_nanoseconds.load(Relaxed)),
        }
    }
}
