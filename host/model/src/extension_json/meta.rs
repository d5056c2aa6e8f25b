//! Removes the reserved keys and the view link from a guest's `_meta` object.

use super::aliases::merge_aliases;
use crate::json::{JsonObject, take_member};

/// OpenAI's alias of `_meta.ui.resourceUri`.
pub const OPENAI_VIEW_LINK_KEY: &str = "openai/outputTemplate";

/// Removes `_meta` from `fields`, and returns it without its reserved keys.
///
/// # Errors
///
/// Fails if `_meta` is present and is neither an object nor null.
pub fn take_meta(fields: &mut JsonObject) -> anyhow::Result<JsonObject> {
    let meta = take_member(fields, "_meta")?.unwrap_or_default();
    Ok(remove_reserved_keys(meta))
}

/// Returns `meta` without the keys that are reserved for the protocol or for this host.
pub fn remove_reserved_keys(mut meta: JsonObject) -> JsonObject {
    meta.retain(|key, _| !is_reserved_key(key));
    meta
}

/// A key is reserved by the second label of its prefix, as in `io.modelcontextprotocol/name`.
fn is_reserved_key(key: &str) -> bool {
    let Some((prefix, _)) = key.split_once('/') else {
        return false;
    };
    let prefix = prefix.to_ascii_lowercase();
    matches!(
        prefix.split('.').nth(1),
        Some("mcp" | "modelcontextprotocol" | "wasmpane")
    )
}

/// The link to a view that a `_meta` object contained, under any alias.
pub struct ViewLink {
    /// The view's URI, as the app declared it.
    pub uri: Option<String>,
    /// Whether the app used [`OPENAI_VIEW_LINK_KEY`].
    pub has_openai_alias: bool,
    /// The other members of `_meta.ui`.
    pub ui_meta: JsonObject,
}

impl ViewLink {
    /// Removes from `meta` every key that links to a view, and every key that would set a view
    /// policy, which only the view itself may do. `typed_uri` is the link in the typed field.
    ///
    /// # Errors
    ///
    /// Fails if a link has the wrong type, or if two links differ.
    pub fn extract_from_meta(
        typed_uri: Option<String>,
        meta: &mut JsonObject,
    ) -> anyhow::Result<Self> {
        let mut ui_meta: JsonObject = take_member(meta, "ui")?.unwrap_or_default();
        let openai_uri = take_member(meta, OPENAI_VIEW_LINK_KEY)?;
        let has_openai_alias = openai_uri.is_some();
        let uris = [
            typed_uri,
            take_member(&mut ui_meta, "resourceUri")?,
            take_member(meta, "ui/resourceUri")?,
            openai_uri,
        ];
        meta.retain(|key, _| !matches!(key.as_str(), "openai/widgetCSP" | "openai/widgetDomain"));
        Ok(Self {
            uri: merge_aliases("resourceUri", uris)?,
            has_openai_alias,
            ui_meta,
        })
    }
}
