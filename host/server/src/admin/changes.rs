//! The handlers that change an app.
//!
//! A changed deployment is loaded before it is saved, so a rejected request changes nothing.

use axum::{
    Extension, Json,
    body::Body,
    extract::{Query, RawPathParams, rejection::QueryRejection},
};
use http::StatusCode;
use serde::Deserialize;
use serde_json::Value;
use wasmpane_model::{AppName, sanitize_text, validate_app_scope};
use wasmpane_runtime::AppChange;
use wasmpane_store::{DeploymentConfig, StoreRejection};

use crate::admin::{
    body::ReceivedComponent,
    context::{AdminContext, UploadedVersion},
    error::{AdminError, AdminResult},
    path_params::{AppParam, get_path_param},
};

const MAX_SECRETS_PER_APP: usize = 64;
const MAX_SECRET_NAME_BYTES: usize = 128;
const BYTE_ORDER_MARK: char = '\u{feff}';

#[derive(Deserialize)]
pub(super) struct DeployQuery {
    /// Whether a new app may take over the data that exists under its name.
    #[serde(default)]
    adopt_data: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RollbackQuery {
    /// A version number. The default is the version before the current one.
    to: Option<u32>,
}

pub(super) async fn deploy_app(
    Extension(admin): Extension<AdminContext>,
    AppParam(app): AppParam,
    query: Result<Query<DeployQuery>, QueryRejection>,
    body: Body,
) -> AdminResult<(StatusCode, Json<Value>)> {
    let Query(query) = query.map_err(AdminError::from_invalid_input)?;
    let ReceivedComponent {
        wasm,
        budget_permit: _budget_permit,
    } = admin.body_reader.read_component(body).await?;
    // Staging hashes the component, which would block a worker thread for too long.
    let store = admin.store().clone();
    let component = tokio::task::spawn_blocking(move || store.components().stage_component(wasm))
        .await
        .map_err(anyhow::Error::from)?;

    let mut deployment = admin.find_or_create_deployment(&app).await?;
    let status = match deployment.serving_version {
        Some(_) => StatusCode::OK,
        None => StatusCode::CREATED,
    };
    let version = deployment.add_version(&component);
    let mut action = format!(
        "deploy {app} version {version} with digest {}",
        component.digest
    );
    if query.adopt_data {
        action.push_str(", adopting any existing data");
    }
    let upload = UploadedVersion {
        component: &component,
        may_adopt_data: query.adopt_data,
    };
    let description = admin
        .save_deployment(&deployment, Some(upload), &action)
        .await?;
    Ok((status, description))
}

pub(super) async fn roll_back_app(
    Extension(admin): Extension<AdminContext>,
    AppParam(app): AppParam,
    query: Result<Query<RollbackQuery>, QueryRejection>,
) -> AdminResult<Json<Value>> {
    let Query(query) = query.map_err(AdminError::from_invalid_input)?;
    let mut deployment = admin.require_deployment(&app).await?;
    let version = deployment.roll_back(query.to)?;
    let action = format!("roll back {app} to version {version}");
    admin.save_deployment(&deployment, None, &action).await
}

pub(super) async fn configure_app(
    Extension(admin): Extension<AdminContext>,
    AppParam(app): AppParam,
    body: Body,
) -> AdminResult<Json<Value>> {
    let config = parse_deployment_config(&admin.body_reader.read_text(body).await?)?;
    if let Err(error) = admin.services.settings.validate_grants(&config.allow) {
        return Err(AdminError::new(StatusCode::FORBIDDEN, error));
    }
    let action = format_configure_action(&app, &config);
    let mut deployment = admin.find_or_create_deployment(&app).await?;
    deployment.config = config;
    admin.save_deployment(&deployment, None, &action).await
}

fn parse_deployment_config(text: &str) -> AdminResult<DeploymentConfig> {
    let json = text.trim_start_matches(BYTE_ORDER_MARK);
    let config: DeploymentConfig = serde_json::from_str(json).map_err(|error| {
        let cause = sanitize_text(error);
        AdminError::from_invalid_input(format!("this is not an app's configuration: {cause}"))
    })?;
    for scope in &config.scopes {
        validate_app_scope(scope).map_err(AdminError::from_invalid_input)?;
    }
    Ok(config)
}

/// Omits the values of the settings, because an app may declare a plain setting to be secret.
fn format_configure_action(app: &AppName, config: &DeploymentConfig) -> String {
    let origins = config.allow.http.iter().chain(&config.allow.view);
    let origins: Vec<_> = origins.map(ToString::to_string).collect();
    sanitize_text(format_args!(
        "configure {app} with origins {origins:?}, scopes {:?}, settings {:?}",
        config.scopes,
        config.settings.keys()
    ))
}

pub(super) async fn set_secret(
    Extension(admin): Extension<AdminContext>,
    AppParam(app): AppParam,
    params: RawPathParams,
    body: Body,
) -> AdminResult<Json<Value>> {
    let name = get_path_param(&params, "name");
    let value = admin.body_reader.read_text(body).await?;
    if name.len() > MAX_SECRET_NAME_BYTES || name.contains(char::is_control) || value.is_empty() {
        return Err(AdminError::from_invalid_input(format!(
            "a secret needs a value, and a printable name of at most {MAX_SECRET_NAME_BYTES} bytes"
        )));
    }

    let mut deployment = admin.find_or_create_deployment(&app).await?;
    let cipher = admin.store().secret_keys().load_cipher()?;
    let encrypted = cipher.encrypt_secret(&admin.build_app_id(&app), name, &value)?;
    deployment.secrets.insert(name.into(), encrypted);
    if deployment.secrets.len() > MAX_SECRETS_PER_APP {
        let message = format!("an app has at most {MAX_SECRETS_PER_APP} secrets; remove one first");
        return Err(StoreRejection::OverQuota(message).into());
    }
    let action = format!("set secret {name:?} of {app}");
    admin.save_deployment(&deployment, None, &action).await
}

pub(super) async fn unset_secret(
    Extension(admin): Extension<AdminContext>,
    AppParam(app): AppParam,
    params: RawPathParams,
) -> AdminResult<Json<Value>> {
    let name = get_path_param(&params, "name");
    let mut deployment = admin.require_deployment(&app).await?;
    if deployment.secrets.remove(name).is_none() {
        return Err(StoreRejection::NotFound(format!("{app} has no secret {name:?}")).into());
    }
    let action = format!("remove secret {name:?} of {app}");
    admin.save_deployment(&deployment, None, &action).await
}

pub(super) async fn remove_app(
    Extension(admin): Extension<AdminContext>,
    AppParam(app): AppParam,
) -> AdminResult<StatusCode> {
    let deployments = admin.store().deployments();
    deployments
        .remove_deployment(
            admin.tenant.name(),
            admin.tenant_creation.id,
            &app,
            &admin.actor,
        )
        .await?;
    admin.loader.reload_now().await;
    Ok(StatusCode::NO_CONTENT)
}

pub(super) async fn delete_data(
    Extension(admin): Extension<AdminContext>,
    AppParam(app): AppParam,
) -> AdminResult<StatusCode> {
    let app_id = admin.build_app_id(&app);
    admin
        .store()
        .app_data()
        .delete_data(&app_id, &admin.actor)
        .await?;
    // The app may have computed its manifest from that data.
    admin
        .tenant
        .catalog
        .apply_app_change(&app, AppChange::Manifest);
    Ok(StatusCode::NO_CONTENT)
}
