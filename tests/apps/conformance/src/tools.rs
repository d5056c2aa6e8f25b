//! Tools that need no input from the client.

use std::thread::sleep;
use std::time::Duration;

use wasmpane_sdk::host::{Level, log};
use wasmpane_sdk::{Content, Contents, Result, Value, json, request, tool};

use crate::PNG;

const PAUSE: Duration = Duration::from_millis(50);

/// Returns text.
#[tool(name = "test_simple_text")]
pub fn return_text() -> &'static str {
    "This is a simple text response for testing."
}

/// Returns an image.
#[tool(name = "test_image_content")]
pub fn return_image() -> Content {
    Content::image("image/png", PNG)
}

/// Returns audio.
#[tool(name = "test_audio_content")]
pub fn return_audio() -> Content {
    Content::audio("audio/wav", include_bytes!("silence.wav"))
}

/// Returns an embedded resource.
#[tool(name = "test_embedded_resource")]
pub fn return_embedded_resource() -> Content {
    let contents = Contents::text("This is an embedded resource content.").mime_type("text/plain");
    Content::embedded("test://embedded-resource", contents)
}

/// Returns text, an image and a resource.
#[tool(name = "test_multiple_content_types")]
pub fn return_mixed_content() -> Vec<Content> {
    let contents = Contents::text(json!({"test": "data", "value": 123}).to_string())
        .mime_type("application/json");
    vec![
        "Multiple content types test:".into(),
        return_image(),
        Content::embedded("test://mixed-content-resource", contents),
    ]
}

/// Always fails.
#[tool(name = "test_error_handling")]
pub fn return_error() -> Result<()> {
    Err("This tool intentionally returns an error for testing".into())
}

/// Logs three steps.
#[tool(name = "test_tool_with_logging")]
pub fn log_steps() -> &'static str {
    for line in [
        "Tool execution started",
        "Tool processing data",
        "Tool execution completed",
    ] {
        log(Level::Info, line);
        sleep(PAUSE);
    }
    "Logged three steps."
}

/// Logs one warning.
#[tool(name = "test_logging_tool")]
pub fn log_once() -> &'static str {
    log(Level::Warning, "Only for a client that asked");
    "Logged a warning."
}

/// Reports its progress three times.
#[tool(name = "test_tool_with_progress")]
pub fn report_progress() -> &'static str {
    for done in [0.0, 50.0, 100.0] {
        request::progress(done, Some(100.0), None);
        sleep(PAUSE);
    }
    "Finished."
}

/// Takes a contact, described with the wider vocabulary of JSON Schema 2020-12.
#[tool(name = "json_schema_2020_12_tool", input_schema = contact_schema())]
pub fn full_schema(#[arguments] contact: Value) -> Value {
    contact
}

fn contact_schema() -> Value {
    let text = json!({"type": "string"});
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "$defs": {
            "address": {
                "$anchor": "addressDef",
                "type": "object",
                "properties": {"street": text, "city": text},
            },
        },
        "properties": {
            "name": text,
            "address": {"$ref": "#/$defs/address"},
            "contactMethod": {"type": "string", "enum": ["phone", "email"]},
            "phone": text,
            "email": text,
        },
        "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
        "if": {"properties": {"contactMethod": {"const": "phone"}}, "required": ["contactMethod"]},
        "then": {"required": ["phone"]},
        "else": {"required": ["email"]},
        "additionalProperties": false,
    })
}

/// Returns an argument that clients repeat in a header.
#[tool]
pub fn mirrored_header(#[schemars(extend("x-mcp-header" = "Region"))] region: String) -> String {
    region
}
