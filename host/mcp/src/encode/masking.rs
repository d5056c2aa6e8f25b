//! Masks an app's secrets in every part of a tool result that has `isError`.
//!
//! JSON is masked string by string, after decoding. So no escape sequence hides a secret, and a
//! secret such as `5432` or `true` cannot break the syntax. Invalid parts are left as they are,
//! because the encoder rejects them afterwards.

use std::borrow::Cow;

use base64::prelude::*;
use serde_json::Value;
use wasmpane_model::json::{JsonObject, parse_object};
use wasmpane_model::manifest::validated::is_view_resource;
use wasmpane_model::reply::{ContentBlock, ResourceBody, ResourceContents, ToolResult};

use crate::catalog::{LoadedApp, PublishedApp};

/// The estimated steps to mask one byte, in the unit of the validation cost.
pub(crate) const MASKING_COST_PER_BYTE: usize = 32;

fn needs_masking(app: &LoadedApp, result: &ToolResult) -> bool {
    result.is_error && app.sandboxed.secret_masker().has_secrets()
}

/// Estimates the steps that [`mask_error_result`] takes.
pub(crate) fn estimate_masking_cost(app: &LoadedApp, result: &ToolResult) -> usize {
    if !needs_masking(app, result) {
        return 0;
    }
    let content_bytes: usize = result.content.iter().map(count_block_bytes).sum();
    let total_bytes = content_bytes + count_bytes(&result.structured) + count_bytes(&result.meta);
    total_bytes.saturating_mul(MASKING_COST_PER_BYTE)
}

fn count_block_bytes(block: &ContentBlock) -> usize {
    match block {
        ContentBlock::Text(text) | ContentBlock::Other(text) => text.len(),
        ContentBlock::Image(media) | ContentBlock::Audio(media) => {
            media.mime_type.len() + media.data.len()
        }
        ContentBlock::Embedded(contents) => {
            let body_bytes = match &contents.body {
                ResourceBody::Text(text) => text.len(),
                ResourceBody::Bytes(bytes) => bytes.len(),
            };
            body_bytes
                + contents.uri.len()
                + count_bytes(&contents.mime_type)
                + count_bytes(&contents.meta)
        }
    }
}

fn count_bytes(text: &Option<String>) -> usize {
    text.as_ref().map_or(0, String::len)
}

/// Masks the secrets of `owner` in `result`, if that is an error.
pub(super) fn mask_error_result(owner: &PublishedApp, result: &mut ToolResult) {
    if !needs_masking(&owner.app, result) {
        return;
    }
    let masker = ResultMasker { owner };
    for block in &mut result.content {
        match block {
            // SDKs repeat the structured content as text, and the two must stay equal.
            ContentBlock::Text(text) if result.structured.as_ref() == Some(text) => {
                masker.mask_json(text);
            }
            ContentBlock::Text(text) => masker.mask_string(text),
            ContentBlock::Image(media) | ContentBlock::Audio(media) => {
                masker.mask_mime_type(&mut media.mime_type);
                masker.mask_bytes(&mut media.data);
            }
            ContentBlock::Embedded(contents) => masker.mask_contents(contents),
            ContentBlock::Other(json) => masker.mask_json_block(json),
        }
    }
    for json in result.structured.iter_mut().chain(&mut result.meta) {
        masker.mask_json(json);
    }
}

struct ResultMasker<'a> {
    owner: &'a PublishedApp,
}

impl ResultMasker<'_> {
    /// Returns `text` masked, or `None` if it is unchanged. The URI of one of the app's views is
    /// public, and must stay resolvable.
    fn get_masked_text(&self, text: &str) -> Option<String> {
        let Cow::Owned(masked) = self.owner.app.sandboxed.secret_masker().mask_text(text) else {
            return None;
        };
        let is_view_uri =
            is_view_resource(text, None) && self.owner.find_published_uri(text).is_some();
        (!is_view_uri).then_some(masked)
    }

    fn mask_string(&self, text: &mut String) {
        if let Some(masked) = self.get_masked_text(text) {
            *text = masked;
        }
    }

    fn mask_mime_type(&self, mime_type: &mut String) {
        if !is_view_resource("", Some(mime_type)) {
            self.mask_string(mime_type);
        }
    }

    /// Masks `bytes` if they are UTF-8. Replacing bytes in a binary format would corrupt it.
    fn mask_bytes(&self, bytes: &mut Vec<u8>) {
        if let Ok(text) = str::from_utf8(bytes)
            && let Some(masked) = self.get_masked_text(text)
        {
            *bytes = masked.into();
        }
    }

    fn mask_base64(&self, encoded: &mut String) {
        if let Ok(mut bytes) = BASE64_STANDARD.decode(&*encoded) {
            self.mask_bytes(&mut bytes);
            *encoded = BASE64_STANDARD.encode(bytes);
        }
    }

    fn mask_json(&self, json: &mut String) {
        *json = replace_json_strings(json, |text| self.get_masked_text(text));
    }

    fn mask_contents(&self, contents: &mut ResourceContents) {
        self.mask_string(&mut contents.uri);
        if let Some(mime_type) = &mut contents.mime_type {
            self.mask_mime_type(mime_type);
        }
        match &mut contents.body {
            ResourceBody::Text(text) => self.mask_string(text),
            ResourceBody::Bytes(bytes) => self.mask_bytes(bytes),
        }
        if let Some(meta) = &mut contents.meta {
            self.mask_json(meta);
        }
        if let Some(policy) = &mut contents.policy
            && let Some(extra) = &mut policy.extra
        {
            self.mask_json(extra);
        }
    }

    fn mask_json_block(&self, json: &mut String) {
        if let Ok(mut block) = parse_object("a content block", Some(json)) {
            self.mask_protocol_object(&mut block);
            *json = Value::Object(block).to_string();
        }
    }

    /// Masks a content block or one of its parts. MCP defines their keys and the values of their
    /// enumerations, so those are kept even if a secret happens to be `text` or `user`.
    fn mask_protocol_object(&self, object: &mut JsonObject) {
        let has_media = object
            .get("type")
            .is_some_and(|block_type| block_type == "image" || block_type == "audio");
        for (key, value) in object {
            match (key.as_str(), value) {
                ("type" | "audience" | "lastModified", _) => {}
                ("resource" | "annotations", Value::Object(part)) => {
                    self.mask_protocol_object(part);
                }
                ("data", Value::String(encoded)) if has_media => self.mask_base64(encoded),
                ("blob", Value::String(encoded)) => self.mask_base64(encoded),
                ("mimeType", Value::String(mime_type)) => self.mask_mime_type(mime_type),
                (_, value) => self.mask_value(value),
            }
        }
    }

    fn mask_value(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.mask_string(text),
            Value::Array(elements) => {
                for element in elements {
                    self.mask_value(element);
                }
            }
            Value::Object(members) => {
                for (mut key, mut member) in std::mem::take(members) {
                    self.mask_string(&mut key);
                    self.mask_value(&mut member);
                    members.insert(key, member);
                }
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }
}

/// Returns `json` with each key and string value replaced by what `replace` returns for its decoded
/// text, if anything. No tree is built, and all other tokens keep their exact text.
fn replace_json_strings(json: &str, replace: impl Fn(&str) -> Option<String>) -> String {
    let mut output = String::with_capacity(json.len());
    let mut remaining = json;
    while let Some(start) = remaining.find('"')
        && let Some(literal) = read_string_literal(&remaining[start..])
    {
        output.push_str(&remaining[..start]);
        match replace(&decode_string_literal(literal)) {
            Some(replacement) => output.push_str(&Value::String(replacement).to_string()),
            None => output.push_str(literal),
        }
        remaining = &remaining[start + literal.len()..];
    }
    output.push_str(remaining);
    output
}

/// Returns the string literal at the start of `json`, with its quotes, unless it is unterminated.
fn read_string_literal(json: &str) -> Option<&str> {
    let bytes = json.as_bytes();
    let mut index = 1;
    loop {
        index += memchr::memchr2(b'"', b'\\', bytes.get(index..)?)?;
        if bytes[index] == b'"' {
            return Some(&json[..=index]);
        }
        index += 2;
    }
}

/// A literal that cannot be decoded, such as one with a lone surrogate, keeps its escapes.
fn decode_string_literal(literal: &str) -> Cow<'_, str> {
    let content = &literal[1..literal.len() - 1];
    if content.contains('\\')
        && let Ok(decoded) = serde_json::from_str(literal)
    {
        return Cow::Owned(decoded);
    }
    Cow::Borrowed(content)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mask_port(json: &str) -> String {
        replace_json_strings(json, |text| {
            text.contains("5432").then(|| text.replace("5432", "*"))
        })
    }

    #[test]
    fn replaces_decoded_keys_and_strings_and_no_other_token() {
        assert_eq!(
            mask_port(r#"{"5432": ["\u0035432\"", "a\\", 5432, 1.0e400, "\/"]}"#),
            r#"{"*": ["*\"", "a\\", 5432, 1.0e400, "\/"]}"#
        );
    }

    #[test]
    fn replaces_in_a_string_with_a_lone_surrogate() {
        assert_eq!(mask_port(r#""\ud800 5432""#), r#""\\ud800 *""#);
    }

    #[test]
    fn leaves_an_unterminated_string() {
        for json in [r#"["a"#, r#"["a\"#, r#"["a\é"#, "\""] {
            assert_eq!(mask_port(json), json);
        }
    }
}
