//! Finds declarations and views that the host serves, but that fail in real MCP clients.

mod url_policy;
mod url_scanner;

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytesize::ByteSize;
use serde_json::Value;
use wasmpane_model::{Diagnostics, ToolSchema};

use self::{
    url_policy::{explain_load_failure, find_base_url},
    url_scanner::find_url_references,
};
use crate::embedded::VIEW_HELPER;

/// The smallest limit on a view's size that any client is known to have.
const MAX_VIEW_BYTES: usize = 1 << 20;

/// The client compatibility problems of one app.
#[derive(Default)]
pub struct CompatibilityReport {
    /// Problems that cause a failure in every client.
    pub errors: Diagnostics,
    /// Problems that affect only some clients, or that may never occur.
    pub warnings: Diagnostics,
}

impl CompatibilityReport {
    /// Checks `tool`, which is an entry of a `tools/list` result.
    pub fn check_tool(&mut self, tool: &Value) {
        let name = tool["name"].as_str().unwrap_or_default();
        let input_schema = &tool["inputSchema"];
        let mut add_warning = |message: &str| {
            self.warnings
                .add_message(format_args!("tool {name:?}"), message)
        };
        if name.contains("__") {
            add_warning("some clients split a name at `__`; use a single underscore");
        }
        if tool["description"]
            .as_str()
            .is_none_or(|text| text.trim().is_empty())
        {
            add_warning("it has no description, so a model cannot tell when to call it; add one");
        }
        if let Some(message) = ToolSchema::find_input_warning(input_schema) {
            add_warning(&message);
        }
        for (argument, schema) in input_schema["properties"].as_object().into_iter().flatten() {
            if schema.get("$ref").is_some() && schema.get("type").is_none() {
                add_warning(&format!(
                    "some clients send {argument:?} as a string, since its type is behind `$ref`; \
                     inline it"
                ));
            }
            if schema["type"] == "array" && schema.get("items").is_none() {
                add_warning(&format!(
                    "some clients reject the array {argument:?}, since it has no `items`; add that"
                ));
            }
        }
    }

    /// Checks the size of the view at `uri`, and checks the URLs that it loads against its CSP.
    /// `contents` is an entry of the `resources/read` result.
    ///
    /// # Errors
    ///
    /// Fails if `contents` has an invalid `blob`, or HTML that cannot be parsed.
    pub fn check_view(&mut self, uri: &str, contents: &Value) -> anyhow::Result<()> {
        let blob = BASE64_STANDARD.decode(contents["blob"].as_str().unwrap_or_default())?;
        let html = match contents["text"].as_str() {
            Some(text) => Cow::Borrowed(text),
            None => String::from_utf8_lossy(&blob),
        };
        if html.len() > MAX_VIEW_BYTES {
            let message = format!(
                "it is {}, and some clients reject a view over {}; load large parts from a CDN",
                ByteSize(html.len() as u64),
                ByteSize(MAX_VIEW_BYTES as u64),
            );
            self.warnings
                .add_message(format_args!("view {uri:?}"), message);
        }
        // Without the inlined helper, line numbers match those of the author's file.
        let html = html.replacen(VIEW_HELPER, "", 1);
        self.check_view_urls(uri, &html, &contents["_meta"]["ui"]["csp"])
    }

    fn check_view_urls(&mut self, uri: &str, html: &str, csp: &Value) -> anyhow::Result<()> {
        let references = find_url_references(html)?;
        let base_url = find_base_url(&references);
        let mut line_number = 1;
        let mut previous_offset = 0;
        for reference in &references {
            line_number += html[previous_offset..reference.byte_offset]
                .matches('\n')
                .count();
            previous_offset = reference.byte_offset;
            if let Some(message) = explain_load_failure(reference, base_url.as_ref(), csp) {
                let diagnostics = if reference.is_in_script {
                    &mut self.warnings
                } else {
                    &mut self.errors
                };
                diagnostics.add_message(format_args!("view {uri:?}, line {line_number}"), message);
            }
        }
        Ok(())
    }
}
