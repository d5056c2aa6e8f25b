//! Object members that are encoded once and then copied into many messages.

use std::ops::Deref;

use serde_json::Value;

use super::object::JsonObject;

/// Zero or more encoded members of a JSON object, such as `,"title":"Clock","size":3`.
///
/// Each member has a leading comma, and the text contains no line break. It is always well formed,
/// so it can be appended to an open, non-empty object without being parsed again.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct JsonMembers(Box<str>);

impl From<JsonObject> for JsonMembers {
    fn from(object: JsonObject) -> Self {
        let members = object
            .into_iter()
            .map(|(key, value)| format!(",{}:{value}", Value::String(key)));
        Self(members.collect::<String>().into())
    }
}

impl Deref for JsonMembers {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        &self.0
    }
}
