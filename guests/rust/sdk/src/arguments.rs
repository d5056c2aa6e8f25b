//! The text arguments of a prompt, or the variables of a URI template.

use std::fmt::Display;
use std::str::FromStr;

use crate::error::Result;

/// Named text values, parsed on demand.
#[derive(Clone, Debug, Default)]
pub struct Arguments(pub(crate) Vec<(String, String)>);

impl Arguments {
    /// Parses the value of `name`. Returns `None` if it is absent, and an error if it does not
    /// parse as `T`.
    pub fn optional<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>> {
        let Some((_, text)) = self.0.iter().find(|(key, _)| key == name) else {
            return Ok(None);
        };
        match text.parse() {
            Ok(value) => Ok(Some(value)),
            Err(error) => Err(format!("`{name}` cannot be {text:?}: {error}").into()),
        }
    }

    /// Parses the value of `name`. Returns an error if it is absent or does not parse as `T`.
    pub fn required<T: FromStr<Err: Display>>(&self, name: &str) -> Result<T> {
        Ok(self
            .optional(name)?
            .ok_or_else(|| format!("`{name}` is required"))?)
    }
}
