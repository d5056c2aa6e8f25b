//! Keeps a tenant's snapshot up to date with its configuration and with its apps' events.

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
};

use arc_swap::ArcSwapOption;
use futures_util::{StreamExt, stream};
use tokio::sync::{Mutex, MutexGuard, broadcast, mpsc};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use wasmpane_model::{AppName, TenantName};
use wasmpane_runtime::{AppChange, AppEvent, ComponentSource, DescribedApp, UsageMeter};

use crate::catalog::{
    blocking::run_on_blocking_pool,
    config::{AppConfig, SharedConfig},
    events::{CatalogEvent, TenantAppEvent},
    load_failures::LoadFailureCache,
    loaded_app::LoadedApp,
    loader::{AppLoader, ValidationThread},
    manifest_refresh::ManifestRefreshQueue,
    services::CatalogServices,
    snapshot::CatalogSnapshot,
    target::TargetConfig,
};

/// The number of apps that load concurrently. The sandbox limits compilations separately.
const MAX_CONCURRENT_LOADS: usize = 16;

/// The number of events by which a subscriber may fall behind before it misses some.
const EVENT_BUFFER_LENGTH: usize = 32;

/// The apps of one tenant.
pub struct Catalog {
    loader: AppLoader,
    /// `None` until the first load ends. Readers never wait for a writer.
    snapshot: ArcSwapOption<CatalogSnapshot>,
    /// A one-way latch, cancelled after the first snapshot is stored or when the catalog is
    /// dropped.
    first_load_latch: CancellationToken,
    /// Held from reading the served apps until publishing their new versions, so that no version
    /// replaces a newer one. An app controls how long it loads, so no revocation waits for this.
    load_lock: Mutex<()>,
    /// The argument of the latest [`Catalog::set_config`], if any. Every snapshot is restricted to
    /// it and stored under this lock, so a load cannot undo a revocation that came after its start.
    /// It is acquired after `load_lock`, and is never held while a guest runs.
    target_config: Mutex<Option<Arc<TargetConfig>>>,
    event_broadcast: broadcast::Sender<CatalogEvent>,
    refresh_queue: ManifestRefreshQueue,
    load_failures: LoadFailureCache,
    /// Runs [`consume_app_events`] until the catalog is dropped.
    _event_task: AbortOnDropHandle<()>,
}

/// A load of a catalog's latest configuration. No other load starts until this is dropped.
pub struct CatalogLoad<'a> {
    /// The apps to serve. The caller may remove some, which are then not served.
    pub configs: Vec<AppConfig>,
    shared_config: Arc<SharedConfig>,
    catalog: &'a Arc<Catalog>,
    _load_guard: MutexGuard<'a, ()>,
}

impl CatalogLoad<'_> {
    /// Loads and serves the apps, and returns the error of each that failed to load. Such an app
    /// keeps its previous version, unless that needs something that was revoked.
    pub async fn load_and_publish(self) -> BTreeMap<AppName, anyhow::Error> {
        let load = self
            .catalog
            .load_apps(self.configs, &self.shared_config, || ());
        let outcome = load.await;
        let target = self.catalog.target_config.lock().await;
        self.catalog.publish_restricted(outcome.apps, &target).await;
        outcome.errors
    }
}

/// The result of loading one app.
struct AppLoadOutcome {
    /// The version to serve. After an error this is the previous version, if it is still allowed.
    app: Option<Arc<LoadedApp>>,
    error: Option<anyhow::Error>,
}

/// The result of loading all apps.
#[derive(Default)]
struct CatalogLoadOutcome {
    apps: Vec<Arc<LoadedApp>>,
    errors: BTreeMap<AppName, anyhow::Error>,
}

impl Catalog {
    /// Creates a catalog that has no snapshot until its apps are loaded.
    ///
    /// Each change that an app reports in this process is also sent to `replication_sender`.
    ///
    /// # Panics
    ///
    /// Panics if it is called outside a tokio runtime.
    pub fn new(
        tenant: TenantName,
        services: Arc<CatalogServices>,
        replication_sender: Option<mpsc::UnboundedSender<TenantAppEvent>>,
    ) -> Arc<Self> {
        let (event_sender, event_receiver) = mpsc::unbounded_channel();
        Arc::new_cyclic(|catalog| {
            // The task upgrades `catalog` only for an event, and no app can send one yet.
            let consumer = consume_app_events(catalog.clone(), event_receiver, replication_sender);
            Self {
                loader: AppLoader {
                    tenant,
                    services,
                    event_sender,
                },
                snapshot: ArcSwapOption::empty(),
                first_load_latch: CancellationToken::new(),
                load_lock: Mutex::new(()),
                target_config: Mutex::new(None),
                event_broadcast: broadcast::Sender::new(EVENT_BUFFER_LENGTH),
                refresh_queue: ManifestRefreshQueue::default(),
                load_failures: LoadFailureCache::default(),
                _event_task: AbortOnDropHandle::new(tokio::spawn(consumer)),
            }
        })
    }

    /// Returns the tenant that owns the apps.
    #[inline]
    pub fn tenant(&self) -> &TenantName {
        &self.loader.tenant
    }

    /// Returns the services, from which the catalog of another tenant can be created.
    pub fn services(&self) -> &Arc<CatalogServices> {
        &self.loader.services
    }

    /// Returns the meter of the calls and CPU time that the tenant's apps have used.
    pub fn usage_meter(&self) -> Arc<UsageMeter> {
        self.services().sandbox().get_usage_meter(self.tenant())
    }

    /// Returns whether the first load has ended.
    #[inline]
    pub fn is_loaded(&self) -> bool {
        self.snapshot.load().is_some()
    }

    /// Returns the snapshot that is being served, or `None` until the first load has ended.
    #[inline]
    pub fn current_snapshot(&self) -> Option<Arc<CatalogSnapshot>> {
        self.snapshot.load_full()
    }

    /// Returns the snapshot that is being served, after waiting for the first load if necessary.
    pub async fn wait_for_snapshot(&self) -> Arc<CatalogSnapshot> {
        loop {
            match self.current_snapshot() {
                Some(snapshot) => return snapshot,
                None => self.first_load_latch.cancelled().await,
            }
        }
    }

    /// Returns a receiver of all later events.
    pub fn subscribe_to_events(&self) -> broadcast::Receiver<CatalogEvent> {
        self.event_broadcast.subscribe()
    }

    /// Loads and serves `configs`. Calls `on_app_loaded` as each load ends, even in an error.
    ///
    /// # Errors
    ///
    /// If any app fails to load, no app is served, and the error lists every failure.
    pub async fn load_initial_apps(
        self: &Arc<Self>,
        configs: Vec<AppConfig>,
        shared_config: Arc<SharedConfig>,
        on_app_loaded: impl Fn(),
    ) -> anyhow::Result<()> {
        let _load_guard = self.load_lock.lock().await;
        let outcome = self.load_apps(configs, &shared_config, on_app_loaded).await;
        if !outcome.errors.is_empty() {
            let errors = outcome.errors.values();
            let messages: Vec<_> = errors.map(|error| format!("{error:#}")).collect();
            anyhow::bail!(messages.join("\n"));
        }
        let target = self.target_config.lock().await;
        self.publish_restricted(outcome.apps, &target).await;
        Ok(())
    }

    /// Makes `configs` the configuration to serve, and applies its removals and revocations
    /// without waiting for a load in progress. [`Catalog::begin_load`] applies the rest.
    pub async fn set_config(&self, configs: Vec<AppConfig>, shared_config: Arc<SharedConfig>) {
        let new_target = Arc::new(TargetConfig::new(configs, shared_config));
        let mut target = self.target_config.lock().await;
        *target = Some(new_target.clone());
        let mut apps = match self.current_snapshot() {
            Some(snapshot) => Vec::from_iter(snapshot.apps().cloned()),
            None => return,
        };
        // Removals are published first, because a revocation validates a manifest again.
        apps.retain(|app| new_target.find_config(app).is_some());
        self.publish_snapshot(apps.clone()).await;
        self.publish_restricted(apps, &target).await;
    }

    /// Waits for the load in progress, if any, and begins to load what the latest
    /// [`Catalog::set_config`] has set by then.
    pub async fn begin_load<'a>(self: &'a Arc<Self>) -> CatalogLoad<'a> {
        let load_guard = self.load_lock.lock().await;
        let target = self.target_config.lock().await.clone().unwrap_or_default();
        CatalogLoad {
            configs: target.apps.clone(),
            shared_config: target.shared.clone(),
            catalog: self,
            _load_guard: load_guard,
        }
    }

    /// Compiles, describes and validates an app, without serving it.
    pub async fn validate_app(
        &self,
        config: AppConfig,
        shared_config: Arc<SharedConfig>,
    ) -> anyhow::Result<LoadedApp> {
        self.load_app(None, config, shared_config).await
    }

    /// Compiles and describes an app, without validating or serving it.
    pub async fn describe_app(
        &self,
        config: &AppConfig,
    ) -> anyhow::Result<(ComponentSource, DescribedApp)> {
        let source = self.loader.resolve_source(config).await?;
        let description = self
            .loader
            .describe_component(config, source.clone())
            .await?;
        Ok((source, description))
    }

    /// Applies a change that `app` reported, in this process or on another replica. This does not
    /// forward the change to the replication channel.
    pub fn apply_app_change(self: &Arc<Self>, app: &AppName, change: AppChange) {
        match change {
            AppChange::Resource(uri) => self.broadcast_event(CatalogEvent::ResourceUpdated {
                app: app.clone(),
                uri: uri.into(),
            }),
            AppChange::Manifest => {
                if self.refresh_queue.add_request(app) {
                    let catalog = Arc::downgrade(self);
                    let latch = self.first_load_latch.clone();
                    tokio::spawn(process_refresh_requests(catalog, latch, app.clone()));
                }
            }
        }
    }

    fn broadcast_event(&self, event: CatalogEvent) {
        // Sending fails only if there are no subscribers.
        let _ = self.event_broadcast.send(event);
    }

    /// Loads `configs` in parallel, each in its own task. A panic fails only that task's app.
    async fn load_apps(
        self: &Arc<Self>,
        configs: Vec<AppConfig>,
        shared_config: &Arc<SharedConfig>,
        on_app_loaded: impl Fn(),
    ) -> CatalogLoadOutcome {
        let snapshot = self.current_snapshot();
        let spawn_load = |config: AppConfig| {
            let name = config.name.clone();
            let previous = snapshot
                .as_ref()
                .and_then(|snapshot| snapshot.get_app(&name));
            let load =
                Arc::clone(self).update_app(previous.cloned(), config, shared_config.clone());
            async move { (name, tokio::spawn(load).await) }
        };
        let mut loads = stream::iter(configs)
            .map(spawn_load)
            .buffer_unordered(MAX_CONCURRENT_LOADS);

        let mut outcome = CatalogLoadOutcome::default();
        while let Some((name, join_result)) = loads.next().await {
            let AppLoadOutcome { app, error } =
                join_result.unwrap_or_else(|error| AppLoadOutcome {
                    app: None,
                    error: Some(error.into()),
                });
            if let Some(app) = app {
                outcome.apps.push(app);
            }
            if let Some(error) = error {
                outcome.errors.insert(name, error);
            }
            on_app_loaded();
        }
        outcome
    }

    /// Loads `config` unless `previous` is up to date, and falls back to `previous` on an error.
    async fn update_app(
        self: Arc<Self>,
        previous: Option<Arc<LoadedApp>>,
        config: AppConfig,
        shared_config: Arc<SharedConfig>,
    ) -> AppLoadOutcome {
        if let Some(app) = &previous
            && app.is_up_to_date(&config, &shared_config)
        {
            return AppLoadOutcome {
                app: previous,
                error: None,
            };
        }
        let load = self.load_app(previous.as_deref(), config.clone(), shared_config.clone());
        let result = self
            .load_failures
            .load_with_backoff(&config, &shared_config, load)
            .await;
        match (result, previous) {
            (Ok(app), _) => AppLoadOutcome {
                app: Some(Arc::new(app)),
                error: None,
            },
            (Err(error), None) => AppLoadOutcome {
                app: None,
                error: Some(error),
            },
            (Err(error), Some(previous)) => {
                let loader = self.loader.clone();
                let revalidate =
                    move || loader.revalidate_with_config(previous, config, shared_config);
                AppLoadOutcome {
                    app: run_on_blocking_pool(revalidate).await,
                    error: Some(error),
                }
            }
        }
    }

    async fn load_app(
        &self,
        previous: Option<&LoadedApp>,
        config: AppConfig,
        shared_config: Arc<SharedConfig>,
    ) -> anyhow::Result<LoadedApp> {
        // Validating a large manifest takes seconds, which would delay other tasks. During the
        // default tenant's initial load there are no requests to delay, and a thread switch for
        // each of thousands of apps would slow the start.
        let validation_thread = if self.is_starting() {
            ValidationThread::Current
        } else {
            ValidationThread::BlockingPool
        };
        self.loader
            .load_app(previous, config, shared_config, validation_thread)
            .await
    }

    /// Describes the app `name` again, and publishes it if its manifest has changed.
    ///
    /// The app controls how long describing takes, so the locks are acquired only afterwards.
    async fn refresh_manifest(&self, name: &AppName) {
        let Some(previous) = self.wait_for_snapshot().await.get_app(name).cloned() else {
            return;
        };
        let refreshed = match self.loader.refresh_app(previous.clone()).await {
            Ok(Some(app)) => Arc::new(app),
            Ok(None) => return,
            Err(error) => {
                let tenant = self.tenant();
                tracing::warn!(%tenant, app = %name, "the changed manifest is rejected: {error:#}");
                return;
            }
        };

        // The snapshot is left as the only owner of the previous version, and so frees it on a
        // blocking thread.
        let previous_version = Arc::downgrade(&previous);
        drop(previous);

        let _load_guard = self.load_lock.lock().await;
        let target = self.target_config.lock().await;
        let mut apps = Vec::from_iter(self.wait_for_snapshot().await.apps().cloned());
        let is_previous = |app: &&mut Arc<LoadedApp>| Arc::as_ptr(app) == previous_version.as_ptr();
        let Some(app) = apps.iter_mut().find(is_previous) else {
            // The app has a new configuration, with which the current task retries.
            self.refresh_queue.add_request(name);
            return;
        };
        *app = refreshed;
        self.publish_restricted(apps, &target).await;
    }

    /// Publishes `apps` without the access that `target` revokes. The caller must hold the lock of
    /// `target_config`, whose value is `target`.
    async fn publish_restricted(
        &self,
        mut apps: Vec<Arc<LoadedApp>>,
        target: &Option<Arc<TargetConfig>>,
    ) {
        if let Some(target) = target.clone()
            && !apps.iter().all(|app| target.allows_app(app))
        {
            let loader = self.loader.clone();
            apps = run_on_blocking_pool(move || target.restrict_apps(&loader, apps)).await;
        }
        self.publish_snapshot(apps).await;
    }

    /// Replaces the snapshot with one of `apps`, unless those are already the served apps. The
    /// caller must hold the lock of `target_config`.
    async fn publish_snapshot(&self, apps: Vec<Arc<LoadedApp>>) {
        let previous = self.current_snapshot();
        let mut new_apps = apps.clone();
        if let Some(previous) = &previous {
            new_apps.retain(|app| !previous.contains_version(app));
            if new_apps.is_empty() && previous.apps().len() == apps.len() {
                return;
            }
        }
        for app in &new_apps {
            app.log_load(apps.len());
        }

        // The app that caused the change pays for it. Of several, the largest causes most work.
        let mut billed_app = new_apps.into_iter().max_by_key(|app| app.manifest_bytes());
        if self.is_starting() {
            billed_app = None;
        }
        let build = move || CatalogSnapshot::new(apps, previous.as_deref());
        let snapshot = run_and_bill(billed_app.clone(), build).await;

        // The snapshot is stored here and not on the blocking thread, which would outlive the lock
        // if this future were dropped.
        let replaced = self.snapshot.swap(Some(Arc::new(snapshot)));
        self.first_load_latch.cancel();
        self.broadcast_event(CatalogEvent::SnapshotReplaced);
        if let Some(replaced) = replaced {
            // Freeing a large manifest takes milliseconds.
            run_and_bill(billed_app, move || drop(replaced)).await;
        }
    }

    /// Returns whether the operator's own apps are loading for the first time.
    fn is_starting(&self) -> bool {
        self.tenant().is_default_tenant() && !self.is_loaded()
    }
}

impl Drop for Catalog {
    fn drop(&mut self) {
        // Ends the refresh tasks that are waiting for the first load.
        self.first_load_latch.cancel();
    }
}

/// Runs `work` on the blocking pool, and bills its CPU time to `billed_app`, if there is one.
async fn run_and_bill<T: Send + 'static>(
    billed_app: Option<Arc<LoadedApp>>,
    work: impl FnOnce() -> T + Send + 'static,
) -> T {
    run_on_blocking_pool(move || match billed_app {
        Some(app) => app.bill_cpu_time(work),
        None => work(),
    })
    .await
}

/// Applies each change that a local app reports, and forwards it to `replication_sender`.
///
/// The channel is unbounded, but the sandbox rate-limits each app's events and this loop waits for
/// nothing else. The reference to the catalog is weak because the catalog owns this task.
async fn consume_app_events(
    catalog: Weak<Catalog>,
    mut event_receiver: mpsc::UnboundedReceiver<AppEvent>,
    replication_sender: Option<mpsc::UnboundedSender<TenantAppEvent>>,
) {
    while let Some(AppEvent { app, change }) = event_receiver.recv().await {
        let Some(catalog) = catalog.upgrade() else {
            return;
        };
        if let Some(replication_sender) = &replication_sender {
            // Sending fails only if replication has stopped.
            let _ = replication_sender.send(TenantAppEvent {
                tenant: catalog.tenant().clone(),
                app: app.clone(),
                change: change.clone(),
            });
        }
        catalog.apply_app_change(&app, change);
    }
}

/// Refreshes the manifest of `app` until it has no pending request. This keeps the catalog alive
/// only during a refresh, and not while it waits for the first load.
async fn process_refresh_requests(
    catalog: Weak<Catalog>,
    first_load_latch: CancellationToken,
    app: AppName,
) {
    first_load_latch.cancelled().await;
    while let Some(catalog) = catalog.upgrade()
        && catalog.refresh_queue.take_request(&app)
    {
        catalog.refresh_manifest(&app).await;
    }
}
