//! Translates the entries of `resources` in `app.json`, each of which is a view or a data resource.

use std::{fs, path::Path};

use anyhow::ensure;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use wasmpane_model::{decode_text_file, json::JsonObject, manifest::validated::VIEW_MIME_TYPE};

use super::{field_reader::FieldReader, listing::translate_listing, reply_table::ReplyTable};
use crate::embedded::inline_view_helper;

/// The fields that every entry has. A field that had an error is empty.
pub(super) struct ResourceSource {
    uri: String,
    name: String,
    mime_type: Option<String>,
    /// Relative to `app.json`.
    file_path: String,
    contents: Option<Vec<u8>>,
}

impl ResourceSource {
    /// Takes the common fields from `fields`, and reads the entry's file from `directory`.
    pub(super) fn take_from(fields: &mut FieldReader, directory: &Path) -> Self {
        let uri = fields
            .take_required("uri", "one such as \"ui://my-app/view\"")
            .unwrap_or_default();
        let file_path =
            fields.take_required("file", "the path of its content, relative to app.json");
        let contents = match &file_path {
            Some(file_path) => read_or_report(&directory.join(file_path), fields),
            None => None,
        };
        // A `size` that was pasted from a list result describes another copy of the content.
        fields.discard_fields(&["size"]);
        Self {
            name: fields.take_optional("name").unwrap_or_else(|| uri.clone()),
            mime_type: fields.take_optional("mimeType"),
            uri,
            file_path: file_path.unwrap_or_default(),
            contents,
        }
    }

    pub(super) fn is_view(&self) -> bool {
        let has_view_type = match &self.mime_type {
            Some(mime_type) => mime_type == VIEW_MIME_TYPE,
            None => self.file_path.ends_with(".html"),
        };
        self.uri.starts_with("ui://") || has_view_type
    }
}

fn read_or_report(path: &Path, fields: &FieldReader) -> Option<Vec<u8>> {
    match fs::read(path) {
        Ok(contents) => Some(contents),
        Err(error) => {
            let path = path.display();
            let message = format!("cannot read {path}: {error}; create it, or correct the path");
            fields.report_error("file", message);
            None
        }
    }
}

/// Returns the WIT `view` record.
pub(super) fn translate_view(mut fields: FieldReader, source: ResourceSource) -> Value {
    if let Some(mime_type) = &source.mime_type
        && mime_type != VIEW_MIME_TYPE
    {
        let message =
            format!("a view cannot be {mime_type:?}; write {VIEW_MIME_TYPE:?} or leave it out");
        fields.report_error("mimeType", message);
    }
    let html = match source.contents.as_deref().map(decode_view_html).transpose() {
        Ok(html) => html,
        Err(error) => {
            fields.report_error("file", format_args!("{}: {error}", source.file_path));
            None
        }
    };
    let mut meta = fields.take_object("_meta");
    let policy = translate_view_policy(meta.take_object("ui"));
    fields.restore_object("_meta", meta);
    json!({
        "uri": source.uri,
        "html": html,
        "policy": policy,
        "listing": translate_listing(fields, &source.name),
    })
}

fn decode_view_html(contents: &[u8]) -> anyhow::Result<String> {
    let html = decode_text_file(contents)?;
    ensure!(
        !html.trim().is_empty(),
        "it is empty; put the view's HTML in it"
    );
    Ok(inline_view_helper(&html))
}

/// Translates a view's `_meta.ui`.
fn translate_view_policy(mut ui: FieldReader) -> Value {
    let mut csp = ui.take_object("csp");
    let mut permissions = ui.take_object("permissions");
    let mut take_origins = |key| csp.take_optional::<Vec<String>>(key);
    let mut take_permission = |key| permissions.take_optional::<JsonObject>(key).is_some();
    let policy = json!({
        "connect-domains": take_origins("connectDomains"),
        "resource-domains": take_origins("resourceDomains"),
        "frame-domains": take_origins("frameDomains"),
        "base-uri-domains": take_origins("baseUriDomains"),
        "permissions": {
            "camera": take_permission("camera"),
            "microphone": take_permission("microphone"),
            "geolocation": take_permission("geolocation"),
            "clipboard-write": take_permission("clipboardWrite"),
        },
        "sandbox": ui.take_optional::<Vec<String>>("sandbox"),
        "domain": ui.take_optional::<String>("domain"),
        "prefers-border": ui.take_optional::<bool>("prefersBorder"),
        "extra": ui.into_extension_json(),
    });
    csp.reject_unknown_fields();
    permissions.reject_unknown_fields();
    policy
}

/// Returns the WIT `resource` record, and adds the resource's contents to `replies`.
pub(super) fn translate_data_resource(
    fields: FieldReader,
    source: ResourceSource,
    replies: &mut ReplyTable,
) -> Value {
    let ResourceSource {
        uri,
        name,
        mime_type,
        contents,
        ..
    } = source;
    let contents = contents.unwrap_or_default();
    let body = match str::from_utf8(&contents) {
        Ok(text) if !text.contains('\0') => json!({ "text": text }),
        _ => json!({ "bytes": BASE64_STANDARD.encode(&contents) }),
    };
    let reply = json!({ "ok": [{ "uri": uri, "mime-type": mime_type, "body": body }] });
    if let Err(error) = replies.insert_reply(&uri, Some(reply)) {
        fields.report_error("file", error);
    }
    // `${` starts a placeholder. Any other `{` starts a template variable.
    if uri.replace("${", "").contains('{') {
        let message = "a packed app has no URI templates; list each resource, or use an SDK";
        fields.report_error("uri", message);
    }
    json!({ "uri": uri, "mime-type": mime_type, "listing": translate_listing(fields, &name) })
}
