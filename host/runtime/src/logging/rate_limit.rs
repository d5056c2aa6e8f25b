//! Limits the rate of log lines: for each app, and for the server, whose lines are divided between
//! tenants and their apps.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use wasmpane_model::{LedgerBalances, ResourceOwner, TokenBucket};

const APP_LINES_PER_SECOND: u32 = 100;
const APP_LINE_BURST: u32 = 500;
const SERVER_LINES_PER_WINDOW: usize = 5000;
const SERVER_WINDOW_DURATION: Duration = Duration::from_secs(5);
/// The minimum time between two warnings about dropped lines.
const WARNING_INTERVAL: Duration = Duration::from_secs(10);

/// The lines of all apps together, for each log target.
#[derive(Default)]
pub(crate) struct ServerLogLedgers {
    guest: Arc<Mutex<LogWindow>>,
    denial: Arc<Mutex<LogWindow>>,
    fault: Arc<Mutex<LogWindow>>,
}

/// A ledger of lines that is emptied every `SERVER_WINDOW_DURATION`.
#[derive(Default)]
struct LogWindow {
    end_time: Option<Instant>,
    balances: LedgerBalances,
}

impl LogWindow {
    fn try_add_line(&mut self, owner: &ResourceOwner, now: Instant) -> bool {
        if self.end_time.is_none_or(|end_time| now >= end_time) {
            self.end_time = Some(now + SERVER_WINDOW_DURATION);
            self.balances = LedgerBalances::default();
        }
        let is_within_share = self.balances.can_add(SERVER_LINES_PER_WINDOW, owner, 1);
        if is_within_share {
            self.balances.add_usage(owner, 1);
        }
        is_within_share
    }
}

/// One limiter per log target, so that an app cannot hide a denial or a crash by flooding the log.
pub(crate) struct LogRateLimiters {
    pub(super) guest: Mutex<LogRateLimiter>,
    pub(super) denial: Mutex<LogRateLimiter>,
    pub(super) fault: Mutex<LogRateLimiter>,
}

impl LogRateLimiters {
    pub(crate) fn new(server_ledgers: &ServerLogLedgers, app: ResourceOwner) -> Self {
        let create_limiter = |server_window: &Arc<Mutex<LogWindow>>| {
            Mutex::new(LogRateLimiter {
                app,
                app_bucket: TokenBucket::new(APP_LINES_PER_SECOND, APP_LINE_BURST),
                server_window: server_window.clone(),
                last_warning: None,
            })
        };
        Self {
            guest: create_limiter(&server_ledgers.guest),
            denial: create_limiter(&server_ledgers.denial),
            fault: create_limiter(&server_ledgers.fault),
        }
    }
}

#[cfg(test)]
impl Default for LogRateLimiters {
    fn default() -> Self {
        Self::new(&ServerLogLedgers::default(), ResourceOwner::SERVER)
    }
}

pub(super) struct LogRateLimiter {
    app: ResourceOwner,
    app_bucket: TokenBucket,
    server_window: Arc<Mutex<LogWindow>>,
    last_warning: Option<Instant>,
}

/// What to do with a log line.
pub(super) enum LineDecision {
    Write,
    Drop,
    DropAndWarn,
}

impl LogRateLimiter {
    pub(super) fn check_line(&mut self, now: Instant) -> LineDecision {
        // The app's own limit is first, so that a flooding app rarely takes the shared lock.
        if self.app_bucket.try_acquire(now)
            && self.server_window.lock().try_add_line(&self.app, now)
        {
            return LineDecision::Write;
        }
        if let Some(last_warning) = self.last_warning
            && now - last_warning < WARNING_INTERVAL
        {
            return LineDecision::Drop;
        }
        self.last_warning = Some(now);
        LineDecision::DropAndWarn
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::limits::tests::create_owner;

    /// Returns how many lines `app_count` new apps of `tenant` can write at `now`.
    fn flood_log(
        ledgers: &ServerLogLedgers,
        tenant: usize,
        app_count: usize,
        now: Instant,
    ) -> usize {
        let mut line_count = 0;
        for app in 0..app_count {
            let owner = create_owner(tenant, app, 0).get_ancestor(2);
            let limiters = LogRateLimiters::new(ledgers, owner);
            while let LineDecision::Write = limiters.guest.lock().check_line(now) {
                line_count += 1;
            }
        }
        line_count
    }

    #[test]
    fn a_tenant_with_many_apps_leaves_a_whole_burst_for_another() {
        let ledgers = ServerLogLedgers::default();
        let now = Instant::now();
        assert!((3500..4000).contains(&flood_log(&ledgers, 0, 100, now)));
        assert_eq!(flood_log(&ledgers, 1, 1, now), APP_LINE_BURST as usize);
    }

    #[test]
    fn all_tenants_together_are_bounded_in_each_window() {
        let ledgers = ServerLogLedgers::default();
        let start = Instant::now();
        for now in [start, start + SERVER_WINDOW_DURATION] {
            let line_count: usize = (0..50)
                .map(|tenant| flood_log(&ledgers, tenant, 10, now))
                .sum();
            assert!((4500..=SERVER_LINES_PER_WINDOW).contains(&line_count));
        }
    }
}
