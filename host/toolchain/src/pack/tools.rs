//! Translates the entries of `tools` in `app.json`.

use serde_json::{Value, json};
use wasmpane_model::json::JsonObject;

use super::{field_reader::FieldReader, listing::translate_listing, reply_table::ReplyTable};

/// Returns the WIT `tool` record, and adds the tool's fixed result to `results`.
pub(super) fn translate_tool(mut fields: FieldReader, results: &mut ReplyTable) -> Value {
    let name = fields
        .take_required("name", "the name by which the tool is called")
        .unwrap_or_default();
    let reply = if fields.has_value("result") {
        Some(json!({ "ok": translate_tool_result(fields.take_object("result")) }))
    } else {
        None
    };
    if let Err(error) = results.insert_reply(&name, reply) {
        fields.report_error("result", error);
    }

    let mut meta = fields.take_object("_meta");
    let mut ui = meta.take_object("ui");
    let view_uri = ui.take_optional::<String>("resourceUri");
    let visibility = ui.take_optional::<Vec<String>>("visibility");
    meta.restore_object("ui", ui);
    fields.restore_object("_meta", meta);

    let input_schema = fields
        .take_optional("inputSchema")
        .map_or(json!({ "type": "object" }), Value::Object);
    json!({
        "input-schema": input_schema.to_string(),
        "output-schema": fields.take_json_text("outputSchema"),
        "view": view_uri,
        "visibility": visibility,
        "listing": translate_listing(fields, &name),
    })
}

fn translate_tool_result(mut fields: FieldReader) -> Value {
    let blocks: Vec<JsonObject> = fields.take_optional("content").unwrap_or_default();
    let content: Vec<_> = blocks.into_iter().map(translate_content_block).collect();
    let result = json!({
        "content": content,
        "structured": fields.take_json_text("structuredContent"),
        "is-error": fields.take_optional::<bool>("isError"),
        "meta": fields.take_optional("_meta").map(|meta| Value::Object(meta).to_string()),
    });
    fields.discard_fields(&["resultType"]);
    fields.reject_unknown_fields();
    result
}

/// A text block with no further fields becomes the `text` case. Any other block stays JSON.
fn translate_content_block(block: JsonObject) -> Value {
    if block.len() == 2
        && block.get("type").is_some_and(|kind| kind == "text")
        && let Some(Value::String(text)) = block.get("text")
    {
        return json!({ "text": text });
    }
    json!({ "other": Value::Object(block).to_string() })
}
