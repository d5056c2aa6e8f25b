//! Estimates the host memory that manifests and JSON values occupy, so that it can be charged to
//! `server.memory` before it is allocated.

use std::io;

use serde::Serialize;
use wasmpane_model::{
    ToolSchema,
    manifest::{
        raw::RawManifest,
        validated::{ValidatedListing, ValidatedManifest},
    },
};

/// The memory of one parsed JSON value: its token, its node in a tree, its entry in the hash set
/// of `uniqueItems`, and the spare capacity of the vectors that hold these.
const BYTES_PER_JSON_VALUE: usize = 192;
/// The structs of one tool, resource or prompt: raw, validated, and in two endpoints' indexes.
const BYTES_PER_ITEM: usize = 1024;
/// A name or URI is stored in the validated manifest and its index, and twice for each of the two
/// endpoints that publish it.
const COPIES_PER_NAME: usize = 8;
/// A view's parsed policy, relative to the policy's text in `_meta`.
const POLICY_BYTES_PER_META_BYTE: usize = 8;
/// The compiled regular expression of a URI template, for each byte of its pattern.
const TEMPLATE_BYTES_PER_PATTERN_BYTE: usize = 512;

/// Estimates the peak memory of parsing `json` into a tree.
///
/// It counts punctuation without parsing, so punctuation inside strings makes it too high.
pub(crate) fn estimate_tree_bytes(json: &str) -> usize {
    let count_bytes = |byte| memchr::memchr_iter(byte, json.as_bytes()).count();
    // A container has its own allocations, which cost as much as two more values.
    let container_count = count_bytes(b'[') + count_bytes(b'{');
    let value_count = 1 + count_bytes(b',') + count_bytes(b':') + 3 * container_count;
    json.len() + value_count * BYTES_PER_JSON_VALUE
}

/// Estimates the memory of `manifest`, including the fixed cost of its items after validation.
pub(crate) fn estimate_raw_manifest_bytes(manifest: &RawManifest) -> usize {
    let item_count = manifest.tools.len()
        + manifest.views.len()
        + manifest.resources.len()
        + manifest.prompts.len();
    measure_json_bytes(manifest) + item_count * BYTES_PER_ITEM
}

/// Estimates the temporary memory of validating `manifest`, which parses one text at a time.
pub(crate) fn estimate_manifest_parsing_bytes(manifest: &RawManifest) -> usize {
    let mut json_texts = vec![manifest.extra.as_deref()];
    for tool in &manifest.tools {
        json_texts.push(tool.listing.extra.as_deref());
        json_texts.push(Some(&tool.input_schema));
        json_texts.push(tool.output_schema.as_deref());
    }
    for view in &manifest.views {
        json_texts.push(view.listing.extra.as_deref());
        json_texts.push(view.policy.extra.as_deref());
    }
    for resource in &manifest.resources {
        json_texts.push(resource.listing.extra.as_deref());
    }
    for prompt in &manifest.prompts {
        json_texts.push(prompt.listing.extra.as_deref());
    }
    let estimates = json_texts.into_iter().flatten().map(estimate_tree_bytes);
    estimates.max().unwrap_or(0)
}

/// Estimates the memory that `manifest` adds to its raw form, without its compiled schemas.
pub(crate) fn estimate_validated_manifest_bytes(manifest: &ValidatedManifest) -> usize {
    let mut size_bytes = manifest.server_info.len();
    for tool in &manifest.tools {
        size_bytes += estimate_listing_bytes(&tool.listing);
        size_bytes += tool.input_schema.as_str().len();
        size_bytes += tool
            .output_schema
            .as_ref()
            .map_or("", ToolSchema::as_str)
            .len();
        for value in tool.ui_meta.values() {
            size_bytes += estimate_tree_bytes(&value.to_string());
        }
    }
    for resource in &manifest.resources {
        size_bytes += estimate_listing_bytes(&resource.listing);
        size_bytes += resource.uri.len() * COPIES_PER_NAME;
        if resource.as_view().is_some() {
            size_bytes += resource.listing.meta.len() * POLICY_BYTES_PER_META_BYTE;
        }
        if let Some(template) = resource.as_template() {
            size_bytes += template.regex_pattern().len() * TEMPLATE_BYTES_PER_PATTERN_BYTE;
        }
    }
    for prompt in &manifest.prompts {
        size_bytes += estimate_listing_bytes(&prompt.listing);
        size_bytes += prompt.description.as_ref().map_or(0, String::len);
        size_bytes += estimate_strings_bytes(&prompt.required_arguments);
    }
    size_bytes
}

fn estimate_listing_bytes(listing: &ValidatedListing) -> usize {
    listing.name.len() * COPIES_PER_NAME
        + estimate_strings_bytes(&listing.scopes)
        + listing.fields.len()
        + listing.icons.len()
        + listing.meta.len()
}

fn estimate_strings_bytes(strings: &[String]) -> usize {
    size_of_val(strings) + strings.iter().map(String::len).sum::<usize>()
}

/// Returns the length of the JSON text of `value`, without allocating that text.
fn measure_json_bytes(value: &impl Serialize) -> usize {
    let mut counter = ByteCounter(0);
    serde_json::to_writer(&mut counter, value).expect("a manifest has only string keys");
    counter.0
}

struct ByteCounter(usize);

impl io::Write for ByteCounter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 += bytes.len();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tree_estimate_depends_on_the_number_of_values() {
        let long_string = format!(r#"["{}"]"#, "x".repeat(1 << 20));
        assert!(estimate_tree_bytes(&long_string) < 2 << 20);

        let small_objects = format!("[{}0]", r#"{"a":0},"#.repeat(1000));
        let node_bytes = 2000 * size_of::<serde_json::Value>();
        assert!(estimate_tree_bytes(&small_objects) > 2 * node_bytes);
    }
}
