//! The SDKs, templates and WIT that are compiled into the binary.
//!
//! `build.rs` generates one list for each directory under `embedded/`.

/// A file that is written into projects.
pub(crate) struct EmbeddedFile {
    /// Relative to the work directory for an SDK file, and to the project for a template file.
    pub(crate) path: &'static str,
    /// UTF-8 text, except for the object file of the C bindings.
    pub(crate) contents: &'static [u8],
}

include!(concat!(env!("OUT_DIR"), "/embedded_files.rs"));

/// The WIT package that every app implements.
pub(crate) static APP_WIT: &str = include_str!("../embedded/sdk/wit/app.wit");

/// The script that replaces a view's `<script src="wasmpane.js">`.
pub(crate) static VIEW_HELPER: &str = include_str!("../embedded/sdk/guests/view/wasmpane.js");

/// Returns `html` as it is served: with the view helper inlined for the exact tag
/// `<script src="wasmpane.js"></script>`. Every SDK makes the same replacement.
pub fn inline_view_helper(html: &str) -> String {
    html.replace(
        r#"<script src="wasmpane.js"></script>"#,
        &format!("<script>{VIEW_HELPER}</script>"),
    )
}
