//! The reasons for which a request is not authenticated or not admitted.

use crate::{oauth::TokenError, tenancy::QuotaExceeded};

/// Why a request was not authenticated. The message is shown to the client.
#[derive(Debug, thiserror::Error)]
pub(crate) enum AuthError {
    #[error("send a valid credential, as `Authorization: Bearer …`")]
    MissingCredential,
    #[error("the credential is invalid: {0}")]
    InvalidCredential(&'static str),
    /// Names the service that is down. The credential may be valid, so the client must keep it.
    #[error("{0} cannot be reached; try again")]
    Unavailable(&'static str),
}

impl AuthError {
    /// Also the error for a tenant that does not exist, so that clients cannot enumerate tenants.
    pub(super) const UNKNOWN_CREDENTIAL: Self =
        Self::InvalidCredential("it is unknown here, or was revoked");

    /// Logs `error` at debug level only: the change follower already warns of an outage, once.
    pub(super) fn from_store_error(error: anyhow::Error) -> Self {
        tracing::debug!("cannot verify a credential: {error:#}");
        Self::Unavailable("the database")
    }
}

impl From<TokenError> for AuthError {
    fn from(error: TokenError) -> Self {
        match error {
            TokenError::Invalid(reason) => Self::InvalidCredential(reason),
            TokenError::IssuerUnavailable => Self::Unavailable("the token's issuer"),
        }
    }
}

/// Why an MCP request was not admitted.
#[derive(Debug, thiserror::Error)]
pub(crate) enum AdmissionError {
    #[error(transparent)]
    Auth(#[from] AuthError),
    #[error(transparent)]
    Quota(#[from] QuotaExceeded),
}
