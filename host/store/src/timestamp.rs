//! Points in time, as the store keeps and serializes them.

use std::{
    fmt,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use serde::{Deserialize, Serialize};

/// A point in time with millisecond precision. It is displayed and serialized as RFC 3339 text.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Timestamp {
    unix_millis: i64,
}

impl Timestamp {
    /// Returns the current system time.
    pub fn now() -> Self {
        SystemTime::now().into()
    }

    /// Returns the date in UTC, such as `2027-01-31`.
    pub fn format_date(self) -> String {
        let mut text = self.to_string();
        text.truncate("YYYY-MM-DD".len());
        text
    }

    pub(crate) fn from_unix_millis(unix_millis: i64) -> Self {
        Self { unix_millis }
    }

    pub(crate) fn as_unix_millis(self) -> i64 {
        self.unix_millis
    }
}

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        let since_epoch = time.duration_since(UNIX_EPOCH).unwrap_or_default();
        Self::from_unix_millis(since_epoch.as_millis() as i64)
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time = UNIX_EPOCH + Duration::from_millis(self.unix_millis.unsigned_abs());
        humantime::format_rfc3339_millis(time).fmt(formatter)
    }
}

impl TryFrom<String> for Timestamp {
    type Error = humantime::TimestampError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        humantime::parse_rfc3339(&text).map(Self::from)
    }
}

impl From<Timestamp> for String {
    fn from(timestamp: Timestamp) -> Self {
        timestamp.to_string()
    }
}
