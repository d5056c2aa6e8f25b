//! A client's responses to an app's input requests.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::crypto::Digest;

/// Validated responses, by the keys that the app chose for its input requests.
pub type BoundResponses = BTreeMap<String, BoundResponse>;

/// A validated response, which applies only to the input request that the client received.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BoundResponse {
    /// The result of [`compute_request_digest`] for that input request.
    pub request_digest: Digest,
    /// The client's result object, as JSON text.
    pub response_json: String,
}

/// Identifies an input request by `request_json`, the text that the app produced for it.
pub fn compute_request_digest(request_json: &str) -> Digest {
    Digest::compute(request_json.trim_ascii())
}
