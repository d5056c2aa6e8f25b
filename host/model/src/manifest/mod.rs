//! An app's manifest: its [`raw`] form, its [`validated`] form, and the validation between them.

mod listing;
pub mod raw;
mod tool_ui;
pub mod validated;
mod validator;
mod view_policy;

pub use listing::MAX_ITEM_NAME_LENGTH;
pub use validator::ManifestValidator;
pub use view_policy::{CSP_LISTS, CspListKeys, ViewPolicy};
