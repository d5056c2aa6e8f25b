//! Apps in OCI registries: pushing, pulling, cosign signatures, and a cache for outages.

mod artifact;
mod cache;
mod credentials;
mod error;
mod pull;
mod push;
mod reference;
mod repository;
mod session;
mod signature;

pub(crate) use self::pull::CachingRegistryClient;
pub use self::pull::{DownloadedComponent, PullPolicy, pull_component};
pub use self::push::push_component;
pub use self::reference::OciReference;
pub use self::signature::read_public_keys;
