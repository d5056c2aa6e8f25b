//! Estimates the cost of a schema's regular expression without compiling it.
//!
//! A pattern of a few characters can compile to megabytes, so the estimate must come first.

use anyhow::{Context, ensure};
use fancy_regex::Expr;
use jsonschema::{FancyRegex, PatternOptions};

const MAX_PATTERN_LENGTH: usize = 8 << 10;
const MAX_AUTOMATON_BYTES: usize = 1 << 20;
const MAX_DFA_CACHE_BYTES: usize = 128 << 10;
const MAX_BACKTRACKS: usize = 20_000;

/// The estimated size of an automaton's fixed parts, with a typical share of its cache.
const BASE_AUTOMATON_BYTES: usize = 16 << 10;
/// The estimated size of the states that match one character from a simple class.
const SIMPLE_CLASS_BYTES: usize = 256;
/// The estimated size of the states that match one character from a Unicode table.
const UNICODE_CLASS_BYTES: usize = 48 << 10;
/// The estimated additional size for each byte of a class's source text.
const BYTES_PER_CLASS_SOURCE_BYTE: usize = 32;
/// The estimated matching steps per byte of input for the simplest pattern.
const BASE_STEPS_PER_BYTE: usize = 20;
/// The estimated matching steps per byte of input in the worst case.
const MAX_STEPS_PER_BYTE: usize = 1000;

/// Returns the regex engine's limits, which the estimates rely on.
pub(super) fn build_pattern_options() -> PatternOptions<FancyRegex> {
    PatternOptions::fancy_regex()
        .backtrack_limit(MAX_BACKTRACKS)
        .size_limit(MAX_AUTOMATON_BYTES)
        .dfa_size_limit(MAX_DFA_CACHE_BYTES)
}

pub(super) struct PatternCost {
    /// The memory of the compiled pattern.
    pub(super) memory_bytes: usize,
    /// The matching steps per byte of input.
    pub(super) steps_per_byte: usize,
}

/// Estimates the cost of `pattern`. Fails if it is too long or is not valid in ECMA-262.
pub(super) fn estimate_pattern_cost(pattern: &str) -> anyhow::Result<PatternCost> {
    ensure!(
        pattern.len() <= MAX_PATTERN_LENGTH,
        "a pattern is longer than {} KiB; shorten it",
        MAX_PATTERN_LENGTH >> 10
    );
    let expression = parse_pattern(pattern).with_context(|| {
        format!("the pattern {pattern:?} is not a regular expression of ECMA-262")
    })?;
    let unrolled_bytes = sum_unrolled_leaves(&expression, estimate_leaf_bytes);
    if expression.has_descendant_or_self(requires_backtracking) {
        // The backtracking engine may compile each node to a separate automaton.
        let automata_bytes = count_nodes(&expression) * (BASE_AUTOMATON_BYTES / 4);
        return Ok(PatternCost {
            memory_bytes: unrolled_bytes.saturating_add(automata_bytes),
            steps_per_byte: MAX_STEPS_PER_BYTE,
        });
    }
    let leaf_count = sum_unrolled_leaves(&expression, |_| 1);
    Ok(PatternCost {
        memory_bytes: BASE_AUTOMATON_BYTES + unrolled_bytes.min(MAX_AUTOMATON_BYTES),
        steps_per_byte: (BASE_STEPS_PER_BYTE + leaf_count / 4).min(MAX_STEPS_PER_BYTE),
    })
}

fn parse_pattern(pattern: &str) -> Option<Expr> {
    let translated = jsonschema_regex::to_rust_regex(pattern).ok()?;
    let expression = Expr::parse_tree(&translated).ok()?.expr;
    // Subroutine calls are an extension of the engine, which compiles them by copying their target.
    if expression.has_descendant_or_self(|node| matches!(node, Expr::SubroutineCall(_))) {
        return None;
    }
    Some(expression)
}

fn requires_backtracking(node: &Expr) -> bool {
    !matches!(
        node,
        Expr::Empty
            | Expr::Any { .. }
            | Expr::Assertion(_)
            | Expr::Literal { .. }
            | Expr::Delegate { .. }
            | Expr::Concat(_)
            | Expr::Alt(_)
            | Expr::Group(_)
            | Expr::Repeat { .. }
    )
}

fn count_nodes(expression: &Expr) -> usize {
    1 + expression.children_iter().map(count_nodes).sum::<usize>()
}

/// Sums `measure_leaf` over the leaves of `expression`, with each counted repetition unrolled.
fn sum_unrolled_leaves(expression: &Expr, measure_leaf: fn(&Expr) -> usize) -> usize {
    let sum_per_repetition = expression
        .children_iter()
        .map(|child| sum_unrolled_leaves(child, measure_leaf))
        .reduce(usize::saturating_add)
        .unwrap_or_else(|| measure_leaf(expression));
    let repetition_count = match *expression {
        // An unbounded repetition compiles to its minimum number of copies and a loop.
        Expr::Repeat {
            lo, hi: usize::MAX, ..
        } => lo,
        Expr::Repeat { hi, .. } => hi,
        _ => 1,
    };
    sum_per_repetition.saturating_mul(repetition_count.max(1))
}

fn estimate_leaf_bytes(leaf: &Expr) -> usize {
    let Expr::Delegate { inner: class, .. } = leaf else {
        return SIMPLE_CLASS_BYTES;
    };
    let uses_unicode_tables = [r"\p", r"\P", r"\w", r"\W"]
        .iter()
        .any(|escape| class.contains(escape));
    let class_bytes = if uses_unicode_tables {
        UNICODE_CLASS_BYTES
    } else {
        SIMPLE_CLASS_BYTES
    };
    class_bytes + BYTES_PER_CLASS_SOURCE_BYTE * class.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn typical_patterns_have_a_low_cost() {
        for pattern in [
            r"^\d{4}-\d{2}-\d{2}$",
            r"^[\w-]{1,64}$",
            r"^\p{L}+$",
            r"^(?!\.)[a-z.]+@[a-z]+$",
            r"\cJ[^]",
        ] {
            let cost = estimate_pattern_cost(pattern).unwrap();
            assert!(cost.memory_bytes < 128 << 10, "{pattern}");
        }
    }

    #[test]
    fn short_patterns_can_have_a_high_cost() {
        let nested_repetition = estimate_pattern_cost(r"(\p{L}{5}){5}").unwrap();
        assert!(nested_repetition.memory_bytes > MAX_AUTOMATON_BYTES);
        let lookaheads = estimate_pattern_cost(&r"(?=\p{L}{20})".repeat(100)).unwrap();
        assert!(lookaheads.memory_bytes > 64 << 20);
        let backreference = estimate_pattern_cost(r"(a*)*\1b").unwrap();
        assert_eq!(backreference.steps_per_byte, MAX_STEPS_PER_BYTE);
    }
}
