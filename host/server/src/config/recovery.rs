//! Reads what it can from a configuration file that has syntax errors. The result is used only to
//! revoke access.

use serde::Deserialize;
use toml::de::{DeTable, DeValue, ValueDeserializer};
use toml::{Table, Value};

/// Returns the tables and values of `text` that precede and follow its syntax errors, or `None` if
/// no table has any content.
pub(super) fn recover_document(text: &str) -> Option<Table> {
    let (document, _errors) = DeTable::parse_recoverable(text);
    let document = convert_table(document.into_inner());
    let has_content = document
        .values()
        .filter_map(Value::as_table)
        .any(|table| !table.is_empty());
    has_content.then_some(document)
}

/// Omits each value that is not valid TOML.
fn convert_table(entries: DeTable<'_>) -> Table {
    let mut table = Table::new();
    for (key, value) in entries {
        let key = key.into_inner().into_owned();
        if let DeValue::Table(members) = value.get_ref() {
            table.insert(key, convert_table(members.clone()).into());
        } else if let Ok(value) = Value::deserialize(ValueDeserializer::from(value)) {
            table.insert(key, value);
        }
    }
    table
}

/// Returns whether `text` has `apps.NAME` for `app_name` outside a comment. If the recovered
/// document lacks that app, a syntax error has hidden its table, and it is not removed.
pub(super) fn mentions_app(text: &str, app_name: &str) -> bool {
    let expected_key = format!("apps.{app_name}");
    let is_name_character = |character: char| character.is_ascii_alphanumeric() || character == '-';
    text.lines().any(|line| {
        let (code, _comment) = line.split_once('#').unwrap_or((line, ""));
        let code = code.replace(['"', '\'', ' '], "");
        let mut suffixes = code.split(&expected_key).skip(1);
        suffixes.any(|suffix| !suffix.starts_with(is_name_character))
    })
}
