//! Parsing of JSON objects, and typed access to their members.

use anyhow::{Context, bail};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::strict::parse_strict;

/// A parsed JSON object, with its members in insertion order.
pub type JsonObject = serde_json::Map<String, Value>;

/// Parses untrusted `text` as an object. `None` yields an empty object.
///
/// # Errors
///
/// Fails if [`parse_strict`] fails or the value is not an object. The message refers to the input
/// as `description`.
pub fn parse_object(description: &str, text: Option<&str>) -> anyhow::Result<JsonObject> {
    let Some(text) = text else {
        return Ok(JsonObject::new());
    };
    match parse_strict(text).with_context(|| format!("{description} is not valid JSON"))? {
        Value::Object(object) => Ok(object),
        _ => bail!("{description} must be a JSON object"),
    }
}

/// Removes `key` from `object`, and deserializes its value. A null value counts as absent.
///
/// # Errors
///
/// Fails if the value is not a `T`. The member is removed in that case too.
pub fn take_member<T: DeserializeOwned>(
    object: &mut JsonObject,
    key: &str,
) -> anyhow::Result<Option<T>> {
    let value = object.shift_remove(key).unwrap_or_default();
    serde_json::from_value(value).with_context(|| format!("`{key}` has the wrong form"))
}
