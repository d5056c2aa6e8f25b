//! Asserts that every manifest that passes validation is safe to publish.
#![no_main]

use std::{collections::BTreeMap, iter, sync::LazyLock};

use libfuzzer_sys::{arbitrary::Unstructured, fuzz_target};
use serde_json::{Value, json};
use wasmpane_fuzz::{SeedFile, iter_children, iter_keyed_children};
use wasmpane_model::{
    Diagnostics, ManifestValidator, Origin, PlaceholderResolver, Secret, SettingValue, ToolSchema,
    ViewPolicy,
    manifest::{
        raw::RawManifest,
        validated::{
            VIEW_MIME_TYPE, ValidatedListing, ValidatedManifest, ValidatedResource, ValidatedTool,
        },
    },
};

const SECRET_VALUE: &str = "must-never-be-published";

static SEEDS: LazyLock<SeedFile> = LazyLock::new(|| {
    let seeds = SeedFile::parse(include_str!("../seeds/manifest.json"));
    for document in &seeds.documents {
        let manifest = parse_manifest(document.clone()).expect("the seed is a manifest");
        validate_manifest(&manifest).expect("the seed is valid");
    }
    seeds
});

fuzz_target!(|bytes: &[u8]| {
    if let Ok(document) = SEEDS.generate_document(&mut Unstructured::new(bytes))
        && let Some(manifest) = parse_manifest(document)
    {
        fuzz_manifest(manifest);
    }
});

fn fuzz_manifest(mut raw: RawManifest) {
    let result = validate_manifest(&raw);
    assert!(!format!("{result:?}").contains(SECRET_VALUE));
    match &result {
        Ok(ValidationOutput {
            manifest,
            view_origins,
        }) => {
            for tool in &manifest.tools {
                assert_valid_tool(tool, manifest);
            }
            for resource in &manifest.resources {
                assert_valid_resource(resource, view_origins);
            }
            for prompt in &manifest.prompts {
                assert_no_view_keys(&build_valid_list_entry(&prompt.listing));
            }
        }
        Err(errors) => assert!(!errors.to_string().contains(char::is_control), "{errors:?}"),
    }

    raw.tools.reverse();
    raw.views.reverse();
    raw.resources.reverse();
    assert_eq!(
        validate_manifest(&raw).is_ok(),
        result.is_ok(),
        "the result depends on order"
    );
}

/// Converts a seed `document`, which omits empty lists and has its extension JSON inline.
fn parse_manifest(mut document: Value) -> Option<RawManifest> {
    stringify_json_fields(&mut document);
    let mut manifest = json!(RawManifest {
        exports_prompts: true,
        ..RawManifest::default()
    });
    manifest.as_object_mut()?.append(document.as_object_mut()?);
    serde_json::from_value(manifest).ok()
}

/// Encodes each member within `value` that the WIT defines as a string of JSON.
fn stringify_json_fields(value: &mut Value) {
    match value {
        Value::Object(members) => {
            for (key, member) in members {
                if matches!(key.as_str(), "extra" | "input_schema" | "output_schema") {
                    *member = member.to_string().into();
                } else {
                    stringify_json_fields(member);
                }
            }
        }
        Value::Array(items) => items.iter_mut().for_each(stringify_json_fields),
        _ => {}
    }
}

#[derive(Debug)]
struct ValidationOutput {
    manifest: ValidatedManifest,
    /// The origins that are reported to the operator.
    view_origins: Vec<Origin>,
}

fn validate_manifest(raw: &RawManifest) -> Result<ValidationOutput, Diagnostics> {
    let secret = SettingValue::Secret(Secret::new(SECRET_VALUE));
    let settings = BTreeMap::from([("secret".into(), secret)]);
    let vars = BTreeMap::from([("cdn".into(), "https://cdn.test".into())]);
    let mut errors = Diagnostics::default();
    let mut view_origins = Vec::new();
    let mut validator = ManifestValidator {
        placeholders: PlaceholderResolver {
            settings: &settings,
            vars: &vars,
        },
        default_policy: &ViewPolicy::default(),
        required_scopes: &[],
        errors: &mut errors,
        warnings: &mut Diagnostics::default(),
        view_origins: &mut view_origins,
    };
    let manifest = validator.validate_manifest(raw);
    errors.into_result(ValidationOutput {
        manifest,
        view_origins,
    })
}

/// Returns the list entry that `listing` is published as, and asserts that clients can parse it.
fn build_valid_list_entry(listing: &ValidatedListing) -> Value {
    let text = format!(
        r#"{{"name":""{}{},"_meta":{{{}}}}}"#,
        &*listing.fields,
        &*listing.icons,
        listing.meta.trim_start_matches(',')
    );
    let entry: Value = serde_json::from_str(&text).expect("the entry is JSON");
    assert_eq!(
        entry.to_string(),
        text,
        "the entry has a duplicate key or is ambiguous"
    );

    for key in ["title", "description", "mimeType"] {
        assert!(entry.get(key).is_none_or(Value::is_string), "{entry}");
    }
    assert!(
        entry.get("annotations").is_none_or(Value::is_object),
        "{entry}"
    );
    assert!(entry.get("icons").is_none_or(Value::is_array), "{entry}");
    for role in iter_children(&entry["annotations"]["audience"]) {
        assert!(role == "user" || role == "assistant", "{entry}");
    }
    for icon in iter_children(&entry["icons"]) {
        assert!(icon["src"].is_string(), "{entry}");
        assert!(icon.get("theme").is_none_or(Value::is_string), "{entry}");
    }
    for (key, _) in iter_keyed_children(&entry["_meta"]) {
        assert!(!is_reserved_meta_key(&key), "{key}");
    }
    entry
}

fn is_reserved_meta_key(key: &str) -> bool {
    matches!(key, "ui/resourceUri" | "openai/outputTemplate")
        || key.starts_with("io.modelcontextprotocol/")
        || key.starts_with("dev.wasmpane/")
}

fn assert_no_view_keys(entry: &Value) {
    for key in ["ui", "openai/widgetCSP", "openai/widgetDomain"] {
        assert!(entry["_meta"].get(key).is_none(), "{entry}");
    }
}

fn assert_valid_tool(tool: &ValidatedTool, manifest: &ValidatedManifest) {
    assert_no_view_keys(&build_valid_list_entry(&tool.listing));
    if let Some(index) = tool.view_index {
        assert!(manifest.resources[index].as_view().is_some());
    }
    for key in tool.ui_meta.keys() {
        assert!(key == "visibility" || key == "entrypoints", "{key}");
    }
    assert!(
        tool.input_schema.validate_json("[]").is_err(),
        "the arguments must be an object"
    );

    for schema in iter::once(&tool.input_schema).chain(&tool.output_schema) {
        let text = schema.as_str();
        let normalized = ToolSchema::parse_normalized(text).expect("the schema is valid");
        assert_eq!(
            normalized.to_string(),
            text,
            "normalization is not idempotent"
        );

        // Two encodings of the same value.
        let compact_result = schema.validate_json(r#"{"tree":[["a"],1],"at":"x"}"#);
        let verbose_result = schema.validate_json(r#" { "at": "\u0078", "tree": [["a"], 1.0] }"#);
        assert_eq!(compact_result.is_ok(), verbose_result.is_ok(), "{text}");
    }
}

fn assert_valid_resource(resource: &ValidatedResource, reported_origins: &[Origin]) {
    let entry = build_valid_list_entry(&resource.listing);
    let is_view = resource.as_view().is_some();
    assert_eq!(
        resource.uri.starts_with("ui://"),
        is_view,
        "{}",
        resource.uri
    );
    assert_eq!(entry["mimeType"] == VIEW_MIME_TYPE, is_view, "{entry}");
    let Some(view) = resource.as_view() else {
        assert_no_view_keys(&entry);
        return;
    };

    let meta = &entry["_meta"];
    let origin_lists =
        iter_children(&meta["ui"]["csp"]).chain(iter_children(&meta["openai/widgetCSP"]));
    for origin in origin_lists.flat_map(iter_children) {
        let is_reported = reported_origins
            .iter()
            .any(|reported| *origin == reported.to_string());
        assert!(is_reported, "{origin} is not reported to the operator");
    }
    let restricted_policy = view
        .policy
        .clone()
        .restrict_to(&view.policy)
        .expect("a policy allows itself");
    assert_eq!(restricted_policy, view.policy);
}
