//! The state that this process holds for one tenant, and the permits that enforce its quotas.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use arc_swap::ArcSwap;
use tokio::sync::{Mutex, MutexGuard, OnceCell};
use tokio_util::sync::CancellationToken;
use wasmpane_mcp::catalog::Catalog;
use wasmpane_model::{IssuerUrl, ResourceOwner, TenantName, TenantQuotas, TokenBucket};
use wasmpane_store::TenantRecord;

use crate::{
    oauth::IssuerKeyCache,
    tenancy::{
        credential_cache::CredentialCache,
        loader::DeploymentLoader,
        quota::{InProgressCounter, QuotaExceeded, TenantRateLimiter},
        services::TenantServices,
        throttle::TenantThrottle,
        usage_checkpoint::UsageCheckpoint,
    },
};

/// Admin operations are rate-limited because each adds an audit entry, and each new app name a usage
/// meter, and neither counts against a quota.
const ADMIN_OPERATIONS_PER_SECOND: u32 = 2;
const ADMIN_OPERATION_BURST: u32 = 1000;
const ADMIN_RETRY_INTERVAL: Duration = Duration::from_millis(100);

/// A tenant that is in memory.
pub(crate) struct ActiveTenant {
    pub catalog: Arc<Catalog>,
    /// `None` for the default tenant, whose apps come from the server's configuration.
    pub loader: Option<Arc<DeploymentLoader>>,
    pub(super) usage_checkpoint: UsageCheckpoint,
    /// Held while a request reads the store, so that a flood of requests takes one connection.
    pub store_read_lock: Mutex<()>,
    /// Held while one of its apps is changed, so that the tenant occupies one compiler. The
    /// bucket inside limits the rate of these operations.
    admin_lock: Mutex<TokenBucket>,
    services: Arc<TenantServices>,
    policy_slot: ArcSwap<PolicySlot>,
    /// Kept when the policy is invalidated, because the issuer may be down when it is reloaded.
    issuer_keys: parking_lot::Mutex<Option<Arc<IssuerKeyCache>>>,
    rate_limiter: TenantRateLimiter,
    throttle: TenantThrottle,
    requests_in_progress: InProgressCounter,
    admin_operations_in_progress: InProgressCounter,
    /// Set by each request, and cleared by each eviction pass. A stale value can only delay an
    /// eviction or cause a reload, since a tenant that is referenced is never evicted.
    was_used: AtomicBool,
}

/// What the operator has set for a tenant, and the credentials that were verified under it.
pub(crate) struct TenantPolicy {
    pub quotas: TenantQuotas,
    /// The keys of the tenant's own issuer, if it has one.
    pub issuer_keys: Option<Arc<IssuerKeyCache>>,
    pub credentials: CredentialCache,
    /// Cancelled when the tenant's record or one of its API keys changes.
    pub invalidated: CancellationToken,
}

/// Holds the lazily loaded policy between two invalidations.
///
/// Invalidation replaces the whole slot. A query that started earlier fills the old slot, so it
/// cannot install an outdated policy or credential.
#[derive(Default)]
struct PolicySlot {
    /// Holds `None` if the tenant was removed from the store.
    policy: OnceCell<Option<Arc<TenantPolicy>>>,
    invalidated: CancellationToken,
}

impl ActiveTenant {
    pub(super) fn new(catalog: Arc<Catalog>, services: Arc<TenantServices>) -> Arc<Self> {
        let loader = if catalog.tenant().is_default_tenant() {
            None
        } else {
            Some(DeploymentLoader::new(catalog.clone(), services.clone()))
        };
        let meter = catalog.usage_meter();
        Arc::new(Self {
            loader,
            usage_checkpoint: UsageCheckpoint::new(meter.clone()),
            catalog,
            store_read_lock: Mutex::new(()),
            admin_lock: Mutex::new(TokenBucket::new(
                ADMIN_OPERATIONS_PER_SECOND,
                ADMIN_OPERATION_BURST,
            )),
            services,
            policy_slot: ArcSwap::default(),
            issuer_keys: parking_lot::Mutex::default(),
            rate_limiter: TenantRateLimiter::new(meter),
            throttle: TenantThrottle::new(),
            requests_in_progress: InProgressCounter::new("requests"),
            admin_operations_in_progress: InProgressCounter::new("changes"),
            was_used: AtomicBool::new(true),
        })
    }

    pub fn name(&self) -> &TenantName {
        self.catalog.tenant()
    }

    /// Returns the cached policy, or loads it. Returns `None` if the tenant was removed.
    pub(super) async fn get_policy(&self) -> anyhow::Result<Option<Arc<TenantPolicy>>> {
        if let Some(policy) = self.policy_slot.load().policy.get() {
            return Ok(policy.clone());
        }
        let slot = self.policy_slot.load_full();
        let load_policy = || self.load_policy(slot.invalidated.clone());
        // Boxed, so that this cold path does not enlarge every request's future.
        Box::pin(slot.policy.get_or_try_init(load_policy))
            .await
            .cloned()
    }

    async fn load_policy(
        &self,
        invalidated: CancellationToken,
    ) -> anyhow::Result<Option<Arc<TenantPolicy>>> {
        let record = if self.name().is_default_tenant() {
            Some(TenantRecord::default())
        } else {
            self.services
                .store
                .tenants()
                .find_tenant(self.name())
                .await?
        };
        let Some(record) = record else {
            return Ok(None);
        };
        Ok(Some(Arc::new(TenantPolicy {
            quotas: record.quotas.with_defaults(self.services.settings.quotas),
            issuer_keys: record.issuer.map(|issuer| self.get_issuer_keys(issuer)),
            credentials: CredentialCache::new(),
            invalidated,
        })))
    }

    /// Returns the previous policy's key cache, or a new one if the issuer has changed.
    fn get_issuer_keys(&self, issuer: IssuerUrl) -> Arc<IssuerKeyCache> {
        let mut current = self.issuer_keys.lock();
        if let Some(keys) = &*current
            && keys.issuer == issuer
        {
            return keys.clone();
        }
        let keys = IssuerKeyCache::new(issuer, self.services.issuer_client.clone());
        *current = Some(keys.clone());
        keys
    }

    /// Returns the tenant's own issuer, as of the latest policy that had one.
    pub(super) fn get_last_issuer(&self) -> Option<IssuerUrl> {
        Some(self.issuer_keys.lock().as_ref()?.issuer.clone())
    }

    /// Makes the next request reload the policy, and every credential be verified again.
    pub(super) fn invalidate_policy(&self) {
        let previous = self.policy_slot.swap(Arc::default());
        previous.invalidated.cancel();
    }

    /// Counts an MCP request that arrived at `now` against the `calls`, `cpu` and `rate` quotas.
    ///
    /// `owner` is a path within this tenant, and gets only a share of `calls`.
    pub fn acquire_request_permit(
        self: &Arc<Self>,
        owner: ResourceOwner,
        quotas: &TenantQuotas,
        now: Instant,
    ) -> Result<TenantPermit, QuotaExceeded> {
        let permit = TenantPermit::try_acquire(self, PermitKind::Request, owner, quotas.calls)?;
        self.rate_limiter.charge_request(quotas, now)?;
        Ok(permit)
    }

    /// Counts an admin operation, running or waiting, against the `compiles` quota.
    pub fn acquire_admin_permit(
        self: &Arc<Self>,
        quotas: &TenantQuotas,
    ) -> Result<TenantPermit, QuotaExceeded> {
        // Administrators are not isolated from each other, so this quota is not divided.
        TenantPermit::try_acquire(
            self,
            PermitKind::AdminOperation,
            ResourceOwner::SERVER,
            quotas.compiles,
        )
    }

    fn get_counter(&self, kind: PermitKind) -> &InProgressCounter {
        match kind {
            PermitKind::Request => &self.requests_in_progress,
            PermitKind::AdminOperation => &self.admin_operations_in_progress,
        }
    }

    /// Waits until an admin operation may run. No other runs while the guard is held.
    pub async fn lock_admin_operations(&self) -> MutexGuard<'_, TokenBucket> {
        let mut rate_limit = self.admin_lock.lock().await;
        while !rate_limit.try_acquire(Instant::now()) {
            tokio::time::sleep(ADMIN_RETRY_INTERVAL).await;
        }
        rate_limit
    }

    pub(super) fn mark_used(&self) {
        // An unconditional store would move the cache line between cores on every request.
        if !self.was_used.load(Relaxed) {
            self.was_used.store(true, Relaxed);
        }
    }

    /// Returns whether the tenant was used since the previous call.
    pub(super) fn take_used_flag(&self) -> bool {
        self.was_used.swap(false, Relaxed)
    }

    /// Whether the tenant is unused and evicting it would lose no usage.
    pub(super) fn is_idle(&self) -> bool {
        !self.was_used.load(Relaxed) && !self.usage_checkpoint.has_unsaved_usage()
    }
}

/// A request or admin operation in progress. Until it is dropped, it counts against its tenant's
/// quota and prevents the tenant's eviction.
pub(crate) struct TenantPermit {
    tenant: Arc<ActiveTenant>,
    kind: PermitKind,
    owner: ResourceOwner,
}

#[derive(Clone, Copy)]
enum PermitKind {
    Request,
    AdminOperation,
}

impl TenantPermit {
    fn try_acquire(
        tenant: &Arc<ActiveTenant>,
        kind: PermitKind,
        owner: ResourceOwner,
        limit: Option<u32>,
    ) -> Result<Self, QuotaExceeded> {
        tenant.get_counter(kind).try_increment(&owner, limit)?;
        Ok(Self {
            tenant: tenant.clone(),
            kind,
            owner,
        })
    }

    /// Runs `future` within the tenant's share of the runtime's worker threads.
    pub fn run_throttled<F: Future + Unpin>(&self, future: F) -> impl Future<Output = F::Output> {
        self.tenant.throttle.run_throttled(future)
    }

    /// Releases the permit, and returns a reference that still prevents the tenant's eviction.
    pub fn into_tenant(self) -> Arc<ActiveTenant> {
        self.tenant.clone()
    }
}

impl Drop for TenantPermit {
    fn drop(&mut self) {
        self.tenant
            .get_counter(self.kind)
            .decrement_count(&self.owner);
    }
}
