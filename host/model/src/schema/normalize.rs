//! Rewrites schema constructs that major clients reject into equivalent ones.

use serde_json::{Value, json};

use super::keywords::KeywordKind;

/// Replaces boolean subschemas with objects, and gives a root of type `object` a `properties`
/// keyword. The result accepts the same values.
pub(super) fn normalize_schema(schema: &mut Value) {
    replace_boolean_schemas(schema);
    if schema["type"] == "object" && schema.get("properties").is_none() {
        schema["properties"] = json!({});
    }
}

/// `schema` is a schema or an array of schemas.
fn replace_boolean_schemas(schema: &mut Value) {
    match schema {
        Value::Bool(true) => *schema = json!({}),
        Value::Bool(false) => *schema = json!({"not": {}}),
        Value::Array(schemas) => schemas.iter_mut().for_each(replace_boolean_schemas),
        Value::Object(keywords) => {
            for (keyword, value) in keywords {
                replace_under_keyword(keyword, value);
            }
        }
        _ => {}
    }
}

fn replace_under_keyword(keyword: &str, value: &mut Value) {
    match KeywordKind::from_keyword(keyword) {
        KeywordKind::Subschema | KeywordKind::SubschemaArray => replace_boolean_schemas(value),
        KeywordKind::SubschemaOrBoolean if value.is_object() => replace_boolean_schemas(value),
        KeywordKind::SubschemaMap | KeywordKind::Definitions => {
            if let Value::Object(subschemas) = value {
                subschemas.values_mut().for_each(replace_boolean_schemas);
            }
        }
        _ => {}
    }
}
