//! The error of an outbound HTTP request.

/// The reason why a request got no response. The guest may see the message.
#[derive(Debug, PartialEq)]
pub(crate) enum OutboundError {
    /// The app's policy does not allow the request.
    Denied(String),
    /// The request was allowed, and failed.
    Failed(String),
}

impl From<reqwest::Error> for OutboundError {
    /// Omits the URL, which often contains an API key.
    fn from(error: reqwest::Error) -> Self {
        Self::Failed(format!("{:#}", anyhow::Error::new(error.without_url())))
    }
}
