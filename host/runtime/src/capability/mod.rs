//! Everything that a guest can import.
//!
//! Each capability has one module and one `add_to_linker` function. That function is generic over
//! the store's data, and takes an accessor for the state that the capability needs, so a capability
//! can reach nothing else. `instance_state` connects them.

pub(crate) mod changes;
pub(crate) mod fetch;
pub(crate) mod filesystem;
pub(crate) mod host;
mod output;
mod overrides;
pub(crate) mod request;
pub(crate) mod sockets;
pub(crate) mod storage;
pub(crate) mod types;
pub(crate) mod wasi;
pub(crate) mod wasi_http;
