//! The parameters that a legacy client's `initialize` request fixes for its session.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use wasmpane_model::json::{self, JsonObject};

use crate::version::ProtocolVersion;

/// The capabilities are encrypted into the session ID, which is sent as a header.
const MAX_CAPABILITIES_BYTES: usize = 2048;

/// The result of a handshake. Its serialized form is part of the session ID.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct NegotiatedParams {
    #[serde(rename = "revision")]
    pub version: ProtocolVersion,
    /// The client's capabilities, as a JSON object.
    pub capabilities: Arc<str>,
}

impl NegotiatedParams {
    /// If `capabilities_json` exceeds [`MAX_CAPABILITIES_BYTES`], discards its largest members.
    pub(crate) fn new(version: ProtocolVersion, capabilities_json: &str) -> Self {
        let declared =
            json::parse_object("capabilities", Some(capabilities_json)).unwrap_or_default();
        let mut members: Vec<_> = declared.into_iter().collect();
        members.sort_by_cached_key(|(key, value)| estimate_member_bytes(key, value));

        let mut retained = JsonObject::new();
        let mut total_bytes = 0;
        for (key, value) in members {
            total_bytes += estimate_member_bytes(&key, &value);
            if total_bytes > MAX_CAPABILITIES_BYTES {
                break;
            }
            retained.insert(key, value);
        }
        Self {
            version,
            capabilities: Value::Object(retained).to_string().into(),
        }
    }
}

fn estimate_member_bytes(key: &str, value: &Value) -> usize {
    key.len() + value.to_string().len() + r#""":,"#.len()
}
