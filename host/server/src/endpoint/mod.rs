//! Identifies MCP endpoints: the address of the server, and the path that selects a tenant and app.

mod address;
mod path;

pub use self::address::ServerAddress;
pub(crate) use self::path::EndpointPath;
