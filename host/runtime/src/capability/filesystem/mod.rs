//! `wasi:filesystem`: the directories that an app declares and is granted. Wasmtime confines every
//! path and symbolic link to them. The overrides here bound open handles and disk usage, keep a
//! guest from creating symbolic links, and log denials.

mod descriptor;
mod directories;
mod quota;
mod stream;

pub(crate) use descriptor::{FilesystemCapability, add_to_linker};
pub(crate) use directories::AppDirectories;
pub(crate) use quota::{DirectoryQuota, DirectoryQuotaRegistry};
