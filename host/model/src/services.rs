//! The interfaces through which the runtime and the MCP layer use persistent state.
//!
//! They keep those crates independent of the database.

use async_trait::async_trait;

use crate::{
    crypto::Digest,
    identity::{AppId, AppName, TenantName},
};

/// Identifies one key-value namespace: an app's shared bucket, or that of one of its users.
#[derive(Clone, Copy, Debug)]
pub struct BucketId<'a> {
    /// The app that owns the bucket.
    pub app: &'a AppId,
    /// The user's [storage ID](crate::Caller::storage_id), or `None` for the shared bucket.
    pub user: Option<&'a str>,
    /// The maximum total size of the keys and values in all of the app's buckets.
    pub quota_bytes: usize,
}

/// The failure of a key-value operation. The message is safe to show to the guest.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum StorageError {
    /// The write would exceed [`BucketId::quota_bytes`].
    #[error("the app's storage is full")]
    AppQuotaExceeded,
    /// The write would exceed the tenant's `bytes` quota.
    #[error("the tenant has reached its quota of bytes")]
    TenantQuotaExceeded,
    /// The write would leave too little of the app's storage for its other users.
    #[error("the user has reached their share of the app's storage")]
    UserQuotaExceeded,
    /// The database failed, or the key is too long for it.
    #[error("{0}")]
    Unavailable(String),
}

impl From<anyhow::Error> for StorageError {
    /// Logs `error` and omits it from the result, since it can contain host paths and addresses.
    fn from(error: anyhow::Error) -> Self {
        tracing::error!("storage failed: {error:#}");
        Self::Unavailable("the database is unavailable; the host's log says why".into())
    }
}

/// The backend of the WIT's `storage` interface.
#[async_trait]
pub trait KeyValueStore: Send + Sync {
    /// Returns the value of `key`, or `None` if it is absent.
    async fn get_value(
        &self,
        bucket: &BucketId<'_>,
        key: &str,
    ) -> Result<Option<Vec<u8>>, StorageError>;

    /// Sets `key` to `value`, or deletes it if `value` is `None`. Returns once that is durable.
    async fn set_value(
        &self,
        bucket: &BucketId<'_>,
        key: &str,
        value: Option<Vec<u8>>,
    ) -> Result<(), StorageError>;

    /// Atomically sets `key` to `value` if its current value equals `expected`, and returns whether
    /// it did. In both parameters, `None` means that the key is absent.
    async fn swap_value(
        &self,
        bucket: &BucketId<'_>,
        key: &str,
        expected: Option<Vec<u8>>,
        value: Option<Vec<u8>>,
    ) -> Result<bool, StorageError>;

    /// Returns up to `limit` key-value pairs whose keys start with `prefix` and are greater than
    /// `after`, in byte order.
    ///
    /// Any page can be shorter than `limit`, so only an empty page marks the end.
    async fn scan_entries(
        &self,
        bucket: &BucketId<'_>,
        prefix: &str,
        after: Option<&str>,
        limit: u32,
    ) -> Result<Vec<(String, Vec<u8>)>, StorageError>;
}

/// The source of uploaded components.
#[async_trait]
pub trait ComponentStore: Send + Sync {
    /// Returns the bytes of the component with `digest`. Fails if there is no such component.
    async fn load_component(&self, digest: &Digest) -> anyhow::Result<Vec<u8>>;
}

/// The source of the key that encrypts the request state that clients send back.
#[async_trait]
pub trait StateKeyProvider: Send + Sync {
    /// Returns the key, which is the same on every replica.
    async fn load_state_key(&self) -> anyhow::Result<[u8; 32]>;
}

/// The severity of an entry in an app's log, in ascending order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum AppLogLevel {
    /// Detail for the app's developer.
    Debug,
    /// Normal operation.
    Info,
    /// An unexpected condition that did not fail the operation.
    Warning,
    /// A failed operation.
    Error,
}

/// The destination of per-app log entries.
pub trait AppLogSink: Send + Sync {
    /// Records `message` for `app` of `tenant`. Called from async tasks, so it must not block.
    fn write_app_log(&self, tenant: &TenantName, app: &AppName, level: AppLogLevel, message: &str);
}
