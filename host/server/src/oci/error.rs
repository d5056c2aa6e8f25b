//! The ways in which a request to a registry fails. They decide whether the cache may answer.

#[derive(Debug, thiserror::Error)]
pub(super) enum RegistryError {
    /// The registry or its token service answered 401 or 403.
    #[error("access is denied; sign in with `docker login {registry}`")]
    AccessDenied { registry: String },
    /// The registry answered 404, with any body.
    #[error("the registry has no such repository, tag or digest")]
    NotFound,
    /// The registry answered with a status that a retry would not change, such as 400 or 406.
    #[error("{0}")]
    Unsupported(String),
    /// There was no answer, or one that reports a temporary failure.
    #[error("{0}")]
    Unavailable(String),
}

impl From<reqwest::Error> for RegistryError {
    /// Omits the URL, because that of a redirect to a blob store contains a credential.
    fn from(error: reqwest::Error) -> Self {
        Self::Unavailable(format!("{:#}", anyhow::Error::new(error.without_url())))
    }
}

/// Returns whether `error` leaves it unknown what the registry holds. A denial or a 404 is not an
/// outage, because an app that was withdrawn must not be served from the cache.
pub(super) fn is_registry_outage(error: &anyhow::Error) -> bool {
    matches!(
        error.downcast_ref(),
        Some(RegistryError::Unavailable(_) | RegistryError::Unsupported(_))
    )
}
