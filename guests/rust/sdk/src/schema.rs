//! Generates JSON Schemas from Rust types, in the subset that MCP clients support.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Map, Value, json};

pub(crate) fn generate_input_schema<T: JsonSchema>() -> Value {
    generate_schema::<T>(SchemaSettings::draft2020_12().for_deserialize())
}

pub(crate) fn generate_output_schema<T: JsonSchema>() -> Value {
    generate_schema::<T>(SchemaSettings::draft2020_12().for_serialize())
}

/// An elicitation form allows only a flat object of simple fields.
pub(crate) fn generate_form_schema<T: JsonSchema>() -> Value {
    let mut schema = generate_input_schema::<T>();
    let mut properties = schema["properties"]
        .as_object()
        .cloned()
        .unwrap_or_default();
    for property in properties.values_mut() {
        if let Value::Object(field) = property {
            simplify_form_field(field);
        }
    }
    let required = schema.get_mut("required").map_or(json!([]), Value::take);
    json!({"type": "object", "properties": properties, "required": required})
}

fn generate_schema<T: JsonSchema>(mut settings: SchemaSettings) -> Value {
    // Some clients send an object behind a `$ref` as a string. Only recursive types keep one.
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    let mut schema = settings
        .with_transform(RecursiveTransform(remove_number_format))
        .into_generator()
        .into_root_schema_for::<T>();
    // The title is the name of a Rust type, which means nothing to a model.
    schema.remove("title");
    schema.to_value()
}

/// `uint32` and its like are not JSON Schema formats, and strict validators reject them.
fn remove_number_format(schema: &mut Schema) {
    let format = schema
        .get("format")
        .and_then(Value::as_str)
        .unwrap_or_default();
    let base_type = format.trim_end_matches(|character: char| character.is_ascii_digit());
    if matches!(base_type, "int" | "uint" | "float" | "double") {
        schema.remove("format");
    }
}

/// Rewrites `field` for a form, which omits an optional field instead of sending null, and needs a
/// title for each choice.
fn simplify_form_field(field: &mut Map<String, Value>) {
    if let Some(Value::Array(mut branches)) = field.remove("anyOf")
        && let Some(Value::Object(non_null_branch)) = branches.first_mut()
    {
        field.append(non_null_branch);
    }
    if let Some(Value::Array(types)) = field.get("type") {
        let non_null_type = types.iter().find(|name| *name != "null").cloned();
        field.insert("type".into(), non_null_type.unwrap_or_default());
    }
    if let Some(Value::Array(choices)) = field.get_mut("enum") {
        choices.retain(|choice| !choice.is_null());
    }
    field.retain(|_, value| !value.is_null());
    if let Some(choices) = field.remove("oneOf") {
        field.insert("type".into(), "string".into());
        field.insert("oneOf".into(), build_titled_choices(&choices));
    }
    if let Some(items) = field.get_mut("items")
        && let Some(choices) = items.get("oneOf")
    {
        *items = json!({"anyOf": build_titled_choices(choices)});
    }
}

/// Flattens `oneOf` branches into `{const, title}` choices. schemars gives each documented variant
/// its own branch, and groups the others in one `enum` branch.
fn build_titled_choices(branches: &Value) -> Value {
    let mut choices = Vec::new();
    for branch in branches.as_array().into_iter().flatten() {
        let enum_values = branch["enum"].as_array().into_iter().flatten();
        for value in branch.get("const").into_iter().chain(enum_values) {
            let title = branch.get("description").unwrap_or(value);
            choices.push(json!({"const": value, "title": title}));
        }
    }
    Value::Array(choices)
}
