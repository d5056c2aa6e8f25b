//! The MCP server of wasmpane, independent of any transport or store.
//!
//! A transport passes one JSON-RPC message to [`handle_message`] and gets one [`McpReply`].
//! *Modern* means protocol version 2026-07-28, in which every request is self-contained. *Legacy*
//! means the earlier versions, which start a session with `initialize`.
//!
//! Each module depends only on those above it in this table.
//!
//! | Module | Responsibility |
//! | --- | --- |
//! | `memory_estimate` | Estimates the host memory of manifests and of JSON values |
//! | [`version`] | The supported protocol versions and their features |
//! | [`catalog`] | A tenant's loaded apps and the names that they are published under |
//! | [`encode`] | Serializes results, lists and errors |
//! | `protocol` | Parses and validates messages; holds server, session and request state |
//! | `methods` | One handler for each MCP method |
//! | `dispatch` | Routes a message or a batch to the handlers |

pub mod catalog;
mod dispatch;
pub mod encode;
mod memory_estimate;
mod methods;
mod protocol;
pub mod version;

pub use dispatch::handle_message;
pub use encode::error::{RpcError, encode_rejection, encode_size_rejection};
pub use encode::payload::{McpReply, MessagePayload, OutboundSender, ReplyStatus};
pub use methods::guest_notifications::MAX_NOTIFICATION_TEXT_BYTES;
pub use methods::subscriptions::stream_session_notifications;
pub use protocol::endpoint::{EndpointContext, MessageSource, find_session};
pub use protocol::headers::{SESSION_ID_HEADER, has_listen_headers, has_modern_version_header};
pub use protocol::observer::{RequestObserver, RequestOutcome, RequestRecord, RequestTarget};
pub use protocol::server::{McpServer, McpSettings};
pub use protocol::session::ClientSession;
pub use version::ProtocolVersion;
