//! Parses and validates incoming messages, and holds the state that method handlers share.
//!
//! From the longest lifetime to the shortest, that state is `McpServer` (the host),
//! `ClientSession` (one client), `EndpointContext` (one caller at one endpoint) and
//! `RequestContext` (one message).

pub(crate) mod client_state;
pub(crate) mod endpoint;
pub(crate) mod headers;
pub(crate) mod log_level;
pub(crate) mod message;
pub(crate) mod negotiation;
pub(crate) mod observer;
pub(crate) mod params;
pub(crate) mod parser;
pub(crate) mod raw_json;
pub(crate) mod request;
pub(crate) mod server;
pub(crate) mod session;
pub(crate) mod session_registry;
pub(crate) mod state_token;
