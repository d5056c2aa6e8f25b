//! The values of an app's settings, and their substitution into its manifest.

mod placeholder;
mod value;

pub use placeholder::PlaceholderResolver;
pub use value::{Secret, SettingValue};
