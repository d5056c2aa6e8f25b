//! Serves each endpoint's OAuth protected resource metadata (RFC 9728).

use std::sync::Arc;

use axum::extract::State;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use http::{HeaderMap, StatusCode, Uri};

use super::rejection::{build_rejection, build_unavailable_rejection};
use crate::auth::Authenticator;
use crate::oauth::RESOURCE_METADATA_PATH;

pub(crate) fn build_metadata_router(authenticator: Arc<Authenticator>) -> Router {
    let path_with_endpoint = format!("{RESOURCE_METADATA_PATH}/{{*endpoint}}");
    Router::new()
        .route(RESOURCE_METADATA_PATH, get(get_metadata))
        .route(&path_with_endpoint, get(get_metadata))
        .with_state(authenticator)
}

async fn get_metadata(
    State(authenticator): State<Arc<Authenticator>>,
    uri: Uri,
    headers: HeaderMap,
) -> Response {
    let Some(path) = authenticator.parse_metadata_path(uri.path()) else {
        return build_rejection(StatusCode::NOT_FOUND, "this is no endpoint's path");
    };
    match authenticator.get_resource_metadata(&path, &headers).await {
        Ok(Some(metadata)) => Json(metadata).into_response(),
        Ok(None) => build_rejection(StatusCode::NOT_FOUND, "this endpoint has no OAuth issuer"),
        Err(error) => build_unavailable_rejection(error),
    }
}
