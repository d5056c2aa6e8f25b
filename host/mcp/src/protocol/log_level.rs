//! The severity levels of MCP's logging capability.

use serde::{Deserialize, Serialize};
use wasmpane_model::services::AppLogLevel;

/// A log level, in ascending order of severity.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum McpLogLevel {
    Debug,
    Info,
    Notice,
    Warning,
    Error,
    Critical,
    Alert,
    Emergency,
}

impl From<AppLogLevel> for McpLogLevel {
    fn from(level: AppLogLevel) -> Self {
        match level {
            AppLogLevel::Debug => Self::Debug,
            AppLogLevel::Info => Self::Info,
            AppLogLevel::Warning => Self::Warning,
            AppLogLevel::Error => Self::Error,
        }
    }
}
