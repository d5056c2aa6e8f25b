//! Extracts the parameters in the paths of the admin API.

use axum::extract::{FromRequestParts, RawPathParams};
use http::request::Parts;
use wasmpane_model::AppName;

use crate::admin::error::AdminError;

/// The validated `{app}` parameter.
pub(super) struct AppParam(pub AppName);

impl<S: Send + Sync> FromRequestParts<S> for AppParam {
    type Rejection = AdminError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, AdminError> {
        let params = RawPathParams::from_request_parts(parts, state)
            .await
            .map_err(AdminError::from_invalid_input)?;
        let name = get_path_param(&params, "app").parse();
        name.map(Self).map_err(AdminError::from_invalid_input)
    }
}

/// Returns the percent-decoded parameter `name`, or an empty string if the route has none.
pub(super) fn get_path_param<'a>(params: &'a RawPathParams, name: &str) -> &'a str {
    params
        .iter()
        .find(|(key, _)| *key == name)
        .map_or("", |(_, value)| value)
}
