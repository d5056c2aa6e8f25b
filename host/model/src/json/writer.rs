//! Builds JSON text in one buffer, without an intermediate tree.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;

/// The maximum number of bytes that one call to the SIMD escaper receives.
const ESCAPE_CHUNK_BYTES: usize = 2048;
/// The escaper reserves this multiple of its input, since one byte can become `\u0000`.
const MAX_ESCAPE_EXPANSION: usize = 6;

/// An append-only buffer of JSON text.
///
/// The writer does not track structure: the caller writes the punctuation with
/// [`write_raw`](Self::write_raw).
#[derive(Debug, Default)]
pub struct JsonWriter {
    buffer: Vec<u8>,
}

impl JsonWriter {
    /// Creates an empty writer, without allocating.
    #[inline]
    pub fn new() -> Self {
        Self::default()
    }

    /// Creates an empty writer that can take `capacity` bytes without reallocating.
    #[inline]
    pub fn with_capacity(capacity: usize) -> Self {
        Self::from(Vec::with_capacity(capacity))
    }

    /// Returns the text written so far.
    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        &self.buffer
    }

    /// Returns the text, without copying it.
    #[inline]
    pub fn into_bytes(self) -> Vec<u8> {
        self.buffer
    }

    /// Returns the buffer, for encoders that append to it directly.
    #[inline]
    pub fn buffer_mut(&mut self) -> &mut Vec<u8> {
        &mut self.buffer
    }

    /// Returns the number of bytes written.
    #[inline]
    pub fn len(&self) -> usize {
        self.buffer.len()
    }

    /// Returns whether nothing has been written.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.buffer.is_empty()
    }

    /// Reserves capacity for at least `additional` more bytes.
    #[inline]
    pub fn reserve(&mut self, additional: usize) {
        self.buffer.reserve(additional);
    }

    /// Discards everything after the first `length` bytes.
    #[inline]
    pub fn truncate(&mut self, length: usize) {
        self.buffer.truncate(length);
    }

    /// Appends `json` unchanged. It must already be encoded.
    #[inline]
    pub fn write_raw(&mut self, json: impl AsRef<[u8]>) -> &mut Self {
        self.buffer.extend_from_slice(json.as_ref());
        self
    }

    /// Appends `text` as a JSON string.
    #[inline]
    pub fn write_string(&mut self, text: &str) -> &mut Self {
        self.write_raw("\"");
        // Escaping in chunks limits the escaper's worst-case reservation to that of one chunk.
        let chunk_reservation = MAX_ESCAPE_EXPANSION * text.len().min(ESCAPE_CHUNK_BYTES);
        self.reserve(text.len() + text.len() / 8 + chunk_reservation);
        let mut remaining = text;
        while !remaining.is_empty() {
            let chunk_end = remaining.floor_char_boundary(ESCAPE_CHUNK_BYTES);
            self.write_escaped_chunk(&remaining[..chunk_end]);
            remaining = &remaining[chunk_end..];
        }
        self.write_raw("\"")
    }

    /// Appends `chunk`, escaped and without quotes. The buffer must not be empty.
    ///
    /// The escaper always writes both quotes. To avoid shifting its output, the opening quote
    /// temporarily replaces the buffer's last byte.
    #[inline]
    fn write_escaped_chunk(&mut self, chunk: &str) {
        let last_index = self.buffer.len() - 1;
        let last_byte = self.buffer[last_index];
        self.buffer.truncate(last_index);
        json_escape_simd::escape_into(chunk, &mut self.buffer);
        self.buffer[last_index] = last_byte;
        // Removes the closing quote.
        self.buffer.pop();
    }

    /// Appends `bytes` as a JSON string in base64.
    pub fn write_base64(&mut self, bytes: &[u8]) -> &mut Self {
        self.write_raw("\"")
            .write_raw(BASE64_STANDARD.encode(bytes))
            .write_raw("\"")
    }

    /// Appends the serialization of `value`.
    ///
    /// # Panics
    ///
    /// Panics if `value` has no JSON form, such as a map whose keys are not strings.
    #[inline]
    pub fn write_value(&mut self, value: &(impl Serialize + ?Sized)) -> &mut Self {
        serde_json::to_writer(&mut self.buffer, value).expect("the value is serializable as JSON");
        self
    }

    /// Appends `,"_meta":{…}` with `members`, or nothing if `members` is empty.
    ///
    /// `members` has the format of [`JsonMembers`](super::JsonMembers).
    #[inline]
    pub fn write_meta(&mut self, members: &str) -> &mut Self {
        if let Some(members) = members.strip_prefix(',') {
            self.write_raw(r#","_meta":{"#)
                .write_raw(members)
                .write_raw("}");
        }
        self
    }

    /// Appends an array, and calls `write_item` to encode each of `items`.
    ///
    /// # Errors
    ///
    /// Returns the first error of `write_item`, and leaves the array incomplete.
    #[inline]
    pub fn write_array<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut write_item: impl FnMut(&mut Self, T) -> anyhow::Result<()>,
    ) -> anyhow::Result<&mut Self> {
        self.write_raw("[");
        for (index, item) in items.into_iter().enumerate() {
            if index > 0 {
                self.write_raw(",");
            }
            write_item(self, item)?;
        }
        Ok(self.write_raw("]"))
    }
}

impl From<Vec<u8>> for JsonWriter {
    /// Creates a writer that appends to `buffer`.
    #[inline]
    fn from(buffer: Vec<u8>) -> Self {
        Self { buffer }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    #[test]
    fn string_escaping_matches_serde_json_across_chunk_boundaries() {
        const ALPHABET: [char; 8] = ['a', 'a', '"', '\\', '\n', '\0', 'é', '😀'];
        let mut random = fastrand::Rng::with_seed(1);
        for length in (0..40).chain([1000, 2047, 2048, 5000, 20_000]) {
            let text: String = (0..length)
                .map(|_| ALPHABET[random.usize(..ALPHABET.len())])
                .collect();
            let mut writer = JsonWriter::new();
            writer.write_raw("[").write_string(&text);
            let expected = format!("[{}", Value::from(text));
            assert_eq!(writer.as_bytes(), expected.as_bytes());
        }
    }
}
