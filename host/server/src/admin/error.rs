//! The error response of the admin API.

use std::fmt::Display;

use axum::{
    Json,
    response::{IntoResponse, Response},
};
use http::StatusCode;
use serde_json::json;
use wasmpane_store::StoreRejection;

pub(super) type AdminResult<T> = Result<T, AdminError>;

/// A status, and a message that is shown to the tenant.
pub(super) struct AdminError {
    status: StatusCode,
    message: String,
}

impl AdminError {
    /// Replaces control characters, because `wasmpane deploy` prints `message` on a terminal.
    pub fn new(status: StatusCode, message: impl Display) -> Self {
        let is_unprintable = |character: char| character.is_control() && character != '\n';
        Self {
            status,
            message: format!("{message:#}").replace(is_unprintable, " "),
        }
    }

    /// A 400 response.
    pub fn from_invalid_input(message: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }
}

impl From<StoreRejection> for AdminError {
    fn from(rejection: StoreRejection) -> Self {
        let status = match rejection {
            StoreRejection::NotFound(_) => StatusCode::NOT_FOUND,
            StoreRejection::Conflict(_) => StatusCode::CONFLICT,
            StoreRejection::OverQuota(_) => StatusCode::FORBIDDEN,
        };
        Self::new(status, rejection)
    }
}

impl From<anyhow::Error> for AdminError {
    /// Converts an error of the store. Unless it is a [`StoreRejection`], its cause may name the
    /// host's files and addresses, and is only logged.
    fn from(error: anyhow::Error) -> Self {
        match error.downcast::<StoreRejection>() {
            Ok(rejection) => rejection.into(),
            Err(error) => {
                tracing::error!("an operation of the admin API failed: {error:#}");
                Self::new(
                    StatusCode::SERVICE_UNAVAILABLE,
                    "the database is unavailable; try again",
                )
            }
        }
    }
}

impl IntoResponse for AdminError {
    fn into_response(self) -> Response {
        (
            self.status,
            Json(json!({"error": {"message": self.message}})),
        )
            .into_response()
    }
}
