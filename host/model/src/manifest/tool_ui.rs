//! Validates the members of a tool's `_meta.ui` other than the link to its view.

use anyhow::ensure;
use serde_json::{Value, json};

use super::raw::RawTool;
use crate::{
    extension_json::merge_aliases,
    json::{JsonObject, take_member},
    settings::PlaceholderResolver,
};

/// Returns the `_meta.ui` members to publish for `tool`: `visibility` and `entrypoints`.
///
/// `declared_ui_meta` is the app's `_meta.ui`. Its other members cannot be validated, so they are
/// not published. OpenAI's aliases of `visibility` are removed from `meta`.
pub(super) fn validate_tool_ui_meta(
    tool: &RawTool,
    mut declared_ui_meta: JsonObject,
    meta: &mut JsonObject,
    placeholders: PlaceholderResolver<'_>,
) -> anyhow::Result<JsonObject> {
    let mut ui_meta = JsonObject::new();

    let openai_visibility = take_openai_visibility(meta)?;
    let standard_visibility = merge_aliases(
        "visibility",
        [
            tool.visibility.clone(),
            take_member(&mut declared_ui_meta, "visibility")?,
        ],
    )?;
    if let Some(audiences) = standard_visibility.or(openai_visibility) {
        let audiences = resolve_audiences(&audiences, placeholders)?;
        ui_meta.insert("visibility".into(), audiences.into());
    }

    let entrypoints: Vec<Value> =
        take_member(&mut declared_ui_meta, "entrypoints")?.unwrap_or_default();
    if !entrypoints.is_empty() {
        ensure!(
            entrypoints.iter().all(is_valid_entrypoint),
            r#"an entrypoint is {{"type":"global"}} or {{"type":"thread"}}"#
        );
        ui_meta.insert("entrypoints".into(), entrypoints.into());
    }
    Ok(ui_meta)
}

/// Removes OpenAI's visibility keys from `meta`, and returns the equivalent audiences. Returns
/// `None` if neither key is set.
fn take_openai_visibility(meta: &mut JsonObject) -> anyhow::Result<Option<Vec<String>>> {
    let visibility = take_member::<String>(meta, "openai/visibility")?;
    let is_widget_accessible = take_member::<bool>(meta, "openai/widgetAccessible")?;
    if visibility.is_none() && is_widget_accessible.is_none() {
        return Ok(None);
    }
    let mut audiences = Vec::new();
    if visibility.as_deref() != Some("private") {
        audiences.push("model".into());
    }
    if is_widget_accessible != Some(false) {
        audiences.push("app".into());
    }
    Ok(Some(audiences))
}

/// Resolves the placeholders in `audiences`, validates the results and removes duplicates.
fn resolve_audiences(
    audiences: &[String],
    placeholders: PlaceholderResolver<'_>,
) -> anyhow::Result<Vec<String>> {
    let mut resolved = Vec::new();
    for audience in audiences {
        let audience = placeholders.resolve_placeholders(audience)?;
        ensure!(
            audience == "model" || audience == "app",
            "{audience:?} is not an audience; `visibility` takes \"model\" and \"app\""
        );
        if !resolved.contains(&audience) {
            resolved.push(audience);
        }
    }
    ensure!(
        !resolved.is_empty(),
        "`visibility` is empty, so nobody could call it; name \"model\", \"app\" or both"
    );
    Ok(resolved)
}

fn is_valid_entrypoint(entrypoint: &Value) -> bool {
    *entrypoint == json!({"type": "global"}) || *entrypoint == json!({"type": "thread"})
}
