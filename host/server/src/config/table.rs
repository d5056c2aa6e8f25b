//! Reads a TOML table key by key.
//!
//! A derived parser would stop at the first error. This reader records every error in
//! [`Diagnostics`], so that the operator can fix a file in one pass.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::time::Duration;

use bytesize::ByteSize;
use serde::de::DeserializeOwned;
use toml::Value;
use wasmpane_model::{Diagnostics, Origin};

const MAX_DURATION: Duration = Duration::from_hours(365 * 24);
const MAX_SIZE_BYTES: u64 = 1 << 44;
const MAX_COUNT: usize = 100_000_000;

/// A table that is being read. Each key that is left unread is reported as unknown.
pub(super) struct TableReader<'a> {
    /// The dotted path of the table with a trailing dot, or empty for the root.
    key_prefix: String,
    unread_entries: toml::Table,
    known_keys: Vec<String>,
    diagnostics: &'a mut Diagnostics,
}

impl TableReader<'_> {
    /// Calls `read` with a reader for the root table of `document`.
    pub(super) fn read_document<T>(
        document: toml::Table,
        diagnostics: &mut Diagnostics,
        read: impl FnOnce(&mut TableReader<'_>) -> T,
    ) -> T {
        read_entries(String::new(), document, diagnostics, read)
    }

    /// Calls `read` with a reader for the table at `key`. A missing table is empty.
    pub(super) fn read_table<T>(
        &mut self,
        key: &str,
        read: impl FnOnce(&mut TableReader<'_>) -> T,
    ) -> T {
        let entries = self.read_value(key).unwrap_or_default();
        let key_prefix = format!("{}{key}.", self.key_prefix);
        read_entries(key_prefix, entries, self.diagnostics, read)
    }

    pub(super) fn diagnostics_mut(&mut self) -> &mut Diagnostics {
        self.diagnostics
    }

    /// Records an error for `key`.
    pub(super) fn reject_key(&mut self, key: &str, message: impl Display) {
        let location = format_args!("{}{key}", self.key_prefix);
        self.diagnostics.add_message(location, message);
    }

    /// Returns the value of `result`, or records its error for `key` and returns `None`.
    pub(super) fn record_error<T>(&mut self, key: &str, result: anyhow::Result<T>) -> Option<T> {
        result.map_err(|error| self.reject_key(key, error)).ok()
    }

    /// Returns the value of `key` if it is present and valid.
    pub(super) fn read_value<T: DeserializeOwned>(&mut self, key: &str) -> Option<T> {
        self.known_keys.push(key.into());
        let value = self.unread_entries.remove(key)?;
        self.convert_value(key, value)
    }

    /// Returns the valid elements of the list at `key`. A missing list is empty.
    pub(super) fn read_list<T: DeserializeOwned>(&mut self, key: &str) -> Vec<T> {
        match self.read_value(key) {
            Some(Value::Array(elements)) => elements
                .into_iter()
                .filter_map(|element| self.convert_value(key, element))
                .collect(),
            Some(_) => {
                self.reject_key(key, "expected a list; put the value in [ ]");
                Vec::new()
            }
            None => Vec::new(),
        }
    }

    /// Returns the valid OAuth scopes in the list at `key`. A host scope is not valid.
    pub(super) fn read_scopes(&mut self, key: &str) -> Vec<String> {
        let mut scopes: Vec<String> = self.read_list(key);
        scopes.retain(|scope| {
            self.record_error(key, wasmpane_model::validate_app_scope(scope))
                .is_some()
        });
        scopes
    }

    /// Reads every unread key as a scalar, and returns the values as text.
    pub(super) fn read_text_values(&mut self) -> BTreeMap<String, String> {
        let mut values = BTreeMap::new();
        for key in self.list_unread_keys() {
            if let Some(value) = self.read_scalar_as_text(&key) {
                values.insert(key, value);
            }
        }
        values
    }

    /// Returns the origins in the list at `key`, and records an error for each wildcard.
    pub(super) fn read_exact_origins(&mut self, key: &str) -> Vec<Origin> {
        let mut origins = Vec::new();
        for origin in self.read_list::<Origin>(key) {
            if origin.exact_host().is_some() {
                origins.push(origin);
            } else {
                let message = format_args!("{origin} is a wildcard; list each origin exactly");
                self.reject_key(key, message);
            }
        }
        origins
    }

    /// Returns the keys that are still unread, for a table whose keys the operator chooses.
    pub(super) fn list_unread_keys(&self) -> Vec<String> {
        self.unread_entries.keys().cloned().collect()
    }

    pub(super) fn is_table(&self, key: &str) -> bool {
        self.unread_entries.get(key).is_some_and(Value::is_table)
    }

    /// Returns the string at `key`, or the text of a number, date or boolean.
    pub(super) fn read_scalar_as_text(&mut self, key: &str) -> Option<String> {
        match self.unread_entries.remove(key)? {
            Value::String(text) => Some(text),
            Value::Datetime(date) => Some(date.to_string()),
            Value::Array(_) | Value::Table(_) => {
                self.reject_key(key, "expected one value; write it as a string");
                None
            }
            other => Some(other.to_string()),
        }
    }

    /// Overwrites `field` with the duration at `key`, if that is present and valid.
    pub(super) fn read_duration(&mut self, key: &str, field: &mut Duration) {
        let expected = r#"a time with a unit, from "1ms" to "365d", like "30s""#;
        self.read_into(key, field, parse_duration, expected);
    }

    /// Overwrites `field` with the number of bytes at `key`, if that is present and valid.
    pub(super) fn read_size(&mut self, key: &str, field: &mut usize) {
        let expected = r#"a size from "1B" to "16TiB", like "256MiB""#;
        self.read_into(key, field, parse_size, expected);
    }

    /// Overwrites `field` with the integer at `key`, if that is present and at least `minimum`.
    pub(super) fn read_count(&mut self, key: &str, minimum: usize, field: &mut usize) {
        let parse_count = |value: &Value| {
            let count = usize::try_from(value.as_integer()?).ok()?;
            (minimum..=MAX_COUNT).contains(&count).then_some(count)
        };
        let expected = format!("a whole number from {minimum} to {MAX_COUNT}, with no quotes");
        self.read_into(key, field, parse_count, &expected);
    }

    fn read_into<T>(
        &mut self,
        key: &str,
        field: &mut T,
        parse: impl Fn(&Value) -> Option<T>,
        expected: &str,
    ) {
        let Some(value) = self.read_value::<Value>(key) else {
            return;
        };
        match parse(&value) {
            Some(parsed) => *field = parsed,
            None => self.reject_key(key, format_args!("{value} is not {expected}")),
        }
    }

    fn convert_value<T: DeserializeOwned>(&mut self, key: &str, value: Value) -> Option<T> {
        value
            .try_into()
            .map_err(|error: toml::de::Error| self.reject_key(key, error.message()))
            .ok()
    }
}

fn read_entries<T>(
    key_prefix: String,
    entries: toml::Table,
    diagnostics: &mut Diagnostics,
    read: impl FnOnce(&mut TableReader<'_>) -> T,
) -> T {
    let mut reader = TableReader {
        key_prefix,
        unread_entries: entries,
        known_keys: Vec::new(),
        diagnostics,
    };
    let value = read(&mut reader);
    let known_keys = reader.known_keys.join(", ");
    for key in reader.list_unread_keys() {
        reader.reject_key(
            &key,
            format_args!("unknown key; the keys here are {known_keys}"),
        );
    }
    value
}

fn parse_duration(value: &Value) -> Option<Duration> {
    let duration = humantime::parse_duration(value.as_str()?).ok()?;
    (!duration.is_zero() && duration <= MAX_DURATION).then_some(duration)
}

fn parse_size(value: &Value) -> Option<usize> {
    let size_bytes = match value {
        Value::Integer(size_bytes) => u64::try_from(*size_bytes).ok()?,
        other => other.as_str()?.parse::<ByteSize>().ok()?.as_u64(),
    };
    if !(1..=MAX_SIZE_BYTES).contains(&size_bytes) {
        return None;
    }
    usize::try_from(size_bytes).ok()
}
