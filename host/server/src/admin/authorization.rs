//! The middleware that authorizes every admin request, and schedules it within its tenant's limits.

use std::sync::{Arc, Weak};

use axum::{
    extract::{RawPathParams, Request, State},
    middleware::Next,
    response::{IntoResponse, Response},
};
use http::{HeaderMap, StatusCode, header};
use wasmpane_model::{ADMIN_SCOPE, ResourceOwner};
use wasmpane_store::TenantCreation;

use crate::{
    admin::{
        body::AdminBodyReader,
        context::AdminContext,
        error::{AdminError, AdminResult},
        path_params::get_path_param,
    },
    auth::{AuthenticatedRequest, Authenticator},
    endpoint::EndpointPath,
    http::{
        ConnectionHandle,
        rejection::{build_auth_rejection, build_quota_rejection},
    },
    tenancy::{ActiveTenant, TenantServices},
};

/// What all admin requests share.
#[derive(Clone)]
pub(super) struct AdminState {
    pub authenticator: Arc<Authenticator>,
    pub body_reader: Arc<AdminBodyReader>,
}

/// Runs `next` if the request is from an administrator of the tenant in its path.
///
/// Only this function provides the [`AdminContext`], so no handler can run without authorization.
pub(super) async fn authorize_request(
    State(state): State<AdminState>,
    params: RawPathParams,
    mut request: Request,
    next: Next,
) -> Response {
    let authenticator = &state.authenticator;
    let headers = request.headers();
    let path = match get_path_param(&params, "tenant").parse() {
        Ok(tenant) => EndpointPath {
            tenant: Some(tenant),
            app: None,
        },
        Err(error) => return AdminError::from_invalid_input(error).into_response(),
    };
    let AuthenticatedRequest {
        tenant,
        policy,
        credential,
    } = match authenticator.authenticate_request(&path, headers).await {
        Ok(authenticated) => authenticated,
        Err(error) => return build_auth_rejection(authenticator, &path, headers, error).await,
    };
    if !credential.caller.has_scopes(&[ADMIN_SCOPE.into()]) {
        return build_scope_rejection(authenticator, &path, headers).await;
    }
    let Some(loader) = tenant.loader.clone() else {
        let message = "the default tenant's apps are files of the server; add another with \
                       `wasmpane tenant add`";
        return AdminError::new(StatusCode::NOT_FOUND, message).into_response();
    };

    let tenant_creation = match read_tenant_creation(&authenticator.tenants.services, &tenant).await
    {
        Ok(creation) => creation,
        Err(error) => return error.into_response(),
    };
    // If the tenant was replaced during that read, the credential is not one of the new tenant.
    if let Err(error) = authenticator.authenticate_request(&path, headers).await {
        return build_auth_rejection(authenticator, &path, headers, error).await;
    }

    let connection = request.extensions().get::<Weak<ConnectionHandle>>();
    if let Some(connection) = connection.and_then(Weak::upgrade) {
        let owner = ResourceOwner::for_tenant(tenant.name()).with_caller(&credential.caller);
        connection.set_owner(owner);
    }

    let context = AdminContext {
        services: authenticator.tenants.services.clone(),
        tenant,
        tenant_creation,
        loader,
        quotas: policy.quotas,
        actor: credential.caller.storage_id().unwrap_or_default(),
        body_reader: state.body_reader,
    };
    request.extensions_mut().insert(context.clone());
    // The quotas on MCP requests do not apply: an administrator must be able to remove the app that
    // exhausts them.
    if request.method().is_safe() {
        run_query(context, request, next).await
    } else {
        run_change(context, request, next).await
    }
}

/// Identifies the tenant, so that a slow request cannot change a later tenant of the same name.
async fn read_tenant_creation(
    services: &TenantServices,
    tenant: &ActiveTenant,
) -> AdminResult<TenantCreation> {
    let _read_guard = tenant.store_read_lock.lock().await;
    let name = tenant.name();
    let creation = services.store.tenants().find_creation(name).await?;
    creation.ok_or_else(|| {
        AdminError::new(
            StatusCode::NOT_FOUND,
            format!("the tenant {name} was removed"),
        )
    })
}

async fn build_scope_rejection(
    authenticator: &Authenticator,
    path: &EndpointPath,
    headers: &HeaderMap,
) -> Response {
    let base_url = authenticator.select_base_url(headers);
    let challenge = authenticator
        .build_scope_challenge(path, base_url, &[ADMIN_SCOPE.into()])
        .await;
    let challenge_header = challenge.map(|challenge| [(header::WWW_AUTHENTICATE, challenge)]);
    let message = format!("this needs a credential with the scope `{ADMIN_SCOPE}`");
    (
        challenge_header,
        AdminError::new(StatusCode::FORBIDDEN, message),
    )
        .into_response()
}

/// Runs a read-only operation. A tenant's queries run one at a time.
async fn run_query(context: AdminContext, request: Request, next: Next) -> Response {
    context.loader.wait_until_loaded().await;
    let _read_guard = context.tenant.store_read_lock.lock().await;
    (
        [(header::CACHE_CONTROL, "no-store")],
        next.run(request).await,
    )
        .into_response()
}

/// Runs an operation that changes an app. A tenant's changes run one at a time.
async fn run_change(context: AdminContext, request: Request, next: Next) -> Response {
    let permit = match context.tenant.acquire_admin_permit(&context.quotas) {
        Ok(permit) => permit,
        Err(error) => return build_quota_rejection(error),
    };
    context.loader.wait_until_loaded().await;
    // In a task of its own, the change continues if the client disconnects. It must hold its permit
    // while it compiles, and must be served once it is saved.
    let task = tokio::spawn(async move {
        let _permit = permit;
        let _change_guard = context.tenant.lock_admin_operations().await;
        next.run(request).await
    });
    match task.await {
        Ok(response) => response,
        Err(panic) => AdminError::from(anyhow::Error::from(panic)).into_response(),
    }
}
