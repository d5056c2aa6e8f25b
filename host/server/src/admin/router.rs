//! Maps the paths of the admin API to their handlers.

use std::sync::Arc;

use axum::{
    Router,
    middleware::from_fn_with_state,
    routing::{delete, get, post, put},
};
use http::header;

use crate::{
    admin::{
        authorization::{AdminState, authorize_request},
        body::AdminBodyReader,
        changes, queries,
    },
    auth::Authenticator,
    config::ServerSettings,
};

const OPENAPI_DOCUMENT: &str = include_str!("openapi.json");

/// Builds the routes under `/t/<tenant>`, and the public `/openapi.json`.
pub(crate) fn build_admin_router(
    authenticator: Arc<Authenticator>,
    settings: &ServerSettings,
) -> Router {
    let max_component_bytes = authenticator
        .tenants
        .services
        .shared_config
        .limits
        .component;
    let body_reader = Arc::new(AdminBodyReader::new(
        settings.client_time,
        max_component_bytes,
    ));
    let state = AdminState {
        authenticator,
        body_reader,
    };
    let openapi_response = (
        [(header::CONTENT_TYPE, "application/json")],
        OPENAPI_DOCUMENT,
    );
    Router::new()
        .route("/t/{tenant}/apps", get(queries::list_apps))
        .route(
            "/t/{tenant}/apps/{app}",
            get(queries::show_app)
                .put(changes::deploy_app)
                .delete(changes::remove_app),
        )
        .route(
            "/t/{tenant}/apps/{app}/rollback",
            post(changes::roll_back_app),
        )
        .route("/t/{tenant}/apps/{app}/config", put(changes::configure_app))
        .route(
            "/t/{tenant}/apps/{app}/secrets/{name}",
            put(changes::set_secret).delete(changes::unset_secret),
        )
        .route("/t/{tenant}/apps/{app}/data", delete(changes::delete_data))
        .route("/t/{tenant}/apps/{app}/logs", get(queries::read_logs))
        .route("/t/{tenant}/usage", get(queries::read_usage))
        .route("/t/{tenant}/audit", get(queries::read_audit))
        .route_layer(from_fn_with_state(state, authorize_request))
        .route("/openapi.json", get(openapi_response))
}
