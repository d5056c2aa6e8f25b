//! The context of an authorized admin request, and the operations that its handlers share.

use std::sync::Arc;

use axum::Json;
use http::StatusCode;
use serde_json::{Value, json};
use wasmpane_model::{AppId, AppName, TenantQuotas};
use wasmpane_store::{
    Deployment, DeploymentUpdate, StagedComponent, Store, StoreRejection, TenantCreation,
};

use crate::{
    admin::{
        body::AdminBodyReader,
        error::{AdminError, AdminResult},
    },
    tenancy::{ActiveTenant, DeploymentLoader, TenantServices},
};

/// One administrator's access to one tenant.
#[derive(Clone)]
pub(super) struct AdminContext {
    pub services: Arc<TenantServices>,
    pub tenant: Arc<ActiveTenant>,
    pub tenant_creation: TenantCreation,
    pub loader: Arc<DeploymentLoader>,
    pub quotas: TenantQuotas,
    /// The administrator's identity in the audit log.
    pub actor: String,
    pub body_reader: Arc<AdminBodyReader>,
}

/// The component of a version that a change adds.
#[derive(Clone, Copy)]
pub(super) struct UploadedVersion<'a> {
    pub component: &'a StagedComponent,
    pub may_adopt_data: bool,
}

impl AdminContext {
    pub fn store(&self) -> &Store {
        &self.services.store
    }

    pub fn build_app_id(&self, app: &AppName) -> AppId {
        Deployment::build_app_id(self.tenant.name(), self.tenant_creation.id, app)
    }

    async fn find_deployment(&self, app: &AppName) -> AdminResult<Option<Deployment>> {
        let deployments = self
            .store()
            .deployments()
            .list_deployments(self.tenant.name())
            .await?;
        Ok(deployments
            .into_iter()
            .find(|deployment| deployment.name == *app))
    }

    /// Returns the stored deployment of `app`, or fails with 404.
    pub async fn require_deployment(&self, app: &AppName) -> AdminResult<Deployment> {
        self.find_deployment(app).await?.ok_or_else(|| {
            StoreRejection::NotFound(format!("{} has no app {app}", self.tenant.name())).into()
        })
    }

    /// Returns the stored deployment of `app`, or an empty one that is not stored yet.
    pub async fn find_or_create_deployment(&self, app: &AppName) -> AdminResult<Deployment> {
        let deployment = self.find_deployment(app).await?;
        Ok(deployment.unwrap_or_else(|| Deployment::new(app.clone())))
    }

    /// Validates `deployment` by loading it, then saves it with the component of `upload`, if any.
    ///
    /// On success the change is stored, recorded in the audit log as `action`, and served by this
    /// replica. Returns the app's description.
    pub async fn save_deployment(
        &self,
        deployment: &Deployment,
        upload: Option<UploadedVersion<'_>>,
        action: &str,
    ) -> AdminResult<Json<Value>> {
        let update = DeploymentUpdate {
            tenant: self.tenant.name(),
            tenant_id: self.tenant_creation.id,
            deployment,
            component: upload.map(|upload| upload.component),
            may_adopt_data: upload.is_some_and(|upload| upload.may_adopt_data),
            quotas: &self.quotas,
            actor: &self.actor,
            action,
        };
        self.store()
            .deployments()
            .validate_deployment(update)
            .await?;
        let result = self.load_and_save(update).await;
        self.loader.remove_unused_code().await;
        Ok(Json(self.describe_deployment(&result?)))
    }

    async fn load_and_save(&self, update: DeploymentUpdate<'_>) -> AdminResult<Deployment> {
        // Holding the result keeps its compiled code in memory for the reload below.
        let _description = self
            .loader
            .load_dry_run(update.tenant_id, update.deployment)
            .await
            .map_err(|error| convert_load_error(&update.deployment.name, &error))?;
        let result = self.store().deployments().save_deployment(update).await;
        // Reload even after an error: the commit may have succeeded, and a process does not
        // receive its own changes from the feed.
        self.loader.reload_now().await;
        Ok(result?)
    }

    /// Builds the `App` object of `openapi.json`. It has only the names of the secrets.
    pub fn describe_deployment(&self, deployment: &Deployment) -> Value {
        json!({
            "name": deployment.name,
            "version": deployment.serving_version,
            "versions": deployment.versions,
            "config": deployment.config,
            "secrets": deployment.secrets.keys().collect::<Vec<_>>(),
            "warnings": self.loader.list_warnings(&deployment.name),
        })
    }
}

/// A load error may suggest editing the configuration file, which a tenant cannot do, so this adds
/// the equivalent commands.
fn convert_load_error(app: &AppName, error: &anyhow::Error) -> AdminError {
    let mut message = format!("{error:#}");
    let table = format!("[apps.{app}]");
    if message.contains(&table) {
        message += &format!(
            "\nFor an upload, `wasmpane deploy config` sets {table} and `wasmpane deploy secret` \
             a secret."
        );
    }
    AdminError::new(StatusCode::UNPROCESSABLE_ENTITY, message)
}
