//! The error of a call that the sandbox rejected or terminated.

use std::fmt::Display;
use std::time::Duration;

use bytesize::ByteSize;

/// The reason why a guest did not return. The message may be shown to the caller.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum CallError {
    /// The app, the tenant or the server had no capacity for the call. A retry may succeed.
    #[error("{0}")]
    Overloaded(String),
    /// The app trapped, exited or exceeded a limit.
    #[error("{0}")]
    Terminated(String),
}

impl CallError {
    /// `scope` names what has no capacity: "the app", "the tenant" or "the server".
    pub(crate) fn from_overload(scope: &str, cause: impl Display) -> Self {
        Self::Overloaded(format!("{scope} is busy: {cause}; try again later"))
    }

    pub(crate) fn from_time_limit(limit: Duration) -> Self {
        Self::from_limit("time", humantime::format_duration(limit))
    }

    pub(crate) fn from_memory_limit(limit_bytes: usize) -> Self {
        Self::from_limit("memory", ByteSize(limit_bytes as u64))
    }

    pub(crate) fn from_reply_limit(limit_bytes: usize) -> Self {
        Self::from_limit("reply", ByteSize(limit_bytes as u64))
    }

    /// `key` is the limit's name in the `limits` table of the configuration.
    fn from_limit(key: &str, value: impl Display) -> Self {
        Self::Terminated(format!(
            "the app was stopped at its {key} limit of {value} (limits.{key})"
        ))
    }
}
