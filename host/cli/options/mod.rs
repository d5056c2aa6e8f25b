//! The flags that several commands share.

mod host;
mod store;

pub(crate) use wasmpane_store::OPERATOR_ACTOR;

pub(crate) use self::host::HostOptions;
pub(crate) use self::store::{
    DataDirectoryOptions, StoreLocationOptions, get_default_data_directory,
};
