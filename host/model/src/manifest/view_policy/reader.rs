//! Reads the fields of a view policy, and records errors instead of stopping at the first.

use serde::de::DeserializeOwned;

use crate::{
    diagnostics::Diagnostics,
    extension_json::merge_aliases,
    json::{JsonObject, take_member},
    settings::PlaceholderResolver,
};

const MAX_LIST_ENTRIES: usize = 256;

/// Validates a string whose placeholders are resolved.
type ValueParser<T> = fn(&str) -> anyhow::Result<T>;

/// Each method records an invalid value in `errors`, and then treats that value as absent.
pub(super) struct PolicyFieldReader<'a> {
    pub(super) location: &'a str,
    pub(super) placeholders: PlaceholderResolver<'a>,
    pub(super) errors: &'a mut Diagnostics,
}

impl PolicyFieldReader<'_> {
    /// Removes `key` from `object`, and returns its value.
    pub(super) fn take_member<T: DeserializeOwned>(
        &mut self,
        object: &mut JsonObject,
        key: &str,
    ) -> Option<T> {
        self.errors
            .record_error(self.location, take_member(object, key))?
    }

    /// Returns the value of `field`, given the `values` of its aliases, which must be equal.
    pub(super) fn merge_aliases<T: PartialEq>(
        &mut self,
        field: &str,
        values: impl IntoIterator<Item = Option<T>>,
    ) -> Option<T> {
        self.errors
            .record_error(self.location, merge_aliases(field, values))?
    }

    /// Resolves the placeholders in `text`, and parses the result.
    pub(super) fn parse_value<T>(
        &mut self,
        field: &str,
        text: Option<&str>,
        parser: ValueParser<T>,
    ) -> Option<T> {
        let result = self
            .placeholders
            .resolve_placeholders(text?)
            .and_then(|text| parser(&text));
        self.errors
            .record_error(format_args!("{}, {field}", self.location), result)
    }

    /// Applies [`Self::parse_value`] to each entry of `list`, and returns the valid ones.
    pub(super) fn parse_list<T>(
        &mut self,
        field: &str,
        list: Option<Vec<String>>,
        parser: ValueParser<T>,
    ) -> Option<Vec<T>> {
        let list = list?;
        if list.len() > MAX_LIST_ENTRIES {
            self.errors.add_message(
                format_args!("{}, {field}", self.location),
                format_args!("it has more than {MAX_LIST_ENTRIES} entries; use a wildcard"),
            );
        }
        let mut values = Vec::new();
        for entry in list.iter().take(MAX_LIST_ENTRIES) {
            if let Some(value) = self.parse_value(field, Some(entry), parser) {
                values.push(value);
            }
        }
        Some(values)
    }
}
