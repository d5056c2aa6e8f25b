//! Masks an app's secrets in text that the app wrote. This prevents accidental leaks only: a
//! malicious app can encode a secret in a form that is not recognized.

use std::borrow::Cow;
use std::ops::Range;

use aho_corasick::Anchored;
use aho_corasick::automaton::Automaton;
use aho_corasick::nfa::contiguous::NFA;
use url::form_urlencoded;
use wasmpane_model::SettingValue;

const MASK: &str = "[secret]";
/// Shorter lines of a multi-line secret, such as the braces of a JSON key file, are common in other
/// text and reveal nothing.
const MIN_SECRET_LINE_BYTES: usize = 8;
/// A longer secret is split into several patterns. This bounds the work per match, and how far a
/// search must look beyond the text that it masks.
const MAX_PATTERN_BYTES: usize = 64;
/// Each byte of a pattern is one state, first in a trie and then in the automaton.
const AUTOMATON_BYTES_PER_PATTERN_BYTE: usize = 64;

/// Replaces an app's secrets with `[secret]`. It reads a text once, so its time depends only on the
/// length of the text, and not on the number or the length of the secrets.
pub struct SecretMasker {
    /// Matches each secret verbatim, JSON-escaped, URL-encoded, and split into lines. `None` if the
    /// app has no secret.
    automaton: Option<Box<NFA>>,
}

impl SecretMasker {
    pub(super) fn from_settings<'a>(settings: impl Iterator<Item = &'a SettingValue>) -> Self {
        let encodings = list_secret_encodings(settings);
        let mut patterns: Vec<&str> = encodings
            .iter()
            .flat_map(|text| split_patterns(text))
            .collect();
        patterns.sort_unstable();
        patterns.dedup();
        if patterns.is_empty() {
            return Self { automaton: None };
        }
        let automaton = NFA::builder()
            .prefilter(false)
            .dense_depth(1)
            .build(patterns)
            .expect("secrets are far smaller than the automaton's limit of 2^31 states");
        Self {
            automaton: Some(Box::new(automaton)),
        }
    }

    /// Estimates the peak memory of building the masker for `settings`, without building it.
    pub fn estimate_memory_bytes<'a>(settings: impl Iterator<Item = &'a SettingValue>) -> usize {
        let encoded_bytes: usize = list_secret_encodings(settings)
            .iter()
            .map(String::len)
            .sum();
        encoded_bytes.saturating_mul(AUTOMATON_BYTES_PER_PATTERN_BYTE)
    }

    /// Returns whether there is anything to mask.
    #[inline]
    pub fn has_secrets(&self) -> bool {
        self.automaton.is_some()
    }

    /// Returns `text` with each run of secrets replaced. It is borrowed if it has no secret.
    pub fn mask_text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.mask_range(text, 0..text.len())
    }

    /// Returns about the first `max_bytes` of `text`, masked.
    pub(super) fn mask_prefix<'a>(&self, text: &'a str, max_bytes: usize) -> Cow<'a, str> {
        self.mask_range(text, 0..text.floor_char_boundary(max_bytes))
    }

    /// Returns `text` masked. If it is longer than `max_bytes`, its middle is omitted and not read.
    pub fn mask_excerpt<'a>(&self, text: &'a str, max_bytes: usize) -> Cow<'a, str> {
        if text.len() <= max_bytes {
            return self.mask_text(text);
        }
        let prefix = self.mask_prefix(text, max_bytes / 2);
        let suffix_start = text.ceil_char_boundary(text.len() - max_bytes / 2);
        let suffix = self.mask_range(text, suffix_start..text.len());
        format!("{prefix}…{suffix}").into()
    }

    /// How many bytes after the prefix `mask_prefix` examines.
    pub(super) fn max_pattern_bytes(&self) -> usize {
        MAX_PATTERN_BYTES
    }

    /// Returns `text[range]`, masked. A secret that is only partly within `range` is masked too.
    fn mask_range<'a>(&self, text: &'a str, range: Range<usize>) -> Cow<'a, str> {
        let search_start = range.start.saturating_sub(MAX_PATTERN_BYTES);
        let search_end = text.len().min(range.end + MAX_PATTERN_BYTES);
        let Some(flags) = self.flag_secret_bytes(&text.as_bytes()[search_start..search_end]) else {
            return text[range].into();
        };
        // A pattern is valid UTF-8, so each run of equal flags ends at a character boundary.
        let flags = &flags[range.start - search_start..range.end - search_start];
        let mut masked = String::with_capacity(range.len());
        let mut position = range.start;
        for run in flags.chunk_by(bool::eq) {
            let run_text = &text[position..position + run.len()];
            masked.push_str(if run[0] { MASK } else { run_text });
            position += run.len();
        }
        masked.into()
    }

    /// Returns whether each of `bytes` is part of a secret, or `None` if none is.
    ///
    /// The library's own iterators either skip overlapping matches, or report every match at every
    /// position. Only the longest match at each position matters, and a state lists it first.
    fn flag_secret_bytes(&self, bytes: &[u8]) -> Option<Vec<bool>> {
        let automaton = self.automaton.as_deref()?;
        let mut state = automaton
            .start_state(Anchored::No)
            .expect("an NFA supports unanchored searches");
        let mut flags = None;
        for (index, byte) in bytes.iter().enumerate() {
            state = automaton.next_state(Anchored::No, state, *byte);
            if automaton.is_match(state) {
                let match_bytes = automaton.pattern_len(automaton.match_pattern(state, 0));
                let flags = flags.get_or_insert_with(|| vec![false; bytes.len()]);
                flags[index + 1 - match_bytes..=index].fill(true);
            }
        }
        flags
    }
}

/// Splits `text` into patterns of at most `MAX_PATTERN_BYTES` that together cover it. The last one
/// overlaps its predecessor, because a short remainder would match unrelated text.
fn split_patterns(text: &str) -> Vec<&str> {
    let mut patterns = Vec::new();
    let mut start = 0;
    while start < text.len() {
        let end = text.floor_char_boundary(start + MAX_PATTERN_BYTES);
        if end == text.len() {
            start = text.ceil_char_boundary(end.saturating_sub(MAX_PATTERN_BYTES));
        }
        patterns.push(&text[start..end]);
        start = end;
    }
    patterns
}

fn list_secret_encodings<'a>(settings: impl Iterator<Item = &'a SettingValue>) -> Vec<String> {
    let mut encodings = Vec::new();
    for setting in settings {
        if let SettingValue::Secret(secret) = setting {
            encodings.extend(list_encodings(secret.expose_secret().trim()));
        }
    }
    encodings.sort_unstable();
    encodings.dedup();
    encodings
}

/// Returns the forms in which an app is likely to log `secret`.
fn list_encodings(secret: &str) -> Vec<String> {
    let quoted_json = serde_json::Value::from(secret).to_string();
    let json_escaped = quoted_json[1..quoted_json.len() - 1].to_owned();
    let form_encoded: String = form_urlencoded::byte_serialize(secret.as_bytes()).collect();
    let percent_encoded = form_encoded.replace('+', "%20");
    let mut encodings = vec![secret.into(), json_escaped, form_encoded, percent_encoded];
    for line in secret.lines().map(str::trim) {
        if line.len() >= MIN_SECRET_LINE_BYTES {
            encodings.push(line.into());
        }
    }
    encodings
}

#[cfg(test)]
mod tests {
    use wasmpane_model::Secret;

    use super::*;

    fn create_masker(secrets: &[&str]) -> SecretMasker {
        let mut settings = vec![SettingValue::Plain("plain".into())];
        for secret in secrets {
            settings.push(SettingValue::Secret(Secret::new(secret)));
        }
        SecretMasker::from_settings(settings.iter())
    }

    #[test]
    fn masks_json_and_url_encodings() {
        let text = r#"plain a "b"/c, a \"b\"/c, a+%22b%22%2Fc, a%20%22b%22%2Fc"#;
        let masked = create_masker(&["a \"b\"/c"]).mask_text(text);
        assert_eq!(masked, "plain [secret], [secret], [secret], [secret]");
    }

    #[test]
    fn masks_overlapping_secrets_completely() {
        let masked = create_masker(&["abcd", "cdef", ""]).mask_text("<abcdef>");
        assert_eq!(masked, "<[secret]>");
    }

    #[test]
    fn masks_a_secret_that_contains_another() {
        let masker = create_masker(&["cd", "d", "abcd", "bcd", "xabcdy"]);
        assert_eq!(masker.mask_text("<abcd> <xabcd>"), "<[secret]> <x[secret]>");
    }

    #[test]
    fn masks_a_long_secret_once_and_its_remainder_nowhere_else() {
        for length in 60..200 {
            let secret: String = ('\u{7b}'..)
                .filter(|c| c.is_alphabetic())
                .take(length)
                .collect();
            let secret = format!("{secret}e");
            let text = format!("the {secret} end");
            assert_eq!(
                create_masker(&[&secret]).mask_text(&text),
                "the [secret] end"
            );
        }
    }

    #[test]
    fn an_excerpt_never_reveals_part_of_a_secret() {
        let masker = create_masker(&["hunter2"]);
        for max_bytes in 0..30 {
            let masked = masker.mask_excerpt("é hunter2 é hunter2 é", max_bytes);
            assert!(!masked.contains(['h', '2']), "{max_bytes}");
        }
    }

    #[test]
    fn masks_each_long_line_of_a_key_file() {
        let masked = create_masker(&["{\n  0123456789\n}"]).mask_text("{ 0123456789");
        assert_eq!(masked, "{ [secret]");
    }

    #[test]
    fn truncation_never_reveals_part_of_a_secret() {
        for max_bytes in 0..20 {
            let masked = create_masker(&["hunter2"]).mask_prefix("é hunter2 é", max_bytes);
            assert!(!masked.contains('h'), "{max_bytes}");
        }
    }
}
