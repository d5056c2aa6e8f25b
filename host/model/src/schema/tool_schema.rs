//! A tool's JSON Schema, which is validated when the app loads and compiled at its first use.

use std::sync::OnceLock;

use anyhow::{bail, ensure};
use jsonschema::Draft;
use serde_json::Value;

use super::{
    complexity::{MAX_PATTERN_BYTES, measure_complexity},
    normalize::normalize_schema,
    validator::{SchemaValidator, compile_schema},
};
use crate::{json::parse_object, ledger::LedgerReservation};

const MAX_SCHEMA_BYTES: usize = 256 << 10;
/// Bounds the steps of one validation: at worst, the schema's weight times the input's size.
const MAX_VALIDATION_COST: usize = 1 << 32;
/// The estimated steps to compile one byte of a schema's text.
const COMPILE_COST_PER_SCHEMA_BYTE: usize = 256;
/// The estimated steps to build one byte of a compiled pattern.
const COMPILE_COST_PER_PATTERN_BYTE: usize = 8;
/// The estimated memory of one compiled subschema, without its text and its locations.
const COMPILED_BYTES_PER_SUBSCHEMA: usize = 512;
/// The estimated memory for each byte of a schema's text, which compiling parses into a tree.
const COMPILED_BYTES_PER_SCHEMA_BYTE: usize = 32;
/// A compiled schema stores the JSON pointer of each keyword, so one long key above many
/// subschemas would be copied for each of them.
const MAX_POINTER_BYTES: usize = 32 << 20;

/// A valid JSON Schema of bounded complexity, with no external references.
#[derive(Debug)]
pub struct ToolSchema {
    text: Box<str>,
    describes_object: bool,
    /// An upper bound on the validation steps per byte of input.
    weight: usize,
    pattern_bytes: usize,
    /// The estimated memory of the compiled schema.
    compiled_bytes: usize,
    /// The charge for `compiled_bytes`, which lasts as long as `validator`.
    reservation: OnceLock<Box<LedgerReservation>>,
    /// Initialized by the first validation, while concurrent ones wait. It is boxed so that an
    /// unused schema stays small.
    validator: OnceLock<Box<Result<SchemaValidator, String>>>,
}

impl ToolSchema {
    /// The maximum estimated memory of the compiled patterns of one app, in bytes.
    pub const MAX_PATTERN_BYTES: usize = MAX_PATTERN_BYTES;

    /// Parses `text`, and rewrites constructs that major clients reject into equivalent ones.
    ///
    /// # Errors
    ///
    /// Fails if `text` is larger than 256 KiB or is not a JSON object.
    pub fn parse_normalized(text: &str) -> anyhow::Result<Value> {
        ensure!(
            text.len() <= MAX_SCHEMA_BYTES,
            "it is larger than {} KiB; simplify it",
            MAX_SCHEMA_BYTES >> 10
        );
        let mut schema = Value::Object(parse_object("it", Some(text))?);
        normalize_schema(&mut schema);
        Ok(schema)
    }

    /// Validates a parsed `schema`.
    ///
    /// # Errors
    ///
    /// Fails if `schema` has an unknown dialect, violates its metaschema, has an invalid pattern or
    /// reference, or is too complex.
    pub fn new(schema: &Value) -> anyhow::Result<Self> {
        ensure!(
            Draft::Draft202012.detect(schema) != Draft::Unknown,
            "the dialect {} is not supported; remove `$schema` to use 2020-12",
            schema["$schema"]
        );
        if let Err(error) = jsonschema::meta::validate(schema) {
            bail!("at \"{}\": {error}", error.instance_path());
        }
        let complexity = measure_complexity(schema)?;
        let pointer_bytes = sum_pointer_lengths(schema, 0);
        ensure!(
            pointer_bytes <= MAX_POINTER_BYTES,
            "the JSON pointers of its values total more than {} MiB; shorten its keys",
            MAX_POINTER_BYTES >> 20
        );
        if complexity.may_fail_to_compile {
            compile_schema(schema).map_err(anyhow::Error::msg)?;
        }
        let text = schema.to_string();
        let validator_bytes = complexity.weight * COMPILED_BYTES_PER_SUBSCHEMA
            + complexity.pattern_bytes
            + pointer_bytes;
        Ok(Self {
            // A schema with branches is compiled a second time, for its error messages.
            compiled_bytes: 2 * validator_bytes + text.len() * COMPILED_BYTES_PER_SCHEMA_BYTE,
            reservation: OnceLock::new(),
            text: text.into(),
            describes_object: schema["type"] == "object",
            weight: complexity.weight,
            pattern_bytes: complexity.pattern_bytes,
            validator: OnceLock::new(),
        })
    }

    /// Returns a warning if major clients reject a tool that has the valid input schema `schema`.
    pub fn find_input_warning(schema: &Value) -> Option<String> {
        let keyword = ["anyOf", "oneOf", "allOf"]
            .into_iter()
            .find(|keyword| schema.get(keyword).is_some())?;
        Some(format!(
            "its inputSchema has `{keyword}` at the root, which major clients reject; move it \
             into a property"
        ))
    }

    /// Returns the schema's JSON text, as it is published.
    #[inline]
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Returns whether the root has `"type": "object"`.
    #[inline]
    pub fn describes_object(&self) -> bool {
        self.describes_object
    }

    /// Returns the estimated memory of the schema's compiled patterns, in bytes.
    pub fn pattern_bytes(&self) -> usize {
        self.pattern_bytes
    }

    /// Charges the memory of the compiled schema, unless it is already charged. Call this before
    /// [`validate_json`](Self::validate_json), which compiles the schema. `reserve_memory` gets the
    /// size in bytes.
    ///
    /// # Errors
    ///
    /// Returns the error of `reserve_memory`.
    #[inline]
    pub fn reserve_compiled_memory<E>(
        &self,
        reserve_memory: impl FnOnce(usize) -> Result<LedgerReservation, E>,
    ) -> Result<(), E> {
        if self.reservation.get().is_none() {
            let reservation = reserve_memory(self.compiled_bytes)?;
            // If a concurrent call has charged the schema, this reservation is released.
            let _ = self.reservation.set(Box::new(reservation));
        }
        Ok(())
    }

    /// Returns an upper bound on the steps that [`validate_json`](Self::validate_json) takes for
    /// `json`, including compilation if the schema has not been used yet.
    #[inline]
    pub fn estimate_cost(&self, json: &str) -> usize {
        let validation_cost = self.weight.saturating_mul(json.len());
        if self.validator.get().is_some() {
            return validation_cost;
        }
        let compilation_cost = self.text.len() * COMPILE_COST_PER_SCHEMA_BYTE
            + self.pattern_bytes * COMPILE_COST_PER_PATTERN_BYTE;
        validation_cost.saturating_add(compilation_cost)
    }

    /// Validates the text `json` against the schema.
    ///
    /// # Errors
    ///
    /// Fails if `json` is not JSON, does not match, or would be too expensive to validate. The
    /// message gives the location of a mismatch, and quotes no value from `json`.
    pub fn validate_json(&self, json: &str) -> Result<(), String> {
        if self.weight.saturating_mul(json.len()) > MAX_VALIDATION_COST {
            return Err(format!(
                "validation cost limit exceeded: schema cost {} x input size {} bytes > \
                 {MAX_VALIDATION_COST}; send a smaller value or simplify the schema",
                self.weight,
                json.len()
            ));
        }
        let validator = self
            .validator
            .get_or_init(|| Box::new(SchemaValidator::new(&self.text)));
        match validator.as_ref() {
            Ok(validator) => validator.validate_json(json),
            Err(compile_error) => Err(compile_error.clone()),
        }
    }
}

/// Sums the lengths of the JSON pointers of `value` and its descendants. `pointer_length` is that
/// of `value`. Array indexes are short, so they are ignored.
fn sum_pointer_lengths(value: &Value, pointer_length: usize) -> usize {
    let descendant_lengths = match value {
        Value::Object(members) => members
            .iter()
            .map(|(key, member)| sum_pointer_lengths(member, pointer_length + 1 + key.len()))
            .sum(),
        Value::Array(items) => items
            .iter()
            .map(|item| sum_pointer_lengths(item, pointer_length + 1))
            .sum(),
        _ => 0,
    };
    pointer_length + descendant_lengths
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn rejects_references_that_expand_exponentially() {
        let mut definitions = serde_json::Map::new();
        for level in 0..30 {
            let reference = json!({"$ref": format!("#/$defs/d{}", level + 1)});
            definitions.insert(
                format!("d{level}"),
                json!({"allOf": [reference, reference]}),
            );
        }
        definitions.insert("d30".into(), json!({}));
        let schema = json!({"$ref": "#/$defs/d0", "$defs": definitions});
        let error = ToolSchema::new(&schema).unwrap_err();
        assert!(
            error.to_string().contains("expands to more than"),
            "{error}"
        );
    }

    #[test]
    fn rejects_a_long_key_above_many_subschemas() {
        let branches = vec![json!({"minimum": 1}); 1000];
        let schema = json!({"properties": {"k".repeat(100_000): {"allOf": branches}}});
        let error = ToolSchema::new(&schema).unwrap_err();
        assert!(error.to_string().contains("shorten its keys"), "{error}");
    }

    #[test]
    fn validation_error_quotes_no_value() {
        let schema = ToolSchema::new(&json!({"properties": {"pin": {"type": "integer"}}})).unwrap();
        assert_eq!(
            schema.validate_json(r#"{"pin":"hunter2"}"#).unwrap_err(),
            r#"at /pin: value is not of type "integer""#
        );
    }
}
