//! HTML for views: escaping, and the view helper.

const HELPER_TAG: &str = r#"<script src="wasmpane.js"></script>"#;
const HELPER_TAG_PREFIX: &str = r#"<script src=""#;
const HELPER_SCRIPT: &str = concat!("<script>", include_str!("wasmpane.js"), "</script>");

/// Escapes `text` for use between tags or inside a quoted attribute.
pub fn escape(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
        .replace('\'', "&#39;")
}

/// Replaces the first `HELPER_TAG` in `html` with the helper's source. A view is one document with
/// no base URL, so it cannot load the helper as a file.
pub(crate) fn inline_helper(html: &mut String) {
    if let Some(start) = find_helper_tag(html.as_bytes()) {
        html.replace_range(start..start + HELPER_TAG.len(), HELPER_SCRIPT);
    }
}

/// Returns the byte offset of the first `HELPER_TAG`.
fn find_helper_tag(html: &[u8]) -> Option<usize> {
    // Searching for the file name is faster, because the rest of the tag is common in any markup.
    memchr::memmem::find_iter(html, "wasmpane.js")
        .filter_map(|offset| offset.checked_sub(HELPER_TAG_PREFIX.len()))
        .find(|&start| html[start..].starts_with(HELPER_TAG.as_bytes()))
}
