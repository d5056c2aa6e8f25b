//! Resolves the references within one schema.
//!
//! Complexity estimates are correct only if the validator resolves each reference to the same
//! target, so a schema in which it might resolve one differently is rejected.

use std::{collections::HashMap, ptr};

use anyhow::{Context, ensure};
use jsonschema::Draft;
use percent_encoding::percent_decode_str;
use serde_json::Value;

/// Maps JSON pointers and anchor names to the subschemas of one schema.
pub(super) struct ReferenceResolver<'a> {
    root: &'a Value,
    anchors: HashMap<&'a str, &'a Value>,
}

impl<'a> ReferenceResolver<'a> {
    /// Indexes the anchors in `root`. Fails if an anchor name is not unique, or if a nested value
    /// changes the base URI or the dialect.
    pub(super) fn new(root: &'a Value) -> anyhow::Result<Self> {
        let id_keyword = match Draft::Draft202012.detect(root) {
            Draft::Draft4 => "id",
            _ => "$id",
        };
        let mut resolver = Self {
            root,
            anchors: HashMap::new(),
        };
        let mut unvisited = vec![root];
        while let Some(value) = unvisited.pop() {
            match value {
                Value::Array(items) => unvisited.extend(items),
                Value::Object(members) => {
                    unvisited.extend(members.values());
                    resolver.index_anchors(value, id_keyword)?;
                }
                _ => {}
            }
        }
        Ok(resolver)
    }

    fn index_anchors(&mut self, schema: &'a Value, id_keyword: &str) -> anyhow::Result<()> {
        let id = schema[id_keyword].as_str().unwrap_or_default();
        let (base_uri, fragment) = id.split_once('#').unwrap_or((id, ""));
        let starts_resource = !base_uri.is_empty() || schema["$schema"].is_string();
        ensure!(
            ptr::eq(schema, self.root) || !starts_resource,
            "an inner `{id_keyword}` or `$schema` changes what its references mean; remove it"
        );
        // Older dialects declare an anchor as the fragment of an ID.
        let names = [
            schema["$anchor"].as_str(),
            schema["$dynamicAnchor"].as_str(),
            Some(fragment),
        ];
        for name in names.into_iter().flatten() {
            if name.is_empty() || name.starts_with('/') {
                continue;
            }
            let previous_target = self.anchors.insert(name, schema);
            ensure!(
                previous_target.is_none_or(|target| ptr::eq(target, schema)),
                "the anchor {name:?} is used twice; rename one"
            );
        }
        Ok(())
    }

    /// Returns the target of `reference`. Fails unless it is a fragment that exists in the schema.
    pub(super) fn resolve_reference(&self, reference: &str) -> anyhow::Result<&'a Value> {
        self.find_target(reference).with_context(|| {
            format!(
                "$ref {reference:?} is not in this schema; nothing is fetched, so put it under \
                 `$defs`"
            )
        })
    }

    fn find_target(&self, reference: &str) -> Option<&'a Value> {
        let fragment = percent_decode_str(reference.strip_prefix('#')?).decode_utf8_lossy();
        self.root
            .pointer(&fragment)
            .or_else(|| self.anchors.get(&*fragment).copied())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn resolves_pointers_and_anchors_of_every_dialect() {
        let schema = json!({
            "$id": "https://a.test/s",
            "$defs": {"a b": {"$anchor": "new"}, "c": {"$id": "#old"}},
        });
        let resolver = ReferenceResolver::new(&schema).unwrap();
        for (reference, name) in [("#/$defs/a%20b", "a b"), ("#new", "a b"), ("#old", "c")] {
            assert_eq!(
                resolver.resolve_reference(reference).unwrap(),
                &schema["$defs"][name]
            );
        }
        assert!(resolver.resolve_reference("#other").is_err());
        assert!(resolver.resolve_reference("other.json#new").is_err());
    }

    #[test]
    fn rejects_ambiguous_targets() {
        let duplicate_anchor = json!({"examples": [{"$anchor": "a"}], "not": {"$anchor": "a"}});
        assert!(ReferenceResolver::new(&duplicate_anchor).is_err());
        let nested_id = json!({"not": {"$id": "inner"}});
        assert!(ReferenceResolver::new(&nested_id).is_err());
    }
}
