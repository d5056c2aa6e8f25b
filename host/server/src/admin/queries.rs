//! The read-only handlers.

use axum::{
    Extension, Json,
    extract::{Query, rejection::QueryRejection},
};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{
    admin::{
        context::AdminContext,
        error::{AdminError, AdminResult},
        path_params::AppParam,
    },
    tenancy::save_usage,
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct UsageQuery {
    /// A prefix of a date, such as `2027-01`. The empty default selects all days.
    #[serde(default)]
    period: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct AuditQuery {
    /// Selects the entries with a lower number.
    before: Option<i64>,
}

pub(super) async fn list_apps(
    Extension(admin): Extension<AdminContext>,
) -> AdminResult<Json<Value>> {
    let deployments = admin
        .store()
        .deployments()
        .list_deployments(admin.tenant.name())
        .await?;
    let apps: Vec<_> = deployments
        .iter()
        .map(|deployment| admin.describe_deployment(deployment))
        .collect();
    Ok(Json(json!({"apps": apps})))
}

pub(super) async fn show_app(
    Extension(admin): Extension<AdminContext>,
    AppParam(app): AppParam,
) -> AdminResult<Json<Value>> {
    let deployment = admin.require_deployment(&app).await?;
    Ok(Json(admin.describe_deployment(&deployment)))
}

pub(super) async fn read_logs(
    Extension(admin): Extension<AdminContext>,
    AppParam(app): AppParam,
) -> AdminResult<Json<Value>> {
    let store = admin.store();
    let tenant = admin.tenant.name();
    admin.require_deployment(&app).await?;
    // Include the lines that this replica has only buffered so far.
    admin
        .services
        .app_logs
        .save_app_lines(store, tenant, &app)
        .await?;
    let lines = store.app_logs().list_lines(tenant, &app).await?;
    Ok(Json(json!({"logs": lines})))
}

pub(super) async fn read_usage(
    Extension(admin): Extension<AdminContext>,
    query: Result<Query<UsageQuery>, QueryRejection>,
) -> AdminResult<Json<Value>> {
    let Query(UsageQuery { period }) = query.map_err(AdminError::from_invalid_input)?;
    if !period
        .bytes()
        .all(|byte| byte.is_ascii_digit() || byte == b'-')
    {
        return Err(AdminError::from_invalid_input(
            "write `period` as a year, month or day, like 2027-01",
        ));
    }
    let store = admin.store();
    let tenant = admin.tenant.name();
    // Include the usage that this replica has only metered so far.
    save_usage(store, std::slice::from_ref(&admin.tenant)).await?;

    let mut bytes_by_app = Map::new();
    for size in store.app_data().list_sizes(tenant).await? {
        bytes_by_app.insert(size.app.name.to_string(), size.size_bytes.into());
    }
    // Older records belong to a removed tenant that had the same name.
    let first_day = admin.tenant_creation.time.format_date();
    let mut records = store.usage().list_usage(Some(tenant), &period).await?;
    records.retain(|record| record.day >= first_day);
    Ok(Json(
        json!({"usage": records, "stored": bytes_by_app, "quotas": admin.quotas}),
    ))
}

pub(super) async fn read_audit(
    Extension(admin): Extension<AdminContext>,
    query: Result<Query<AuditQuery>, QueryRejection>,
) -> AdminResult<Json<Value>> {
    let Query(AuditQuery { before }) = query.map_err(AdminError::from_invalid_input)?;
    let store = admin.store();
    let tenant = admin.tenant.name();
    // Older entries belong to a removed tenant that had the same name.
    let first_number = admin.tenant_creation.id.0;
    let mut entries = store.audit_log().list_entries(tenant, before).await?;
    entries.retain(|entry| entry.number >= first_number);
    Ok(Json(json!({"audit": entries})))
}
