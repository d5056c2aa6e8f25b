//! Unparsed JSON values, and a cursor that splits JSON text into them.
//!
//! serde_json validates each value once. Its own `RawValue` would scan a nested value twice at
//! every level.

use std::borrow::Cow;

use serde::de::IgnoredAny;
use serde::ser::Error as _;
use serde::{Serialize, Serializer};
use serde_json::Deserializer;
use serde_json::value::RawValue;

/// For longer strings, serde_json's word-at-a-time scan is faster than a loop over bytes.
const MAX_SHORT_STRING_BYTES: usize = 64;

/// The text of one well-formed JSON value.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RawJson<'a>(&'a str);

impl<'a> RawJson<'a> {
    /// Returns the JSON text, including the quotes of a string.
    pub(crate) fn as_json(self) -> &'a str {
        self.0
    }

    pub(crate) fn is_object(self) -> bool {
        self.0.starts_with('{')
    }

    /// Whether the value is a string or an integer, as request IDs and progress tokens must be.
    pub(crate) fn is_valid_id(self) -> bool {
        self.decode_string().is_some() || self.0.parse::<i128>().is_ok()
    }

    /// Returns the content of a string value. It is copied only if it has escape sequences.
    pub(crate) fn decode_string(self) -> Option<Cow<'a, str>> {
        let content = self.0.strip_prefix('"')?.strip_suffix('"')?;
        if content.contains('\\') {
            serde_json::from_str(self.0).ok().map(Cow::Owned)
        } else {
            Some(Cow::Borrowed(content))
        }
    }

    /// Returns `None` for JSON `null`, and otherwise the value.
    pub(crate) fn into_non_null(self) -> Option<Self> {
        (self.0 != "null").then_some(self)
    }
}

impl Serialize for RawJson<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let value: &RawValue = serde_json::from_str(self.0).map_err(S::Error::custom)?;
        value.serialize(serializer)
    }
}

/// A read position in JSON text. The `read_*` methods return `None` if the text is malformed.
pub(crate) struct JsonCursor<'a> {
    remaining: &'a str,
}

impl<'a> JsonCursor<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        Self { remaining: text }
    }

    /// Skips whitespace and returns the next byte, or `None` at the end of the text.
    pub(crate) fn peek_byte(&mut self) -> Option<u8> {
        let is_significant = |byte| !matches!(byte, b' ' | b'\t' | b'\n' | b'\r');
        let start = self.remaining.bytes().position(is_significant)?;
        self.remaining = &self.remaining[start..];
        self.remaining.bytes().next()
    }

    /// Reads a value of any type.
    pub(crate) fn read_value(&mut self) -> Option<RawJson<'a>> {
        if let Some(string) = self.read_short_string() {
            return Some(RawJson(string));
        }
        let mut values = Deserializer::from_str(self.remaining).into_iter::<IgnoredAny>();
        values.next()?.ok()?;
        let (value, remaining) = self.remaining.split_at_checked(values.byte_offset())?;
        self.remaining = remaining;
        Some(RawJson(value))
    }

    /// Reads an object. `read_member` is called with each key and must read that key's value.
    pub(crate) fn read_object(
        &mut self,
        mut read_member: impl FnMut(&mut Self, &str) -> Option<()>,
    ) -> Option<RawJson<'a>> {
        self.peek_byte()?;
        let start = self.remaining;
        self.read_delimiter(b'{')?;
        let mut has_member = self.peek_byte()? != b'}';
        while has_member {
            let key = match self.read_short_string() {
                Some(quoted) => Cow::Borrowed(&quoted[1..quoted.len() - 1]),
                None => self.read_value()?.decode_string()?,
            };
            self.read_delimiter(b':')?;
            read_member(self, &key)?;
            has_member = self.read_delimiter(b',').is_some();
        }
        self.read_delimiter(b'}')?;
        Some(RawJson(&start[..start.len() - self.remaining.len()]))
    }

    fn read_delimiter(&mut self, expected: u8) -> Option<()> {
        if self.peek_byte()? != expected {
            return None;
        }
        self.remaining = &self.remaining[1..];
        Some(())
    }

    /// Reads a short string without escape sequences, including its quotes. This is the fast path
    /// for most keys and values. For any other value it consumes only whitespace.
    fn read_short_string(&mut self) -> Option<&'a str> {
        if self.peek_byte()? != b'"' {
            return None;
        }
        let content = &self.remaining.as_bytes()[1..];
        let length = content
            .iter()
            .take(MAX_SHORT_STRING_BYTES)
            .position(|byte| matches!(byte, b'"' | b'\\' | ..b' '))?;
        if content[length] != b'"' {
            return None;
        }
        let (string, remaining) = self.remaining.split_at(length + 2);
        self.remaining = remaining;
        Some(string)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[rustfmt::skip]
    const FRAGMENTS: [&str; 18] = [
        "{", "}", "{", "}", ":", ":", ",", " ", "\u{c}", "\"", "\\", "\"k\"", "\"k\":",
        "\"\\u00e9\"", "1", "-", "[", "]",
    ];

    fn parse_whole_object(text: &str) -> Option<&str> {
        let mut cursor = JsonCursor::new(text);
        let object = cursor.read_object(|cursor, _| cursor.read_value().map(|_| ()))?;
        cursor.peek_byte().is_none().then_some(object.as_json())
    }

    #[test]
    fn accepts_the_same_objects_as_serde_json() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut accepted_count = 0;
        for _ in 0..100_000 {
            let members: String = (0..rng.usize(..7))
                .map(|_| FRAGMENTS[rng.usize(..FRAGMENTS.len())])
                .collect();
            let text = format!(" {{{members}}}");
            let actual = parse_whole_object(&text);
            let expected = serde_json::from_str(&text).ok().map(RawValue::get);
            assert_eq!(actual, expected, "{text}");
            if actual.is_some() && members.contains(':') {
                accepted_count += 1;
            }
        }
        assert!(accepted_count > 100, "{accepted_count}");
    }
}
