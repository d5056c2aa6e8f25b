//! The tenants that an operator has added. The default tenant has no record.

use std::sync::Arc;

use anyhow::ensure;
use serde::{Deserialize, Serialize};
use wasmpane_model::{IssuerUrl, TenantId, TenantName, TenantQuotas};

use crate::{
    audit_log::AuditLog,
    changes::TenantChange,
    components::delete_unused_components,
    database::{LazyDatabase, SqlConnection, SqlStatement, WriteTransaction},
    garbage::collect_garbage,
    namespace::delete_tenant_namespaces,
    rejection::StoreRejection,
    timestamp::Timestamp,
};

/// Deletes the rows of the tenant `$1` other than its data. Its usage and audit log remain, because
/// the operator may still need them.
///
/// The tenant's own row is first: once it is locked, no call can create a namespace.
const DELETE_TENANT_STATEMENTS: [&str; 5] = [
    "DELETE FROM tenants WHERE tenant = $1",
    "DELETE FROM api_keys WHERE tenant = $1",
    "DELETE FROM uploads WHERE tenant = $1",
    "DELETE FROM component_uses WHERE tenant = $1",
    "DELETE FROM logs WHERE tenant = $1",
];

/// The operator's settings for one tenant.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TenantRecord {
    /// The tenant's own OAuth issuer, which replaces the server's.
    pub issuer: Option<IssuerUrl>,
    /// The quotas that override the server's defaults.
    pub quotas: TenantQuotas,
}

/// The creation of a tenant. Older audit and usage records under the same name belong to an
/// earlier, removed tenant.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TenantCreation {
    /// The tenant's ID, which is the number of the audit entry that created it.
    pub id: TenantId,
    /// The time of that entry.
    pub time: Timestamp,
}

/// The records of all tenants.
pub struct TenantRepository {
    database: Arc<LazyDatabase>,
    audit_log: AuditLog,
}

impl TenantRepository {
    pub(crate) fn new(database: Arc<LazyDatabase>, audit_log: AuditLog) -> Self {
        Self {
            database,
            audit_log,
        }
    }

    /// Returns the record of the tenant `name`, if it exists.
    pub async fn find_tenant(&self, name: &TenantName) -> anyhow::Result<Option<TenantRecord>> {
        if !self.database.is_created() {
            return Ok(None);
        }
        select_tenant(&mut self.database.acquire_reader().await?, name).await
    }

    /// Returns whether any tenant other than `name` has `issuer` as its own.
    pub async fn is_issuer_shared(
        &self,
        issuer: &IssuerUrl,
        name: &TenantName,
    ) -> anyhow::Result<bool> {
        let json_member = format!(r#""issuer":{}"#, serde_json::to_string(issuer)?);
        // `replace` is a substring test that both databases have, and that has no wildcards.
        let sql = "SELECT 1 FROM tenants
                   WHERE tenant <> $1 AND replace(json, $2, '') <> json LIMIT 1";
        SqlStatement::new(sql)
            .bind_text(name)
            .bind_text(&json_member)
            .has_rows(&mut self.database.acquire_reader().await?)
            .await
    }

    /// Returns the names of all tenants, sorted.
    pub async fn list_names(&self) -> anyhow::Result<Vec<String>> {
        let rows = SqlStatement::new("SELECT tenant FROM tenants")
            .fetch_all(&mut self.database.acquire_reader().await?)
            .await?;
        let mut names: Vec<String> = rows.into_iter().map(|(name,)| name).collect();
        names.sort();
        Ok(names)
    }

    /// Returns the creation of the tenant `name`, if it exists.
    pub async fn find_creation(&self, name: &TenantName) -> anyhow::Result<Option<TenantCreation>> {
        let row = SqlStatement::new("SELECT id, created FROM tenants WHERE tenant = $1")
            .bind_text(name)
            .fetch_optional(&mut self.database.acquire_reader().await?)
            .await?;
        Ok(row.map(|(id, unix_millis)| TenantCreation {
            id: TenantId(id),
            time: Timestamp::from_unix_millis(unix_millis),
        }))
    }

    /// Creates the tenant `name`.
    ///
    /// # Errors
    ///
    /// Fails with [`StoreRejection::Conflict`] if `name` is `default` or exists already.
    pub async fn add_tenant(
        &self,
        name: &TenantName,
        record: &TenantRecord,
        actor: &str,
    ) -> anyhow::Result<()> {
        ensure!(
            !name.is_default_tenant(),
            StoreRejection::Conflict(
                "`default` is the tenant of the apps that the server is started with; choose \
                 another name"
                    .into()
            )
        );
        let json = serde_json::to_string(record)?;
        let action = format!("add tenant {json}");
        let mut transaction = self
            .audit_log
            .begin_transaction(name, actor, &action, TenantChange::Access)
            .await?;
        ensure!(
            select_tenant(&mut transaction, name).await?.is_none(),
            StoreRejection::Conflict(format!(
                "the tenant {name} exists; change it with `wasmpane tenant set`"
            ))
        );
        // A database from before schema version 3 can have data of a removed tenant of this name.
        delete_tenant_namespaces(&mut transaction, name).await?;
        let sql = "INSERT INTO tenants (tenant, json, id, created)
                   SELECT tenant, $2, number, time FROM audit
                   WHERE tenant = $1 ORDER BY number DESC LIMIT 1";
        SqlStatement::new(sql)
            .bind_text(name)
            .bind_text(&json)
            .execute(&mut transaction)
            .await?;
        transaction.commit().await?;
        collect_garbage(&self.database).await;
        Ok(())
    }

    /// Replaces the record of the tenant `name`.
    ///
    /// # Errors
    ///
    /// Fails with [`StoreRejection::NotFound`] if the tenant does not exist.
    pub async fn update_tenant(
        &self,
        name: &TenantName,
        record: &TenantRecord,
        actor: &str,
    ) -> anyhow::Result<()> {
        let json = serde_json::to_string(record)?;
        let action = format!("set tenant {json}");
        let mut transaction = self
            .audit_log
            .begin_transaction(name, actor, &action, TenantChange::Access)
            .await?;
        ensure_tenant_exists(&mut transaction, name).await?;
        SqlStatement::new("UPDATE tenants SET json = $2 WHERE tenant = $1")
            .bind_text(name)
            .bind_text(&json)
            .execute(&mut transaction)
            .await?;
        transaction.commit().await
    }

    /// Deletes the tenant `name` with its keys, deployments, logs and data.
    ///
    /// # Errors
    ///
    /// Fails with [`StoreRejection::NotFound`] if the tenant does not exist.
    pub async fn remove_tenant(&self, name: &TenantName, actor: &str) -> anyhow::Result<()> {
        let mut transaction = self
            .audit_log
            .begin_transaction(name, actor, "remove tenant", TenantChange::Access)
            .await?;
        ensure_tenant_exists(&mut transaction, name).await?;
        delete_tenant_rows(&mut transaction, name).await?;
        transaction.commit().await?;
        collect_garbage(&self.database).await;
        Ok(())
    }
}

/// Fails with [`StoreRejection::NotFound`] if the tenant `name` has no record.
pub(crate) async fn ensure_tenant_exists(
    transaction: &mut WriteTransaction,
    name: &TenantName,
) -> anyhow::Result<()> {
    ensure!(
        select_tenant(transaction, name).await?.is_some(),
        StoreRejection::NotFound(format!(
            "there is no tenant {name}; add it with `wasmpane tenant add {name}`"
        ))
    );
    Ok(())
}

async fn select_tenant(
    connection: &mut impl SqlConnection,
    name: &TenantName,
) -> anyhow::Result<Option<TenantRecord>> {
    let mut records = SqlStatement::new("SELECT json FROM tenants WHERE tenant = $1")
        .bind_text(name)
        .fetch_json(connection)
        .await?;
    Ok(records.pop())
}

async fn delete_tenant_rows(
    transaction: &mut WriteTransaction,
    name: &TenantName,
) -> anyhow::Result<()> {
    for sql in DELETE_TENANT_STATEMENTS {
        SqlStatement::new(sql)
            .bind_text(name)
            .execute(transaction)
            .await?;
    }
    delete_tenant_namespaces(transaction, name).await?;
    delete_unused_components(transaction).await
}
