//! Validates values against a compiled schema, and locates a mismatch at a bounded cost.

use std::sync::Arc;

use jsonschema::json::JsonText;
use serde_json::{Value, json};

use super::pattern::build_pattern_options;
use crate::diagnostics::sanitize_text;

type CompiledSchema = jsonschema::Validator<JsonText>;

#[derive(Debug)]
pub(super) struct SchemaValidator {
    /// Decides whether a value is valid.
    validator: Arc<CompiledSchema>,
    /// Produces the error for an invalid value. `None` if that error could be incorrect.
    ///
    /// To report a failed `anyOf` or `oneOf`, the library collects every error of every branch,
    /// which can be billions for a small value. In this copy of the schema, each branch reports
    /// only that it failed.
    error_validator: Option<Arc<CompiledSchema>>,
}

impl SchemaValidator {
    /// Compiles the schema in `text`.
    pub(super) fn new(text: &str) -> Result<Self, String> {
        let mut schema = serde_json::from_str(text).map_err(|error| error.to_string())?;
        let validator = Arc::new(compile_schema(&schema)?);
        let has_branches = suppress_branch_errors(&mut schema);
        let error_validator = if !has_branches {
            Some(Arc::clone(&validator))
        } else if text.contains("\"unevaluated") {
            // The `unevaluated*` keywords depend on the branches' annotations, which `not` drops.
            None
        } else {
            // Compilation fails if a reference points into a branch.
            compile_schema(&schema).ok().map(Arc::new)
        };
        Ok(Self {
            validator,
            error_validator,
        })
    }

    /// Validates the text `json`. The error locates the mismatch, and quotes no value from `json`.
    pub(super) fn validate_json(&self, json: &str) -> Result<(), String> {
        let document =
            JsonText::parse(json.as_bytes()).map_err(|error| format!("not valid JSON: {error}"))?;
        if self.validator.is_valid(document.root()) {
            return Ok(());
        }
        let error = self
            .error_validator
            .as_ref()
            .and_then(|validator| validator.validate(document.root()).err());
        let Some(error) = error else {
            return Err("the value is not one that the schema allows".into());
        };
        let message = match error.instance_path().as_str() {
            "" => sanitize_text(error.masked()),
            path => sanitize_text(format_args!("at {path}: {}", error.masked())),
        };
        Err(message)
    }
}

/// Compiles `schema` with bounded patterns, and without fetching any reference.
pub(super) fn compile_schema(schema: &Value) -> Result<CompiledSchema, String> {
    jsonschema::options_for::<JsonText>()
        .offline()
        .with_pattern_options(build_pattern_options())
        .build(schema)
        .map_err(|error| error.to_string())
}

/// Wraps each `anyOf` and `oneOf` branch in a double negation, and returns whether there is any.
///
/// Visits all of `value`, because a reference can use any part of it as a schema.
fn suppress_branch_errors(value: &mut Value) -> bool {
    let mut has_branches = false;
    match value {
        Value::Object(members) => {
            for (key, member) in members {
                has_branches |= suppress_branch_errors(member);
                if matches!(key.as_str(), "anyOf" | "oneOf")
                    && let Value::Array(branches) = member
                {
                    has_branches = true;
                    for branch in branches {
                        *branch = json!({"not": {"not": branch.take()}});
                    }
                }
            }
        }
        Value::Array(items) => {
            for item in items {
                has_branches |= suppress_branch_errors(item);
            }
        }
        _ => {}
    }
    has_branches
}

#[cfg(test)]
mod tests {
    use super::*;

    fn validate_against(schema: &Value, json: &str) -> Result<(), String> {
        SchemaValidator::new(&schema.to_string())
            .unwrap()
            .validate_json(json)
    }

    #[test]
    fn reports_a_deep_mismatch_in_a_schema_that_branches_at_every_level() {
        let branch = json!({"type": "array", "items": {"$ref": "#"}});
        let nested_arrays = format!("{}1{}", "[".repeat(100), "]".repeat(100));
        for (keyword, expected_message) in [
            ("anyOf", "'anyOf'"),
            ("oneOf", "'oneOf'"),
            ("allOf", r#"not of type "array""#),
        ] {
            let schema = json!({keyword: [branch, branch, branch]});
            let error = validate_against(&schema, &nested_arrays).unwrap_err();
            assert!(error.contains(expected_message), "{keyword}");
        }
    }

    #[test]
    fn reports_the_location_in_a_schema_with_branches() {
        let schema = json!({
            "properties": {
                "a": {"anyOf": [{"type": "string"}, {"type": "null"}]},
                "b": {"minimum": 1},
            },
        });
        for (json, expected_prefix) in [
            (r#"{"a":1}"#, "at /a: "),
            (r#"{"a":null,"b":0}"#, "at /b: "),
        ] {
            let error = validate_against(&schema, json).unwrap_err();
            assert!(error.starts_with(expected_prefix), "{error}");
        }
    }

    #[test]
    fn omits_the_cause_if_it_could_be_incorrect() {
        let branches = json!([{"properties": {"a": {"type": "integer"}}}]);
        for schema in [
            json!({"anyOf": branches, "unevaluatedProperties": false}),
            json!({"anyOf": branches, "additionalProperties": {"$ref": "#/anyOf/0/properties/a"}}),
        ] {
            assert_eq!(validate_against(&schema, r#"{"a":1}"#), Ok(()));
            assert_eq!(
                validate_against(&schema, r#"{"a":1,"b":""}"#).unwrap_err(),
                "the value is not one that the schema allows"
            );
        }
    }
}
