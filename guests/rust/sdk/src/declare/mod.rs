//! Builders for an app's declarations. Each option of an attribute calls the builder method of the
//! same name. Builders run only in `describe`.

mod listing;
mod manifest;
mod prompt;
mod resource;
mod tool;
mod view;

pub use listing::Icon;
pub use manifest::{Manifest, Setting};
pub use prompt::Prompt;
pub use resource::Resource;
pub use tool::Tool;
pub use view::View;
