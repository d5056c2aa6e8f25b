//! The error type of handlers.

use std::fmt::Display;

use crate::bindings::replies::Failure;
use crate::input_state;

/// The return type of a handler that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a handler returned no result. `?` converts any `Display` type to it, `&str` included.
#[derive(Clone, Debug, PartialEq)]
pub enum Error {
    /// The caller sees this message.
    Failed(String),
    /// There is no such tool, resource or prompt.
    NotFound,
    /// An input request from [`ask`](crate::ask) has no response yet. Propagate it with `?`.
    NeedsInput,
}

impl<E: Display> From<E> for Error {
    fn from(error: E) -> Self {
        // The alternate form includes the causes, in the error types that have them.
        Self::Failed(format!("{error:#}"))
    }
}

impl Error {
    pub(crate) fn into_failure(self) -> Failure {
        match self {
            Self::Failed(message) => Failure::Failed(message),
            Self::NotFound => Failure::NotFound,
            Self::NeedsInput => Failure::NeedsInput(input_state::take_pending_requests()),
        }
    }
}
