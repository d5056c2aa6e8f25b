//! `wasmpane:app/storage`. The guest chooses only between the app's bucket and the user's bucket;
//! the host determines which app and which user.

use bytesize::ByteSize;
use wasmpane_model::Caller;
use wasmpane_model::services::{BucketId, KeyValueStore, StorageError};
use wasmtime::component::{HasData, Linker};

use crate::bindings::storage;
use crate::logging::AppLogger;
use crate::setup::AppSetup;

/// The state that the interface uses.
pub(crate) struct StorageCapability<'a> {
    pub(crate) store: &'a dyn KeyValueStore,
    pub(crate) setup: &'a AppSetup,
    pub(crate) logger: &'a AppLogger,
    /// `None` outside a call.
    pub(crate) caller: Option<&'a Caller>,
    pub(crate) has_read_state: &'a mut bool,
}

impl HasData for StorageCapability<'static> {
    type Data<'a> = StorageCapability<'a>;
}

pub(crate) fn add_to_linker<T: Send + 'static>(
    linker: &mut Linker<T>,
    get_capability: fn(&mut T) -> StorageCapability<'_>,
) -> wasmtime::Result<()> {
    storage::add_to_linker::<T, StorageCapability<'static>>(linker, get_capability)
}

impl StorageCapability<'_> {
    /// Checks that the guest may read `bucket`. Returns the bucket's user, or `None` for the app's.
    fn authorize_read(
        &mut self,
        bucket: storage::Bucket,
    ) -> Result<Option<String>, storage::Error> {
        *self.has_read_state = true;
        match bucket {
            storage::Bucket::App => Ok(None),
            storage::Bucket::User => match self.caller.and_then(Caller::storage_id) {
                Some(user) => Ok(Some(user)),
                None => Err(storage::Error::Anonymous),
            },
        }
    }

    /// Like `authorize_read`, but also requires a call: inspecting an app, or loading a version
    /// that is then rejected, must not change the app's data.
    fn authorize_write(
        &mut self,
        bucket: storage::Bucket,
    ) -> Result<Option<String>, storage::Error> {
        let user = self.authorize_read(bucket)?;
        if self.caller.is_none() {
            let reason = "storage can be written only during a call";
            return Err(storage::Error::Unavailable(reason.into()));
        }
        Ok(user)
    }

    fn build_bucket_id<'b>(&'b self, user: Option<&'b str>) -> BucketId<'b> {
        BucketId {
            app: &self.setup.id,
            user,
            quota_bytes: self.setup.limits.storage,
        }
    }

    /// Converts `error` for the guest, and logs an exceeded quota as a denial.
    fn report_error(&self, error: StorageError) -> storage::Error {
        let denial = match error {
            StorageError::Unavailable(reason) => return storage::Error::Unavailable(reason),
            StorageError::AppQuotaExceeded => format!(
                "the app's storage is full at {}; to allow more, raise limits.storage under \
                 [apps.{}]",
                ByteSize(self.setup.limits.storage as u64),
                self.setup.id.name
            ),
            StorageError::UserQuotaExceeded => format!(
                "{error}, which depends on limits.storage ({}) and on the tenant's quota of bytes",
                ByteSize(self.setup.limits.storage as u64)
            ),
            StorageError::TenantQuotaExceeded => {
                format!("{error}; remove an app or delete some data")
            }
        };
        self.logger.log_denial(&denial);
        storage::Error::OverQuota
    }
}

impl storage::Host for StorageCapability<'_> {
    async fn get(
        &mut self,
        bucket: storage::Bucket,
        key: String,
    ) -> Result<Option<Vec<u8>>, storage::Error> {
        let user = self.authorize_read(bucket)?;
        let bucket = self.build_bucket_id(user.as_deref());
        let result = self.store.get_value(&bucket, &key).await;
        result.map_err(|error| self.report_error(error))
    }

    async fn set(
        &mut self,
        bucket: storage::Bucket,
        key: String,
        value: Option<Vec<u8>>,
    ) -> Result<(), storage::Error> {
        let user = self.authorize_write(bucket)?;
        let bucket = self.build_bucket_id(user.as_deref());
        let result = self.store.set_value(&bucket, &key, value).await;
        result.map_err(|error| self.report_error(error))
    }

    async fn swap(
        &mut self,
        bucket: storage::Bucket,
        key: String,
        expected: Option<Vec<u8>>,
        value: Option<Vec<u8>>,
    ) -> Result<bool, storage::Error> {
        let user = self.authorize_write(bucket)?;
        let bucket = self.build_bucket_id(user.as_deref());
        let result = self.store.swap_value(&bucket, &key, expected, value).await;
        result.map_err(|error| self.report_error(error))
    }

    async fn scan(
        &mut self,
        bucket: storage::Bucket,
        prefix: String,
        after: Option<String>,
        limit: u32,
    ) -> Result<Vec<(String, Vec<u8>)>, storage::Error> {
        let user = self.authorize_read(bucket)?;
        let bucket = self.build_bucket_id(user.as_deref());
        let after = after.as_deref();
        let result = self
            .store
            .scan_entries(&bucket, &prefix, after, limit)
            .await;
        result.map_err(|error| self.report_error(error))
    }
}
