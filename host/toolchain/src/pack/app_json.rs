//! Translates `app.json`, which uses MCP's field names, into the records of `wit/app.wit`.

use std::{cell::RefCell, fs, path::Path};

use anyhow::{Context, anyhow, ensure};
use serde_json::{Value, json};
use wasmpane_model::{
    decode_text_file,
    json::{JsonObject, parse_object},
    suggest_syntax_fix,
};

use super::{
    field_reader::FieldReader,
    reply_table::ReplyTable,
    resources::{ResourceSource, translate_data_resource, translate_view},
    tools::translate_tool,
};

/// The fields of MCP's `serverInfo` that the WIT manifest carries in `extra`.
const SERVER_INFO_KEYS: [&str; 3] = ["description", "icons", "websiteUrl"];

/// The operator names an app. The other keys appear when a whole list result is pasted.
const IGNORED_KEYS: [&str; 7] = [
    "$schema",
    "name",
    "_meta",
    "resultType",
    "ttlMs",
    "cacheScope",
    "nextCursor",
];

/// Every reply of a packed app, in the JSON notation of [`super::memory_image`].
pub(super) struct PackedApp {
    pub(super) manifest: Value,
    /// By tool name. A tool without a result returns its arguments.
    pub(super) tool_results: ReplyTable,
    /// By URI, for the resources that are not views.
    pub(super) resource_contents: ReplyTable,
}

/// Reads `directory/app.json` and the files that it names.
pub(super) fn read_app_json(directory: &Path) -> anyhow::Result<PackedApp> {
    let path = directory.join("app.json");
    let root = parse_file(&path).with_context(|| format!("cannot read {}", path.display()))?;
    let errors = RefCell::default();
    let app = translate_app(FieldReader::new(root, &errors), directory);
    errors
        .into_inner()
        .into_result(app)
        .map_err(|errors| errors.to_file_error(path.display()))
}

fn parse_file(path: &Path) -> anyhow::Result<JsonObject> {
    let text = decode_text_file(&fs::read(path)?)?;
    ensure!(
        !text.trim().is_empty(),
        "it is empty; `wasmpane new NAME --lang html` creates one to start from"
    );
    parse_object("it", Some(&text)).map_err(|error| {
        match error.downcast_ref::<serde_json::Error>() {
            Some(cause) => anyhow!("{error:#}{}", suggest_syntax_fix(&text, cause.line())),
            None => error,
        }
    })
}

fn translate_app(mut root: FieldReader, directory: &Path) -> PackedApp {
    let mut tool_results = ReplyTable::default();
    let mut tools = Vec::new();
    for fields in root.take_objects("tools") {
        tools.push(translate_tool(fields, &mut tool_results));
    }

    let mut resource_contents = ReplyTable::default();
    let mut views = Vec::new();
    let mut resources = Vec::new();
    for mut fields in root.take_objects("resources") {
        let source = ResourceSource::take_from(&mut fields, directory);
        if source.is_view() {
            views.push(translate_view(fields, source));
        } else {
            resources.push(translate_data_resource(
                fields,
                source,
                &mut resource_contents,
            ));
        }
    }

    let settings: Vec<_> = root
        .take_objects("settings")
        .into_iter()
        .map(translate_setting)
        .collect();
    let server_info = take_server_info(&mut root);
    let manifest = json!({
        "version": root.take_optional::<String>("version").unwrap_or("0.0.0".into()),
        "title": root.take_optional::<String>("title"),
        "instructions": root.take_optional::<String>("instructions"),
        "tools": tools,
        "views": views,
        "resources": resources,
        "needs": { "settings": settings },
        "extra": server_info,
    });
    root.discard_fields(&IGNORED_KEYS);
    root.reject_unknown_fields();
    PackedApp {
        manifest,
        tool_results,
        resource_contents,
    }
}

/// Returns the [`SERVER_INFO_KEYS`] of `root` as a JSON object's text, or `None` if it has none.
fn take_server_info(root: &mut FieldReader) -> Option<String> {
    let mut server_info = JsonObject::new();
    for key in SERVER_INFO_KEYS {
        if let Some(value) = root.take_optional(key) {
            server_info.insert(key.to_owned(), value);
        }
    }
    (!server_info.is_empty()).then(|| Value::Object(server_info).to_string())
}

fn translate_setting(mut fields: FieldReader) -> Value {
    let setting = json!({
        "name": fields.take_required("name", "the name that placeholders use"),
        "description": fields.take_optional::<String>("description"),
        "default": fields.take_optional::<String>("default"),
    });
    fields.reject_unknown_fields();
    setting
}
