//! Builds an app from `app.json` and the files that it names, without a compiler.
//!
//! Only the structure of `app.json` is validated here. The result is an ordinary component, so the
//! host validates its manifest on load, as it does for any other app.

mod app_json;
mod component;
mod field_reader;
mod listing;
mod memory_image;
mod reply_table;
mod resources;
mod tools;

use std::path::Path;

/// Returns the component that `directory/app.json` describes.
///
/// # Errors
///
/// Fails if `app.json` cannot be read or is invalid. The error lists every problem in the file.
pub fn pack_app(directory: &Path) -> anyhow::Result<Vec<u8>> {
    component::encode_component(&app_json::read_app_json(directory)?)
}
