//! Data resources.

use wasmpane_sdk::{Json, Value, json, resource};

/// Some text.
#[resource(uri = "test://static-text", mime_type = "text/plain")]
pub fn text() -> &'static str {
    "This is the content of the static text resource."
}

/// An image.
#[resource(uri = "test://static-binary", mime_type = "image/png")]
pub fn binary() -> &'static [u8] {
    crate::PNG
}

/// A record for each id.
#[resource(uri = "test://template/{id}/data", mime_type = "application/json")]
pub fn template(id: &str) -> Json<Value> {
    Json(json!({"id": id, "templateTest": true, "data": format!("Data for ID: {id}")}))
}
