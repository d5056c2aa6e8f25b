//! Validates the fields that MCP defines. Clients reject a whole list or result if one is invalid.

use std::sync::LazyLock;

use anyhow::ensure;
use regex::Regex;
use serde_json::Value;

use crate::json::JsonObject;

/// The constraint on one optional field.
struct FieldRule {
    key: &'static str,
    /// Describes the valid values, for the error message.
    expected: &'static str,
    is_valid: fn(&Value) -> bool,
}

impl FieldRule {
    const fn for_string(key: &'static str) -> Self {
        Self {
            key,
            expected: "a string",
            is_valid: Value::is_string,
        }
    }

    const fn for_boolean(key: &'static str) -> Self {
        Self {
            key,
            expected: "true or false",
            is_valid: Value::is_boolean,
        }
    }
}

const TOP_LEVEL_RULES: &[FieldRule] = &[
    FieldRule::for_string("title"),
    FieldRule::for_string("description"),
    FieldRule::for_string("mimeType"),
    FieldRule {
        key: "size",
        expected: "a number of bytes",
        is_valid: Value::is_u64,
    },
    FieldRule {
        key: "icons",
        expected: "a list of objects that have a `src`",
        is_valid: |icons| is_array_of(icons, |icon| !icon["src"].is_null()),
    },
    FieldRule {
        key: "annotations",
        expected: "an object",
        is_valid: Value::is_object,
    },
];

const ICON_RULES: &[FieldRule] = &[
    FieldRule {
        key: "src",
        expected: "an https or data:image URL",
        is_valid: |source| source.as_str().is_some_and(is_icon_url),
    },
    FieldRule::for_string("mimeType"),
    FieldRule {
        key: "sizes",
        expected: r#"a list like ["48x48"]"#,
        is_valid: |sizes| is_array_of(sizes, Value::is_string),
    },
    FieldRule {
        key: "theme",
        expected: r#""light" or "dark""#,
        is_valid: |theme| theme == "light" || theme == "dark",
    },
];

const ANNOTATION_RULES: &[FieldRule] = &[
    FieldRule::for_string("title"),
    FieldRule::for_boolean("readOnlyHint"),
    FieldRule::for_boolean("destructiveHint"),
    FieldRule::for_boolean("idempotentHint"),
    FieldRule::for_boolean("openWorldHint"),
    FieldRule {
        key: "audience",
        expected: r#"a list of "user" and "assistant""#,
        is_valid: |roles| is_array_of(roles, |role| role == "user" || role == "assistant"),
    },
    FieldRule {
        key: "priority",
        expected: "a number from 0 to 1",
        is_valid: |priority| matches!(priority.as_f64(), Some(0.0..=1.0)),
    },
    FieldRule {
        key: "lastModified",
        expected: "a time like 2026-01-31T12:00:00Z",
        is_valid: |time| time.as_str().is_some_and(is_timestamp),
    },
];

/// Validates the standard members of `fields`, and of its annotations and icons.
///
/// Also removes null members from those objects, because clients do not treat null as absent.
///
/// # Errors
///
/// Fails at the first invalid field, with a message that names it and its valid values.
pub fn validate_standard_fields(fields: &mut JsonObject) -> anyhow::Result<()> {
    apply_rules(TOP_LEVEL_RULES, "", fields)?;
    if let Some(Value::Object(annotations)) = fields.get_mut("annotations") {
        apply_rules(ANNOTATION_RULES, "annotations.", annotations)?;
    }
    if let Some(Value::Array(icons)) = fields.get_mut("icons") {
        for icon in icons.iter_mut().filter_map(Value::as_object_mut) {
            apply_rules(ICON_RULES, "icons[].", icon)?;
        }
    }
    Ok(())
}

fn apply_rules(
    rules: &[FieldRule],
    path_prefix: &str,
    object: &mut JsonObject,
) -> anyhow::Result<()> {
    object.retain(|_, value| !value.is_null());
    for rule in rules {
        ensure!(
            object.get(rule.key).is_none_or(rule.is_valid),
            "`{path_prefix}{}` must be {}",
            rule.key,
            rule.expected
        );
    }
    Ok(())
}

fn is_array_of(value: &Value, is_valid_item: fn(&Value) -> bool) -> bool {
    value
        .as_array()
        .is_some_and(|items| items.iter().all(is_valid_item))
}

fn is_icon_url(url: &str) -> bool {
    url.starts_with("https://") || url.starts_with("data:image/")
}

/// Returns whether `text` is an RFC 3339 timestamp that is not a leap second.
fn is_timestamp(text: &str) -> bool {
    static TIMESTAMP_REGEX: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = concat!(
            r"(?-u)^([\d-]{10}T\d\d:\d\d:[0-5]\d)",  // The date and time.
            r"(?:\.\d+)?",                           // The fraction of a second.
            r"(?:Z|[+-](?:[01]\d|2[0-3]):[0-5]\d)$", // The UTC offset.
        );
        Regex::new(pattern).expect("the pattern is valid")
    });
    TIMESTAMP_REGEX
        .captures(text)
        .is_some_and(|captures| humantime::parse_rfc3339_weak(&captures[1]).is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn timestamp_requires_a_valid_date_seconds_and_an_offset() {
        assert!(is_timestamp("2024-02-29T23:59:59Z"));
        assert!(is_timestamp("2026-01-31T12:00:00.125+05:30"));
        for text in [
            "2026-01-31",
            "2026-01-31T12:00:00",
            "2026-02-30T12:00:00Z",
            "2026-01-31T23:59:60Z",
            "today",
        ] {
            assert!(!is_timestamp(text), "{text}");
        }
    }
}
