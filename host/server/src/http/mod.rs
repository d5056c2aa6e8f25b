//! The Streamable HTTP transport.
//!
//! There are two entry points. `connections` and `gateway` are the standalone server, which
//! authenticates callers itself. `service` is the tower service of an embedder, who does that.
//! Both pass MCP requests to `mcp_endpoint`.

mod body;
mod connection_handle;
mod connection_table;
mod connections;
mod cors;
mod gateway;
mod mcp_endpoint;
mod metadata;
mod outbound_queue;
mod pending_reply;
pub(crate) mod rejection;
mod response;
mod service;
mod state;
mod write_budget;
mod write_timeout;

pub(crate) use self::connection_handle::ConnectionHandle;
pub(crate) use self::connections::serve_connections;
pub(crate) use self::gateway::HttpGateway;
pub(crate) use self::metadata::build_metadata_router;
pub use self::service::McpService;
pub(crate) use self::state::HttpState;
