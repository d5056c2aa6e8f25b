//! Consumes a JSON object field by field, and records every error instead of stopping at the first.

use std::{cell::RefCell, fmt::Display};

use serde::de::DeserializeOwned;
use serde_json::Value;
use wasmpane_model::{Diagnostics, json::JsonObject};

/// The fields of one JSON object that have not been taken yet.
pub(super) struct FieldReader<'a> {
    remaining: JsonObject,
    /// The path from the root to this object, such as `tools[2]._meta.`.
    path_prefix: String,
    /// The keys that were requested, whether or not they were present.
    known_keys: Vec<&'static str>,
    errors: &'a RefCell<Diagnostics>,
}

impl<'a> FieldReader<'a> {
    /// Creates a reader for the root object. It and its nested readers add to `errors`.
    pub(super) fn new(object: JsonObject, errors: &'a RefCell<Diagnostics>) -> Self {
        Self {
            remaining: object,
            path_prefix: String::new(),
            known_keys: Vec::new(),
            errors,
        }
    }

    pub(super) fn report_error(&self, key: &str, message: impl Display) {
        self.errors
            .borrow_mut()
            .add_message(format_args!("{}{key}", self.path_prefix), message);
    }

    /// Whether `key` is present and not null.
    pub(super) fn has_value(&self, key: &str) -> bool {
        self.remaining
            .get(key)
            .is_some_and(|value| !value.is_null())
    }

    /// Returns `None` if the field is absent or null, or has the wrong type, which is an error.
    pub(super) fn take_optional<T: DeserializeOwned>(&mut self, key: &'static str) -> Option<T> {
        self.known_keys.push(key);
        let value = self.remaining.shift_remove(key)?;
        self.deserialize_or_report::<Option<T>>(key, value)
            .flatten()
    }

    /// Takes a string whose absence is an error. `description` tells the author what to add.
    pub(super) fn take_required(&mut self, key: &'static str, description: &str) -> Option<String> {
        if !self.has_value(key) {
            self.report_error(key, format_args!("missing; add {description}"));
        }
        self.take_optional(key)
    }

    /// Takes a value of any type, and returns it serialized as JSON.
    pub(super) fn take_json_text(&mut self, key: &'static str) -> Option<String> {
        self.take_optional::<Value>(key)
            .map(|value| value.to_string())
    }

    /// Takes a nested object. An absent one is treated as empty.
    pub(super) fn take_object(&mut self, key: &'static str) -> Self {
        let object = self.take_optional(key).unwrap_or_default();
        self.create_nested_reader(object, key)
    }

    /// Takes an array of objects. An absent one is treated as empty.
    pub(super) fn take_objects(&mut self, key: &'static str) -> Vec<Self> {
        let elements: Vec<Value> = self.take_optional(key).unwrap_or_default();
        let mut readers = Vec::new();
        for (index, element) in elements.into_iter().enumerate() {
            let element_key = format!("{key}[{index}]");
            if let Some(object) = self.deserialize_or_report(&element_key, element) {
                readers.push(self.create_nested_reader(object, &element_key));
            }
        }
        readers
    }

    pub(super) fn discard_fields(&mut self, keys: &[&str]) {
        self.remaining
            .retain(|key, _| !keys.contains(&key.as_str()));
    }

    /// Stores the remaining fields of `nested`, if there are any, under `key` again.
    pub(super) fn restore_object(&mut self, key: &'static str, nested: Self) {
        if let Some(object) = nested.into_remaining_object() {
            self.remaining.insert(key.to_owned(), object);
        }
    }

    /// Returns the remaining fields as JSON text, for a WIT `extra` field. `None` if none remain.
    pub(super) fn into_extension_json(self) -> Option<String> {
        self.into_remaining_object()
            .map(|object| object.to_string())
    }

    /// Reports each remaining field as an error, for an object that allows no extensions.
    pub(super) fn reject_unknown_fields(self) {
        let known_keys = self.known_keys.join(", ");
        for key in self.remaining.keys() {
            self.report_error(
                key,
                format_args!("unknown field; the fields here are {known_keys}"),
            );
        }
    }

    /// A key that differs from a known one only in case and separators, such as `input_schema`, is
    /// a misspelling rather than an extension, so it is reported.
    fn into_remaining_object(self) -> Option<Value> {
        for key in self.remaining.keys() {
            let intended_key = self
                .known_keys
                .iter()
                .find(|known| *known != key && normalize_key(known) == normalize_key(key));
            if let Some(intended_key) = intended_key {
                self.report_error(
                    key,
                    format_args!("unknown field; write it as {intended_key:?}"),
                );
            }
        }
        (!self.remaining.is_empty()).then_some(self.remaining.into())
    }

    fn deserialize_or_report<T: DeserializeOwned>(&self, key: &str, value: Value) -> Option<T> {
        match serde_json::from_value(value) {
            Ok(value) => Some(value),
            Err(error) => {
                self.report_error(key, error);
                None
            }
        }
    }

    fn create_nested_reader(&self, object: JsonObject, key: &str) -> Self {
        Self {
            path_prefix: format!("{}{key}.", self.path_prefix),
            ..Self::new(object, self.errors)
        }
    }
}

fn normalize_key(key: &str) -> String {
    key.replace(['_', '-'], "").to_lowercase()
}
