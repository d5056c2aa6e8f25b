//! The `extra` member of a WIT record: the MCP fields that the record has no member for.

use serde_json::Value;

/// A JSON object, or null while no field is set.
#[derive(Clone, Debug, Default)]
pub(crate) struct ExtraFields(Value);

impl ExtraFields {
    pub(crate) fn set_field(&mut self, name: &str, value: impl Into<Value>) {
        self.0[name] = value.into();
    }

    pub(crate) fn set_annotation(&mut self, name: &str, value: bool) {
        self.0["annotations"][name] = value.into();
    }

    /// Returns the object as JSON text, or `None` if no field is set.
    pub(crate) fn into_wit(self) -> Option<String> {
        if self.0.is_null() {
            None
        } else {
            Some(self.0.to_string())
        }
    }
}
