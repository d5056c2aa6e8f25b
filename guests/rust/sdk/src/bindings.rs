//! The types and calls of `wit/app.wit`. Public only so that `app!` can export the app.

wit_bindgen::generate!({
    path: "wit",
    world: "full-app",
    additional_derives: [PartialEq],
    pub_export_macro: true,
});

pub use exports::wasmpane::app::{handler, prompts};
pub use wasmpane::app::{declarations, replies};
