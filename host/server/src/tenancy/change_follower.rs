//! Applies the changes that other processes write to the store: replicas and operator commands.

use std::{collections::BTreeSet, convert::Infallible, time::Duration};

use tokio::time::sleep;
use wasmpane_model::TenantName;
use wasmpane_runtime::AppChange;
use wasmpane_store::{ChangeRecord, PollResult, TenantChange};

use crate::tenancy::{
    database_timeout::run_with_database_timeout, registry::TenantRegistry, tenant::ActiveTenant,
};

const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// Polls the change feed forever. Logs only the start and the end of a database outage.
pub(super) async fn follow_changes(registry: &TenantRegistry) -> Infallible {
    let mut reader = registry.services.store.changes().create_reader();
    let mut is_database_down = false;
    let mut is_first_result = true;
    loop {
        match run_with_database_timeout(reader.poll_changes()).await {
            Ok(result) => {
                match result {
                    PollResult::Changes(records) => apply_records(registry, records).await,
                    PollResult::Unknown => resynchronize_tenants(registry, is_first_result).await,
                }
                if is_database_down {
                    tracing::info!("the database is available again");
                }
                is_database_down = false;
                is_first_result = false;
            }
            Err(error) => {
                if !is_database_down {
                    tracing::warn!(
                        "no changes are received until the database is available: {error:#}"
                    );
                }
                is_database_down = true;
            }
        }
        sleep(POLL_INTERVAL).await;
    }
}

/// Skips the tenants that are not in memory: they read the store when they are activated.
async fn apply_records(registry: &TenantRegistry, records: Vec<ChangeRecord>) {
    let mut changed_tenants = BTreeSet::new();
    for record in records {
        if record.change == TenantChange::Access {
            changed_tenants.insert(record.tenant.clone());
        }
        if let Some(tenant) = registry.get_active_tenant(&record.tenant) {
            apply_change(&tenant, record.change);
        }
    }
    for name in &changed_tenants {
        invalidate_tenants_with_same_issuer(registry, name).await;
    }
    if changed_tenants.contains(registry.default_tenant.name()) {
        detect_default_key_with_retry(registry).await;
    }
}

/// The tenant `name` may now share its issuer with others, whose cached tokens are then valid only
/// if they have a tenant claim. If the store is unavailable, this assumes that it does.
async fn invalidate_tenants_with_same_issuer(registry: &TenantRegistry, name: &TenantName) {
    let mut other_tenants = registry.list_active_tenants();
    other_tenants.retain(|tenant| tenant.name() != name && tenant.get_last_issuer().is_some());
    if other_tenants.is_empty() {
        return;
    }
    let tenant_records = registry.services.store.tenants();
    if let Ok(record) = run_with_database_timeout(tenant_records.find_tenant(name)).await {
        let issuer = record.and_then(|record| record.issuer);
        other_tenants.retain(|tenant| tenant.get_last_issuer() == issuer);
    }
    for tenant in other_tenants {
        tenant.invalidate_policy();
    }
}

/// Assumes that everything has changed, because the feed cannot say what has: at startup, or after
/// this process has missed records.
async fn resynchronize_tenants(registry: &TenantRegistry, is_startup: bool) {
    let mut tenants = registry.list_active_tenants();
    tenants.push(registry.default_tenant.clone());
    for tenant in tenants {
        apply_change(&tenant, TenantChange::Access);
        // At startup, every manifest has only just been read.
        if !is_startup && let Some(snapshot) = tenant.catalog.current_snapshot() {
            for app in snapshot.apps() {
                apply_change(&tenant, TenantChange::Manifest(app.id.name.clone()));
            }
        }
    }
    detect_default_key_with_retry(registry).await;
}

fn apply_change(tenant: &ActiveTenant, change: TenantChange) {
    match change {
        TenantChange::Access => {
            tenant.invalidate_policy();
            // Its `bytes` quota may have changed, or it may have been removed with its apps.
            request_app_reload(tenant);
        }
        TenantChange::Apps => request_app_reload(tenant),
        TenantChange::Manifest(app) => {
            // Until the loader has started, there is no manifest to refresh and no subscriber.
            if tenant
                .loader
                .as_ref()
                .is_none_or(|loader| loader.is_started())
            {
                tenant.catalog.apply_app_change(&app, AppChange::Manifest);
            }
        }
        TenantChange::Resource(app, uri) => {
            tenant
                .catalog
                .apply_app_change(&app, AppChange::Resource(uri));
        }
    }
}

fn request_app_reload(tenant: &ActiveTenant) {
    if let Some(loader) = &tenant.loader {
        loader.request_reload();
    }
}

/// Retries until the query succeeds, because the feed does not deliver a change twice.
async fn detect_default_key_with_retry(registry: &TenantRegistry) {
    while run_with_database_timeout(registry.detect_default_key())
        .await
        .is_err()
    {
        sleep(POLL_INTERVAL).await;
    }
}
