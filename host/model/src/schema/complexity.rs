//! Measures a schema with its references expanded, and rejects one that is too complex.

use std::collections::HashMap;

use anyhow::ensure;
use serde_json::Value;

use super::{keywords::KeywordKind, pattern::estimate_pattern_cost, reference::ReferenceResolver};

/// The maximum estimated memory of the compiled patterns of one app.
pub(super) const MAX_PATTERN_BYTES: usize = 64 << 20;
/// With references, a few lines can expand to billions of subschemas.
const MAX_WEIGHT: usize = 20_000;
const MAX_DEPTH: usize = 128;
/// Comparing a value with this many members of an `enum` weighs as much as one subschema.
const ENUM_MEMBERS_PER_WEIGHT: usize = 16;

/// The estimated cost of using a schema.
pub(super) struct SchemaComplexity {
    /// An upper bound on the validation steps per byte of input: the number of subschemas, with
    /// each reference counted as its target, plus the steps of patterns and enums.
    pub(super) weight: usize,
    /// The estimated memory of the compiled patterns.
    pub(super) pattern_bytes: usize,
    /// Whether the schema has a pattern or a reference. Nothing else can fail to compile in a
    /// schema that is valid against its metaschema.
    pub(super) may_fail_to_compile: bool,
}

/// Measures `schema`. Fails if it exceeds a limit, or has an invalid pattern or reference.
pub(super) fn measure_complexity(schema: &Value) -> anyhow::Result<SchemaComplexity> {
    let mut analyzer = ComplexityAnalyzer {
        root: schema,
        resolver: None,
        weight_by_reference: HashMap::new(),
        pattern_bytes: 0,
        may_fail_to_compile: false,
    };
    let weight = analyzer.measure_schema(schema, 0)?;
    Ok(SchemaComplexity {
        weight,
        pattern_bytes: analyzer.pattern_bytes,
        may_fail_to_compile: analyzer.may_fail_to_compile,
    })
}

/// The state of one traversal. Each `measure_*` method returns a weight.
struct ComplexityAnalyzer<'a> {
    root: &'a Value,
    /// Created at the first reference, since its restrictions apply only to schemas that have one.
    resolver: Option<ReferenceResolver<'a>>,
    weight_by_reference: HashMap<&'a str, usize>,
    pattern_bytes: usize,
    may_fail_to_compile: bool,
}

impl<'a> ComplexityAnalyzer<'a> {
    fn measure_schema(&mut self, schema: &'a Value, depth: usize) -> anyhow::Result<usize> {
        ensure!(
            depth <= MAX_DEPTH,
            "it nests more than {MAX_DEPTH} levels deep; flatten it"
        );
        let mut weight = 1;
        for (keyword, value) in schema.as_object().into_iter().flatten() {
            weight += self.measure_assertion(keyword, value)?;
            weight += self.measure_subschemas(keyword, value, depth + 1)?;
        }
        ensure!(
            weight <= MAX_WEIGHT,
            "it expands to more than {MAX_WEIGHT} subschemas, with its patterns; simplify it"
        );
        Ok(weight)
    }

    /// Measures the comparisons that `keyword` itself makes, excluding its subschemas.
    fn measure_assertion(&mut self, keyword: &str, value: &Value) -> anyhow::Result<usize> {
        match (keyword, value) {
            ("pattern", Value::String(pattern)) => self.measure_pattern(pattern),
            ("patternProperties", Value::Object(subschemas)) => subschemas
                .keys()
                .map(|pattern| self.measure_pattern(pattern))
                .sum(),
            ("enum", Value::Array(members)) => Ok(members.len() / ENUM_MEMBERS_PER_WEIGHT),
            _ => Ok(0),
        }
    }

    /// Measures the subschemas that `keyword` applies, which are at `depth`.
    fn measure_subschemas(
        &mut self,
        keyword: &str,
        value: &'a Value,
        depth: usize,
    ) -> anyhow::Result<usize> {
        match (KeywordKind::from_keyword(keyword), value) {
            (KeywordKind::Reference, Value::String(reference)) => {
                self.measure_reference(reference, depth)
            }
            (KeywordKind::SubschemaMap, Value::Object(subschemas)) => subschemas
                .values()
                .map(|subschema| self.measure_schema(subschema, depth))
                .sum(),
            (KeywordKind::SubschemaArray | KeywordKind::Subschema, Value::Array(subschemas)) => {
                subschemas
                    .iter()
                    .map(|subschema| self.measure_schema(subschema, depth))
                    .sum()
            }
            (KeywordKind::Subschema | KeywordKind::SubschemaOrBoolean, _) => {
                self.measure_schema(value, depth)
            }
            _ => Ok(0),
        }
    }

    fn measure_pattern(&mut self, pattern: &str) -> anyhow::Result<usize> {
        let cost = estimate_pattern_cost(pattern)?;
        self.may_fail_to_compile = true;
        self.pattern_bytes = self.pattern_bytes.saturating_add(cost.memory_bytes);
        ensure!(
            self.pattern_bytes <= MAX_PATTERN_BYTES,
            "its patterns take too much memory; simplify them"
        );
        Ok(cost.steps_per_byte)
    }

    fn measure_reference(&mut self, reference: &'a str, depth: usize) -> anyhow::Result<usize> {
        self.may_fail_to_compile = true;
        if let Some(weight) = self.weight_by_reference.get(reference) {
            return Ok(*weight);
        }
        let resolver = match &self.resolver {
            Some(resolver) => resolver,
            None => self.resolver.insert(ReferenceResolver::new(self.root)?),
        };
        let target = resolver.resolve_reference(reference)?;
        // A recursive reference finds this provisional entry, so it weighs 1.
        self.weight_by_reference.insert(reference, 1);
        let weight = self.measure_schema(target, depth)?;
        self.weight_by_reference.insert(reference, weight);
        Ok(weight)
    }
}
