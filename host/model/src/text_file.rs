//! Decodes text files that users edit, and diagnoses common copy-and-paste errors in them.

use anyhow::ensure;

/// Decodes `bytes` as UTF-8, or in the encoding that a byte order mark specifies.
///
/// Editors on Windows write a byte order mark, and PowerShell writes UTF-16.
///
/// # Errors
///
/// Fails if `bytes` is malformed in that encoding, or is UTF-16 without a byte order mark.
pub fn decode_text_file(bytes: &[u8]) -> anyhow::Result<String> {
    let (text, _encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    // ASCII text in UTF-16 is also valid UTF-8, in which every second character is NUL.
    let is_utf16 = text.chars().take(2).any(|c| c == '\0');
    ensure!(
        !is_malformed && !is_utf16,
        "it is not UTF-8 text; save it as UTF-8"
    );
    Ok(text.into_owned())
}

/// Suggests a fix for a syntax error on the 1-based `line_number` of `text`.
///
/// Returns a suffix for the error message that starts with `; `, or an empty string if the line
/// has none of the common copy-and-paste errors.
pub fn suggest_syntax_fix(text: &str, line_number: usize) -> String {
    let line_index = line_number.saturating_sub(1);
    let line = text
        .lines()
        .nth(line_index)
        .unwrap_or_default()
        .trim_ascii();
    if line.starts_with("```") {
        "; remove the Markdown fence".into()
    } else if line.starts_with("//") || line.starts_with("/*") {
        "; remove the comment".into()
    } else if let Some(character) = line.chars().find(|c| is_confusable(*c)) {
        let code_point = u32::from(character);
        format!("; the line has U+{code_point:04X}, so type its spaces and quotes again")
    } else {
        String::new()
    }
}

/// Returns whether `character` is invisible, or resembles an ASCII space or quote.
fn is_confusable(character: char) -> bool {
    let is_unicode_whitespace = !character.is_ascii() && character.is_whitespace();
    is_unicode_whitespace || "\u{200b}\u{feff}‘’“”".contains(character)
}
