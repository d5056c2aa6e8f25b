//! Translates the fields that tools, views and resources have in common.

use serde_json::{Value, json};

use super::field_reader::FieldReader;

/// Returns the WIT `listing` record. Call this last for an item, because every field that has not
/// been taken goes into `extra`.
pub(super) fn translate_listing(mut fields: FieldReader, name: &str) -> Value {
    json!({
        "name": name,
        "title": fields.take_optional::<String>("title"),
        "description": fields.take_optional::<String>("description"),
        "scopes": fields.take_optional::<Vec<String>>("scopes"),
        "extra": fields.into_extension_json(),
    })
}
