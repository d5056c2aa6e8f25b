//! Keeps an operation that outlives its tenant from changing a new tenant of the same name.

use wasmpane_model::{TenantId, TenantName};

use crate::{
    database::{SqlStatement, WriteTransaction},
    rejection::StoreRejection,
};

/// Returns whether the tenant `name` exists and has `id`. If so, it cannot be removed until
/// `transaction` ends. The default tenant always exists.
pub(crate) async fn try_lock_tenant(
    transaction: &mut WriteTransaction,
    name: &TenantName,
    id: TenantId,
) -> anyhow::Result<bool> {
    if name.is_default_tenant() {
        return Ok(true);
    }
    // The no-op update takes the row lock.
    let row_count = SqlStatement::new("UPDATE tenants SET id = id WHERE tenant = $1 AND id = $2")
        .bind_text(name)
        .bind_integer(id.0)
        .execute(transaction)
        .await?;
    Ok(row_count > 0)
}

/// Like [`try_lock_tenant`], but fails with [`StoreRejection::NotFound`].
pub(crate) async fn lock_tenant(
    transaction: &mut WriteTransaction,
    name: &TenantName,
    id: TenantId,
) -> anyhow::Result<()> {
    if try_lock_tenant(transaction, name, id).await? {
        return Ok(());
    }
    Err(build_removal_rejection(name).into())
}

pub(crate) fn build_removal_rejection(name: &TenantName) -> StoreRejection {
    StoreRejection::NotFound(format!("the tenant {name} was removed"))
}
