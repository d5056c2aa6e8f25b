//! Generates text from a dictionary of tokens.

use libfuzzer_sys::arbitrary::{Result, Unstructured};

/// Concatenates up to `max_parts` parts. Each is one of `tokens`, or short arbitrary text.
pub fn generate_text(
    input: &mut Unstructured<'_>,
    tokens: &[&str],
    max_parts: usize,
) -> Result<String> {
    let mut text = String::new();
    for _ in 0..input.int_in_range(0..=max_parts)? {
        // The two indexes past the end select arbitrary text.
        let token_index = input.choose_index(tokens.len() + 2)?;
        if let Some(token) = tokens.get(token_index) {
            text += token;
        } else if input.arbitrary()? {
            let code_point = input.int_in_range(0..=0x1_ffff)?;
            text.push(char::from_u32(code_point).unwrap_or('?'));
        } else {
            let length = input.int_in_range(0..=8)?.min(input.len());
            text += &String::from_utf8_lossy(input.bytes(length)?);
        }
    }
    Ok(text)
}
