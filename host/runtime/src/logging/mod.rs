//! The log lines of apps, which contain untrusted text and may contain secrets.

mod logger;
mod rate_limit;
mod secrets;

pub(crate) use logger::AppLogger;
pub(crate) use rate_limit::{LogRateLimiters, ServerLogLedgers};
pub use secrets::SecretMasker;
