//! Validates a client's response against the input request that it received.

use std::collections::BTreeMap;

use anyhow::{bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use wasmpane_model::input::{BoundResponse, BoundResponses};
use wasmpane_model::json::JsonObject;
use wasmpane_model::{Digest, ToolSchema};

/// Bounds the time and memory that the validation of one form takes.
const MAX_FORM_CONTENT_BYTES: usize = 256 << 10;

/// Input requests that have no response yet, by the keys that the guest chose.
pub(super) type PendingRequests = BTreeMap<String, PendingRequest>;

/// What the host keeps of an input request until its response arrives.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct PendingRequest {
    pub request_digest: Digest,
    pub response_kind: ResponseKind,
}

/// The form that a valid response has.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum ResponseKind {
    /// An `action`, and if that is `accept`, `content` that matches this schema.
    Form { schema_json: String },
    /// An `action` only.
    Url,
    /// Any object: the result of sampling, or a list of roots.
    Object,
}

/// Binds each valid one of `responses` to its request in `pending`. The others are dropped, so the
/// guest requests them again. Validating a form can take seconds, so run this on a blocking thread.
pub(super) fn bind_responses(
    pending: PendingRequests,
    mut responses: JsonObject,
) -> BoundResponses {
    let mut bound_responses = BoundResponses::new();
    for (key, request) in pending {
        let Some(Value::Object(response)) = responses.swap_remove(&key) else {
            continue;
        };
        match validate_response(&request.response_kind, response) {
            Ok(response) => {
                let bound = BoundResponse {
                    request_digest: request.request_digest,
                    response_json: Value::Object(response).to_string(),
                };
                bound_responses.insert(key, bound);
            }
            Err(error) => tracing::debug!(
                target: "wasmpane::mcp",
                "ignoring an invalid response to an input request: {error:#}"
            ),
        }
    }
    bound_responses
}

/// Returns `response` as the guest receives it, which has `content` only if that was validated.
fn validate_response(kind: &ResponseKind, mut response: JsonObject) -> anyhow::Result<JsonObject> {
    if matches!(kind, ResponseKind::Object) {
        return Ok(response);
    }
    let is_accepted = match response.get("action").and_then(Value::as_str) {
        Some("accept") => true,
        Some("decline" | "cancel") => false,
        _ => bail!("`action` must be \"accept\", \"decline\" or \"cancel\""),
    };
    let content = response.shift_remove("content");
    if is_accepted && let ResponseKind::Form { schema_json } = kind {
        let content = match content {
            None | Some(Value::Null) => json!({}),
            Some(content) => content,
        };
        validate_form_content(schema_json, &content)?;
        response.insert("content".into(), content);
    }
    Ok(response)
}

fn validate_form_content(schema_json: &str, content: &Value) -> anyhow::Result<()> {
    ensure!(content.is_object(), "`content` must be an object");
    let content_json = content.to_string();
    ensure!(
        content_json.len() <= MAX_FORM_CONTENT_BYTES,
        "`content` is over {MAX_FORM_CONTENT_BYTES} bytes"
    );
    let schema = parse_form_schema(schema_json)?;
    if let Err(mismatch) = schema.validate_json(&content_json) {
        bail!("`content` does not match `requestedSchema`: {mismatch}");
    }
    Ok(())
}

/// Parses a `requestedSchema`, within the same limits as a tool's schema.
pub(super) fn parse_form_schema(schema_json: &str) -> anyhow::Result<ToolSchema> {
    ToolSchema::new(&ToolSchema::parse_normalized(schema_json)?)
}
