//! Encodes everything that is sent to a client: JSON-RPC envelopes, results, lists and errors.
//!
//! A guest's reply is untrusted. The modules that encode one also validate it, and map its URIs to
//! their published forms.

pub mod content;
pub mod envelope;
pub mod error;
pub mod list;
pub mod list_cursor;
pub(crate) mod masking;
pub mod payload;
pub mod prompt;
pub mod resource;
pub mod tool_result;
pub(crate) mod view;
