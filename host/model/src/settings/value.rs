//! Setting values, with secrets in a type that cannot be logged by accident.

use std::{fmt, sync::Arc};

/// The value of one of an app's settings.
#[derive(Clone, Debug, PartialEq)]
pub enum SettingValue {
    /// A value that may be displayed, and substituted for a placeholder.
    Plain(String),
    /// A value that only the guest receives. A value is secret if the app declares it so, or if it
    /// comes from an environment variable.
    Secret(Secret),
}

impl SettingValue {
    /// Returns the value for the guest, even if it is secret.
    pub fn expose_value(&self) -> &str {
        match self {
            Self::Plain(text) => text,
            Self::Secret(secret) => secret.expose_secret(),
        }
    }
}

/// A string that has a redacted `Debug` output, and implements neither `Display` nor `Serialize`.
#[derive(Clone, PartialEq)]
pub struct Secret(Arc<str>);

impl Secret {
    /// Creates a secret from a copy of `text`.
    pub fn new(text: &str) -> Self {
        Self(text.into())
    }

    /// Returns the unredacted string.
    pub fn expose_secret(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[secret]")
    }
}
