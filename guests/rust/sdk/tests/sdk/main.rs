//! Tests the SDK's public API against the in-memory host. Each module is a separate app.

mod capabilities;
mod input_requests;
mod resources;
mod tools;

fn parse_json(json: &str) -> wasmpane_sdk::Value {
    json.parse().unwrap()
}
