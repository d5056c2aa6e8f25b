//! The current request: its caller, the client's capabilities, its `_meta` and its progress.

use serde_json::Value;

pub use crate::bindings::wasmpane::app::request::Identity;
use crate::imports;

/// Returns the caller's identity, or `None` for an anonymous caller.
pub fn caller() -> Option<Identity> {
    imports::request::caller()
}

/// Returns the client's capabilities, in MCP's JSON form.
pub fn client_capabilities() -> Value {
    serde_json::from_str(&imports::request::client_capabilities()).unwrap_or_default()
}

/// Returns the request's `_meta`.
pub fn meta() -> Value {
    serde_json::from_str(&imports::request::meta()).unwrap_or_default()
}

/// During a resource read, returns the URI or template whose scopes the host checked, as the app
/// declares it. A dynamic handler that serves several templates must select by this value.
pub fn declared_uri() -> Option<String> {
    imports::routing::declared_uri()
}

/// Reports progress, if the client asked for it. `done` must increase from one report to the next.
pub fn progress(done: f64, total: Option<f64>, message: Option<&str>) {
    imports::request::progress(done, total, message);
}
