//! Durable, typed storage. Values are kept as JSON, so apps in other languages read the same data.

use std::fmt;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::bindings::wasmpane::app::storage as wit;
use crate::imports::storage as host;

const SCAN_PAGE_SIZE: u32 = 100;

/// A set of keys and their values.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Bucket {
    /// Shared by all callers of this app.
    App,
    /// The caller's own.
    User,
}

/// Why a storage operation failed.
#[derive(Clone, Debug, PartialEq)]
pub enum Error {
    /// An anonymous caller has no [`Bucket::User`] bucket.
    Anonymous,
    /// The app's storage is full.
    OverQuota,
    /// The store failed.
    Unavailable(String),
    /// A value cannot be converted to or from the requested type.
    Mismatch {
        /// The value's key.
        key: String,
        /// The error message from serde.
        cause: String,
    },
}

type Result<T> = std::result::Result<T, Error>;

impl Bucket {
    /// Returns the value stored under `key`, or `None` if the key is absent.
    pub fn get<T: DeserializeOwned>(self, key: &str) -> Result<Option<T>> {
        self.get_bytes(key)?
            .map(|bytes| decode_value(key, &bytes))
            .transpose()
    }

    /// Stores `value`. It is durable when this returns.
    pub fn set<T: Serialize + ?Sized>(self, key: &str, value: &T) -> Result<()> {
        self.set_bytes(key, &encode_value(key, value)?)
    }

    /// Removes `key`, if it is there.
    pub fn delete(self, key: &str) -> Result<()> {
        Ok(host::set(self.to_wit(), key, None)?)
    }

    /// Atomically applies `change` to the value under `key`, or to `T::default()` if the key is
    /// absent, and returns the result of `change`. This is a compare-and-swap loop: `change` runs
    /// again whenever another call writes first.
    pub fn update<T, R>(self, key: &str, mut change: impl FnMut(&mut T) -> R) -> Result<R>
    where
        T: Serialize + DeserializeOwned + Default,
    {
        loop {
            let current = self.get_bytes(key)?;
            let mut value = match &current {
                Some(bytes) => decode_value(key, bytes)?,
                None => T::default(),
            };
            let result = change(&mut value);
            if self.swap_bytes(key, current.as_deref(), Some(&encode_value(key, &value)?))? {
                return Ok(result);
            }
        }
    }

    /// Iterates over the entries whose keys start with `prefix`, in key order, fetching one page at
    /// a time.
    pub fn scan<T: DeserializeOwned>(
        self,
        prefix: &str,
    ) -> impl Iterator<Item = Result<(String, T)>> {
        self.scan_bytes(prefix).map(|entry| {
            let (key, bytes) = entry?;
            let value = decode_value(&key, &bytes)?;
            Ok((key, value))
        })
    }

    /// Like [`scan`](Self::scan), with raw values.
    pub fn scan_bytes(self, prefix: &str) -> impl Iterator<Item = Result<(String, Vec<u8>)>> {
        let fetch_page =
            move |after: Option<&str>| host::scan(self.to_wit(), prefix, after, SCAN_PAGE_SIZE);
        // The host may truncate a page of large values, so only an empty page or an error ends the
        // scan.
        let pages = std::iter::successors(Some(fetch_page(None)), move |previous_page| {
            let (last_key, _) = previous_page.as_ref().ok()?.last()?;
            Some(fetch_page(Some(last_key)))
        });
        pages.flat_map(|page| match page {
            Ok(entries) => entries.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error.into())],
        })
    }

    /// Returns the raw value stored under `key`, or `None` if the key is absent.
    pub fn get_bytes(self, key: &str) -> Result<Option<Vec<u8>>> {
        Ok(host::get(self.to_wit(), key)?)
    }

    /// Stores a raw value.
    pub fn set_bytes(self, key: &str, value: &[u8]) -> Result<()> {
        Ok(host::set(self.to_wit(), key, Some(value))?)
    }

    /// Stores `value` only if the raw value still equals `expected`, and returns whether it did.
    /// `None` means an absent key.
    pub fn swap_bytes(
        self,
        key: &str,
        expected: Option<&[u8]>,
        value: Option<&[u8]>,
    ) -> Result<bool> {
        Ok(host::swap(self.to_wit(), key, expected, value)?)
    }

    fn to_wit(self) -> wit::Bucket {
        match self {
            Self::App => wit::Bucket::App,
            Self::User => wit::Bucket::User,
        }
    }
}

fn encode_value<T: Serialize + ?Sized>(key: &str, value: &T) -> Result<Vec<u8>> {
    serde_json::to_vec(value).map_err(|cause| create_mismatch_error(key, &cause))
}

fn decode_value<T: DeserializeOwned>(key: &str, bytes: &[u8]) -> Result<T> {
    serde_json::from_slice(bytes).map_err(|cause| create_mismatch_error(key, &cause))
}

fn create_mismatch_error(key: &str, cause: &serde_json::Error) -> Error {
    Error::Mismatch {
        key: key.into(),
        cause: cause.to_string(),
    }
}

impl From<wit::Error> for Error {
    fn from(error: wit::Error) -> Self {
        match error {
            wit::Error::Anonymous => Self::Anonymous,
            wit::Error::OverQuota => Self::OverQuota,
            wit::Error::Unavailable(cause) => Self::Unavailable(cause),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Anonymous => formatter
                .write_str("an anonymous caller has no storage of their own: sign in first"),
            Self::OverQuota => formatter.write_str(
                "the app's storage is over its quota: delete data or raise `limits.storage`",
            ),
            Self::Unavailable(cause) => write!(formatter, "storage is unavailable: {cause}"),
            Self::Mismatch { key, cause } => write!(
                formatter,
                "the value under {key:?} does not match its type: {cause}"
            ),
        }
    }
}

impl std::error::Error for Error {}
