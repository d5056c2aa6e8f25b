//! The limiters and counters that outlive one version of an app.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use wasmpane_model::{AppLimits, AppName, ResourceOwner, TenantName};

use crate::limits::{ConcurrencyLimiter, LimitScope};
use crate::logging::{LogRateLimiters, ServerLogLedgers};
use crate::options::ServerLimits;
use crate::scheduler::AppSchedulingState;
use crate::threads::CORE_COUNT;
use crate::usage::UsageMeter;

/// What all apps of one tenant share.
pub(crate) struct TenantLimiters {
    pub(crate) owner: ResourceOwner,
    pub(crate) concurrency_limiter: ConcurrencyLimiter,
    /// Bounds the apps that are being compiled and described. The bound is per tenant, so that a
    /// tenant with slow apps does not delay the others.
    pub(crate) describe_permits: Semaphore,
    pub(crate) usage_meter: Arc<UsageMeter>,
    app_limiters: Mutex<HashMap<AppName, Weak<AppLimiters>>>,
}

impl TenantLimiters {
    pub(crate) fn new(tenant: &TenantName, limits: &ServerLimits) -> Self {
        Self {
            owner: ResourceOwner::for_tenant(tenant),
            concurrency_limiter: ConcurrencyLimiter::new(
                LimitScope::Tenant,
                limits.tenant_concurrency,
                limits.queue_length,
            ),
            describe_permits: Semaphore::new(*CORE_COUNT),
            usage_meter: Arc::default(),
            app_limiters: Mutex::default(),
        }
    }

    /// Returns the limiters that other versions of `app` use. Creates new ones if there is no other
    /// version, or if the operator has changed `limits.concurrency` or `limits.queue`.
    pub(crate) fn get_app_limiters(
        &self,
        app: &AppName,
        limits: &AppLimits,
        log_ledgers: &ServerLogLedgers,
    ) -> Arc<AppLimiters> {
        let mut app_limiters = self.app_limiters.lock();
        if let Some(limiters) = app_limiters.get(app).and_then(Weak::upgrade)
            && limiters
                .concurrency_limiter
                .has_capacity_of(limits.concurrency, limits.queue)
        {
            return limiters;
        }
        let log_rate_limiters = LogRateLimiters::new(log_ledgers, self.owner.with_app(app));
        let limiters = Arc::new(AppLimiters::new(limits, log_rate_limiters));
        app_limiters.insert(app.clone(), Arc::downgrade(&limiters));
        limiters
    }
}

/// What all versions of one app share. An app can trigger its own reload, and must not gain permits
/// or log lines by doing so.
pub(crate) struct AppLimiters {
    pub(crate) concurrency_limiter: ConcurrencyLimiter,
    pub(crate) scheduling_state: Arc<AppSchedulingState>,
    pub(crate) log_rate_limiters: Arc<LogRateLimiters>,
}

impl AppLimiters {
    fn new(limits: &AppLimits, log_rate_limiters: LogRateLimiters) -> Self {
        Self {
            concurrency_limiter: ConcurrencyLimiter::new(
                LimitScope::App,
                limits.concurrency,
                limits.queue,
            ),
            scheduling_state: Arc::new(AppSchedulingState::new()),
            log_rate_limiters: Arc::new(log_rate_limiters),
        }
    }
}
