//! The file format of `wasmpane data export` and `import`: one JSON object per line and entry.

use anyhow::bail;
use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize};

use crate::namespace::validate_key_length;

const BYTE_ORDER_MARK: char = '\u{feff}';

/// One entry of an export.
pub(crate) struct ExportedEntry {
    /// The user's storage identifier, or empty for the app's shared bucket.
    pub(crate) owner: String,
    pub(crate) key: String,
    pub(crate) value: Vec<u8>,
}

/// The JSON form of an entry. A value is in `text` if it is UTF-8, so that it stays readable, and
/// otherwise in `base64`.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct ExportLine {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    user: String,
    key: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    base64: Option<String>,
}

impl ExportedEntry {
    /// Returns the entry as one line of JSON, without a line terminator.
    pub(crate) fn into_json_line(self) -> serde_json::Result<String> {
        let mut line = ExportLine {
            user: self.owner,
            key: self.key,
            text: None,
            base64: None,
        };
        match String::from_utf8(self.value) {
            Ok(text) => line.text = Some(text),
            Err(error) => line.base64 = Some(BASE64_STANDARD.encode(error.as_bytes())),
        }
        serde_json::to_string(&line)
    }

    /// Parses one line of an export. Returns `None` if the line has only whitespace.
    pub(crate) fn from_json_line(line: &str) -> anyhow::Result<Option<Self>> {
        let json = line.trim_start_matches(BYTE_ORDER_MARK).trim();
        if json.is_empty() {
            return Ok(None);
        }
        let line: ExportLine = serde_json::from_str(json)?;
        validate_key_length(&line.key)?;
        let value = match (line.text, line.base64) {
            (Some(text), None) => text.into_bytes(),
            (None, Some(base64)) => BASE64_STANDARD.decode(base64)?,
            _ => bail!("it needs either `text` or `base64`"),
        };
        Ok(Some(Self {
            owner: line.user,
            key: line.key,
            value,
        }))
    }
}
