//! Validates and encodes the result of `tools/call`.

use std::borrow::Cow;

use anyhow::{Context, anyhow, bail};
use jsonschema::json::JsonText;
use wasmpane_model::{
    ToolSchema,
    json::{JsonMembers, JsonWriter, parse_object},
    reply::{ContentBlock, ToolResult},
};

use crate::encode::content::{ContentEncoder, write_text_block};
use crate::encode::masking::mask_error_result;

/// Writes the members of `result` other than `_meta`, and returns the members of its `_meta`.
///
/// # Errors
///
/// Fails if `result` is invalid, or if it is a success that does not match `output_schema`.
/// `writer` may then contain partial output.
pub fn write_tool_result(
    encoder: &ContentEncoder<'_>,
    writer: &mut JsonWriter,
    mut result: ToolResult,
    output_schema: Option<&ToolSchema>,
) -> anyhow::Result<JsonMembers> {
    mask_error_result(encoder.owner, &mut result);
    let output_schema = if result.is_error { None } else { output_schema };
    validate_structured_content(result.structured.as_deref(), output_schema)?;

    let structured = result.structured.as_deref().map(remove_line_breaks);
    let mut structured_content = None;
    let mut fallback_text = None;
    if let Some(json) = structured.as_deref() {
        let is_object = json.starts_with('{');
        let is_supported = encoder.feature_level.supports_structured_content(is_object);
        if is_supported {
            structured_content = Some(json);
        }
        if needs_text_fallback(&result.content, json, is_supported) {
            fallback_text = Some(json);
        }
    }

    write_content(encoder, writer, result.content, fallback_text)?;
    if let Some(json) = structured_content {
        writer.write_raw(r#","structuredContent":"#).write_raw(json);
    }
    if result.is_error {
        writer.write_raw(r#","isError":true"#);
    }
    let Some(meta_json) = result.meta else {
        return Ok(JsonMembers::default());
    };
    let meta = parse_object("its `meta`", Some(&meta_json))?;
    Ok(encoder.publish_meta(meta)?.into())
}

fn validate_structured_content(
    json: Option<&str>,
    output_schema: Option<&ToolSchema>,
) -> anyhow::Result<()> {
    match (json, output_schema) {
        (Some(json), Some(schema)) => schema
            .validate_json(json)
            .map_err(|error| anyhow!("it does not match the tool's outputSchema: {error}")),
        (Some(json), None) => {
            JsonText::parse(json.as_bytes()).context("its structured content is not valid JSON")?;
            Ok(())
        }
        (None, Some(_)) => {
            bail!("it has no structured content, which the tool's outputSchema requires")
        }
        (None, None) => Ok(()),
    }
}

/// Returns whether the structured content `json` must be added to `blocks` as a text block.
///
/// Some clients discard structured content, so a result needs at least one text block. If the
/// client does not support `json` as structured content, one text block must be `json` itself.
fn needs_text_fallback(blocks: &[ContentBlock], json: &str, is_supported: bool) -> bool {
    !blocks.iter().any(|block| match block {
        ContentBlock::Text(text) => is_supported || text == json,
        _ => false,
    })
}

/// Writes the `content` member: `blocks`, and then `fallback_text` as a text block.
fn write_content(
    encoder: &ContentEncoder<'_>,
    writer: &mut JsonWriter,
    blocks: Vec<ContentBlock>,
    fallback_text: Option<&str>,
) -> anyhow::Result<()> {
    writer.write_raw(r#""content":["#);
    let mut separator = "";
    for block in blocks {
        writer.write_raw(separator);
        encoder.write_block(writer, block)?;
        separator = ",";
    }
    if let Some(text) = fallback_text {
        writer.write_raw(separator);
        write_text_block(writer, text);
    }
    writer.write_raw("]");
    Ok(())
}

/// Returns the valid JSON text `json` on one line, as stdio and event streams require. In valid
/// JSON, an unescaped line break can only be whitespace between tokens.
fn remove_line_breaks(json: &str) -> Cow<'_, str> {
    let json = json.trim_ascii();
    if memchr::memchr2(b'\n', b'\r', json.as_bytes()).is_some() {
        Cow::Owned(json.replace(['\n', '\r'], " "))
    } else {
        Cow::Borrowed(json)
    }
}
