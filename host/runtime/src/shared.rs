//! Creates the resources that all apps of a sandbox share, and gives each app the ones it needs.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;
use wasmpane_model::TenantName;

use crate::app_state::AppState;
use crate::capability::changes::ChangeNotifier;
use crate::capability::filesystem::{AppDirectories, DirectoryQuotaRegistry};
use crate::compile::{ComponentCache, create_engine};
use crate::limits::{ConcurrencyLimiter, FairQueue, LimitScope, MemoryBudget};
use crate::logging::{AppLogger, ServerLogLedgers};
use crate::network::{AppNetwork, OutboundClients};
use crate::options::SandboxOptions;
use crate::pool::PoolRegistry;
use crate::scheduler::{AppScheduler, ServerScheduler};
use crate::setup::{AppPermissions, AppSetup};
use crate::tenant::{AppLimiters, TenantLimiters};
use crate::ticker::EpochTicker;

const POOL_EXPIRY_INTERVAL: Duration = Duration::from_secs(1);
/// Long enough that pruning does not slow the start-up.
const FIRST_PRUNE_DELAY: Duration = Duration::from_secs(10);
const PRUNE_INTERVAL: Duration = Duration::from_mins(10);

/// Owned jointly by a sandbox and its apps. Dropping it ends the sandbox's tasks and threads.
pub(crate) struct SandboxResources {
    pub(crate) options: SandboxOptions,
    pub(crate) component_cache: Arc<ComponentCache>,
    pub(crate) pool_registry: Arc<PoolRegistry>,
    pub(crate) concurrency_limiter: ConcurrencyLimiter,
    pub(crate) memory_budget: Arc<MemoryBudget>,
    scheduler: Arc<ServerScheduler>,
    connection_permits: Arc<FairQueue>,
    log_ledgers: ServerLogLedgers,
    outbound_clients: Arc<OutboundClients>,
    directory_quotas: DirectoryQuotaRegistry,
    tenants: Mutex<HashMap<TenantName, Arc<TenantLimiters>>>,
    _maintenance_tasks: [AbortOnDropHandle<()>; 2],
}

/// What is needed to run one version of an app.
pub(crate) struct AppResources {
    pub(crate) state: Arc<AppState>,
    pub(crate) scheduler: Arc<AppScheduler>,
    pub(crate) app_limiters: Arc<AppLimiters>,
    pub(crate) tenant_limiters: Arc<TenantLimiters>,
}

impl SandboxResources {
    pub(crate) fn new(options: SandboxOptions) -> anyhow::Result<Self> {
        let limits = options.limits;
        // Loaded code, `wasi:http` requests and calls each get a quarter of the file descriptors. A
        // call needs one for `fetch`. The last quarter is left for the clients' connections.
        let descriptor_share = usize::try_from(read_open_file_limit() / 4).unwrap_or(usize::MAX);
        let pool_registry = Arc::new(PoolRegistry::new(descriptor_share));
        let memory_budget = Arc::new(MemoryBudget::new(&limits, pool_registry.clone()));
        let (engine, layout) = create_engine(memory_budget.max_instances(), options.instance_mode)?;
        let component_cache = Arc::new(ComponentCache::new(&engine, layout, &options)?);
        let maintenance_tasks = [
            spawn_periodic_task(
                POOL_EXPIRY_INTERVAL,
                POOL_EXPIRY_INTERVAL,
                pool_registry.clone(),
                |registry: &PoolRegistry| registry.release_expired(Instant::now()),
            ),
            spawn_periodic_task(
                FIRST_PRUNE_DELAY,
                PRUNE_INTERVAL,
                component_cache.clone(),
                ComponentCache::prune_unused,
            ),
        ];
        Ok(Self {
            options,
            component_cache,
            pool_registry,
            concurrency_limiter: ConcurrencyLimiter::new(
                LimitScope::Server,
                limits.concurrency.min(descriptor_share),
                limits.queue_length,
            ),
            memory_budget,
            scheduler: Arc::new(ServerScheduler::new(EpochTicker::start_thread(engine)?)),
            connection_permits: FairQueue::with_shares(LimitScope::Server, descriptor_share),
            log_ledgers: ServerLogLedgers::default(),
            outbound_clients: Arc::default(),
            directory_quotas: DirectoryQuotaRegistry::default(),
            tenants: Mutex::default(),
            _maintenance_tasks: maintenance_tasks,
        })
    }

    pub(crate) fn get_tenant_limiters(&self, tenant: &TenantName) -> Arc<TenantLimiters> {
        self.tenants
            .lock()
            .entry(tenant.clone())
            .or_insert_with(|| Arc::new(TenantLimiters::new(tenant, &self.options.limits)))
            .clone()
    }

    pub(crate) fn create_app_resources(
        &self,
        setup: AppSetup,
        permissions: &AppPermissions,
    ) -> AppResources {
        let tenant_limiters = self.get_tenant_limiters(&setup.id.tenant);
        let app_limiters =
            tenant_limiters.get_app_limiters(&setup.id.name, &setup.limits, &self.log_ledgers);
        let scheduler = AppScheduler {
            app: tenant_limiters.owner.with_app(&setup.id.name),
            server: self.scheduler.clone(),
            state: app_limiters.scheduling_state.clone(),
            usage_recorder: tenant_limiters.usage_meter.create_recorder(&setup.id.name),
            time_limit: setup.limits.time,
        };
        AppResources {
            state: Arc::new(self.create_app_state(setup, permissions, &app_limiters)),
            scheduler: Arc::new(scheduler),
            app_limiters,
            tenant_limiters,
        }
    }

    fn create_app_state(
        &self,
        setup: AppSetup,
        permissions: &AppPermissions,
        app_limiters: &AppLimiters,
    ) -> AppState {
        let logger = Arc::new(AppLogger::new(
            &setup,
            app_limiters.log_rate_limiters.clone(),
            self.options.app_log_sink.clone(),
        ));
        let clients = self.outbound_clients.clone();
        let network = AppNetwork::new(&setup, permissions, clients, logger.clone());
        AppState {
            logger,
            network: Arc::new(network),
            directories: AppDirectories::new(&setup, permissions, &self.directory_quotas),
            change_notifier: Arc::new(ChangeNotifier::new(&setup)),
            key_value_store: self.options.key_value_store.clone(),
            connection_permits: self.connection_permits.clone(),
            setup,
        }
    }
}

/// Runs `action` on `target`, on a blocking thread, after `first_delay` and then every `interval`.
fn spawn_periodic_task<T: Send + Sync + 'static>(
    first_delay: Duration,
    interval: Duration,
    target: Arc<T>,
    action: fn(&T),
) -> AbortOnDropHandle<()> {
    AbortOnDropHandle::new(tokio::spawn(async move {
        tokio::time::sleep(first_delay).await;
        loop {
            let target = target.clone();
            // A panic in one run does not prevent the next.
            let _ = tokio::task::spawn_blocking(move || action(&target)).await;
            tokio::time::sleep(interval).await;
        }
    }))
}

/// Returns the process's soft limit on open files, or `u64::MAX` if there is none.
fn read_open_file_limit() -> u64 {
    #[cfg(unix)]
    if let Some(limit) = rustix::process::getrlimit(rustix::process::Resource::Nofile).current {
        return limit;
    }
    u64::MAX
}
