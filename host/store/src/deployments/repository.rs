//! Reads, saves and removes deployments, and enforces the tenant's quotas on them.

use std::sync::Arc;

use anyhow::ensure;
use wasmpane_model::{AppName, TenantId, TenantName, TenantQuotas};

use crate::{
    audit_log::AuditLog,
    changes::TenantChange,
    components::{
        StagedComponent, delete_unused_components, insert_component, write_component_chunks,
    },
    database::{LazyDatabase, SqlConnection, SqlStatement, WriteTransaction},
    deployments::{quota::TenantHoldings, record::Deployment},
    garbage::{StagedRowSet, collect_garbage},
    namespace::{StorageNamespace, sum_tenant_bytes},
    rejection::StoreRejection,
    tenant_identity::lock_tenant,
};

/// The parameters of [`DeploymentRepository::save_deployment`].
#[derive(Clone, Copy)]
pub struct DeploymentUpdate<'a> {
    /// The tenant that owns the deployment.
    pub tenant: &'a TenantName,
    /// The ID that the tenant had when the update was authorized.
    pub tenant_id: TenantId,
    /// The new record: a modified copy of the stored one, or else a [`Deployment::new`].
    pub deployment: &'a Deployment,
    /// The component of the version that the update adds, if it adds one.
    pub component: Option<&'a StagedComponent>,
    /// Whether the app's first version may take over data that exists under the app's name.
    pub may_adopt_data: bool,
    /// The tenant's effective quotas.
    pub quotas: &'a TenantQuotas,
    /// Who makes the update, for the audit log.
    pub actor: &'a str,
    /// A description of the update, for the audit log.
    pub action: &'a str,
}

/// The deployments of all tenants.
pub struct DeploymentRepository {
    database: Arc<LazyDatabase>,
    audit_log: AuditLog,
}

impl DeploymentRepository {
    pub(crate) fn new(database: Arc<LazyDatabase>, audit_log: AuditLog) -> Self {
        Self {
            database,
            audit_log,
        }
    }

    /// Returns the deployments of `tenant`, sorted by name.
    pub async fn list_deployments(&self, tenant: &TenantName) -> anyhow::Result<Vec<Deployment>> {
        select_deployments(&mut self.database.acquire_reader().await?, tenant).await
    }

    /// Runs the conflict and quota checks of [`Self::save_deployment`] without saving, so that a
    /// caller does not compile a component that would be rejected.
    pub async fn validate_deployment(&self, update: DeploymentUpdate<'_>) -> anyhow::Result<()> {
        validate_update(&mut self.database.acquire_reader().await?, update).await?;
        Ok(())
    }

    /// Creates or replaces a deployment, and stores its new component. Returns the saved record,
    /// which lacks the earlier versions that exceeded the tenant's quota.
    ///
    /// # Errors
    ///
    /// - [`StoreRejection::NotFound`] if the tenant was removed.
    /// - [`StoreRejection::Conflict`] if the deployment was saved or removed since it was read, or
    ///   if it would adopt data without `may_adopt_data`.
    /// - [`StoreRejection::OverQuota`] if the tenant would exceed its quota of apps or bytes.
    pub async fn save_deployment(
        &self,
        update: DeploymentUpdate<'_>,
    ) -> anyhow::Result<Deployment> {
        let staged_chunks = match update.component {
            Some(component) => write_component_chunks(&self.database, component).await?,
            None => None,
        };
        let result = self.commit_update(update, staged_chunks.as_ref()).await;
        // Even a successful update does not use its chunks if another one stored them first.
        if let Some(staged) = staged_chunks {
            staged.discard_rows(&self.database).await;
        }
        collect_garbage(&self.database).await;
        result
    }

    async fn commit_update(
        &self,
        update: DeploymentUpdate<'_>,
        staged_chunks: Option<&StagedRowSet>,
    ) -> anyhow::Result<Deployment> {
        let tenant = update.tenant;
        let mut transaction = self
            .audit_log
            .begin_transaction(tenant, update.actor, update.action, TenantChange::Apps)
            .await?;
        lock_tenant(&mut transaction, tenant, update.tenant_id).await?;
        let holdings = validate_update(&mut transaction, update).await?;

        let mut changed_deployments = holdings.apply_update(update.deployment, update.quotas);
        for deployment in &mut changed_deployments {
            deployment.concurrency_token = fastrand::u64(1..);
            delete_deployment(&mut transaction, tenant, &deployment.name).await?;
            insert_deployment(&mut transaction, tenant, deployment).await?;
        }
        if let Some(component) = update.component {
            insert_component(&mut transaction, component, staged_chunks).await?;
        }
        delete_unused_components(&mut transaction).await?;
        transaction.commit().await?;
        Ok(changed_deployments.swap_remove(0))
    }

    /// Deletes the deployment `name` with its versions, settings, secrets and log. The app's data
    /// remains.
    ///
    /// # Errors
    ///
    /// Fails with [`StoreRejection::NotFound`] if `tenant` has no such deployment.
    pub async fn remove_deployment(
        &self,
        tenant: &TenantName,
        tenant_id: TenantId,
        name: &AppName,
        actor: &str,
    ) -> anyhow::Result<()> {
        let action = format!("remove {name}");
        let mut transaction = self
            .audit_log
            .begin_transaction(tenant, actor, &action, TenantChange::Apps)
            .await?;
        lock_tenant(&mut transaction, tenant, tenant_id).await?;
        let was_deleted = delete_deployment(&mut transaction, tenant, name).await?;
        ensure!(
            was_deleted,
            StoreRejection::NotFound(format!("{tenant} has no app {name}"))
        );
        SqlStatement::new("DELETE FROM logs WHERE tenant = $1 AND app = $2")
            .bind_text(tenant)
            .bind_text(name)
            .execute(&mut transaction)
            .await?;
        delete_unused_components(&mut transaction).await?;
        transaction.commit().await?;
        collect_garbage(&self.database).await;
        Ok(())
    }
}

/// Checks that `update` derives from the stored record, adopts data only on request, and keeps its
/// tenant within the quotas. Returns what the tenant has before the update.
async fn validate_update(
    connection: &mut impl SqlConnection,
    update: DeploymentUpdate<'_>,
) -> anyhow::Result<TenantHoldings> {
    let updated = update.deployment;
    let name = &updated.name;
    let holdings = TenantHoldings {
        deployments: select_deployments(connection, update.tenant).await?,
        data_bytes: sum_tenant_bytes(connection, update.tenant).await?,
    };
    let stored = holdings.find_stored(updated);
    ensure!(
        stored.map_or(0, |stored| stored.concurrency_token) == updated.concurrency_token,
        StoreRejection::Conflict(format!(
            "{name} was changed by another request meanwhile; try again"
        ))
    );

    let is_first_version =
        !updated.versions.is_empty() && stored.is_none_or(|stored| stored.versions.is_empty());
    if is_first_version && !update.may_adopt_data {
        let app = Deployment::build_app_id(update.tenant, update.tenant_id, name);
        ensure!(
            !StorageNamespace::from_app(&app)
                .has_data(connection)
                .await?,
            StoreRejection::Conflict(format!(
                "{name} has data from a removed app or an import. To give it to this component, \
                 deploy with --adopt-data (?adopt_data=true); to start without it, first run \
                 `wasmpane deploy delete-data {name} --yes`"
            ))
        );
    }
    holdings.check_quotas(update.tenant, updated, update.quotas)?;
    Ok(holdings)
}

async fn select_deployments(
    connection: &mut impl SqlConnection,
    tenant: &TenantName,
) -> anyhow::Result<Vec<Deployment>> {
    let mut deployments = SqlStatement::new("SELECT json FROM uploads WHERE tenant = $1")
        .bind_text(tenant)
        .fetch_json::<Deployment>(connection)
        .await?;
    deployments.sort_by(|left, right| left.name.cmp(&right.name));
    Ok(deployments)
}

/// Inserts the record of `deployment`, and a reference to the component of each of its versions.
async fn insert_deployment(
    transaction: &mut WriteTransaction,
    tenant: &TenantName,
    deployment: &Deployment,
) -> anyhow::Result<()> {
    SqlStatement::new("INSERT INTO uploads VALUES ($1, $2, $3)")
        .bind_text(tenant)
        .bind_text(&deployment.name)
        .bind_text(&serde_json::to_string(deployment)?)
        .execute(transaction)
        .await?;
    for version in &deployment.versions {
        SqlStatement::new("INSERT INTO component_uses VALUES ($1, $2, $3) ON CONFLICT DO NOTHING")
            .bind_text(tenant)
            .bind_text(&deployment.name)
            .bind_text(&version.digest.to_string())
            .execute(transaction)
            .await?;
    }
    Ok(())
}

/// Deletes a deployment's record and component references. Returns whether the record existed.
async fn delete_deployment(
    transaction: &mut WriteTransaction,
    tenant: &TenantName,
    name: &AppName,
) -> anyhow::Result<bool> {
    SqlStatement::new("DELETE FROM component_uses WHERE tenant = $1 AND app = $2")
        .bind_text(tenant)
        .bind_text(name)
        .execute(transaction)
        .await?;
    let deleted_count = SqlStatement::new("DELETE FROM uploads WHERE tenant = $1 AND app = $2")
        .bind_text(tenant)
        .bind_text(name)
        .execute(transaction)
        .await?;
    Ok(deleted_count > 0)
}
