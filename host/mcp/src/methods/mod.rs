//! The handlers of MCP's methods, and the parts of calling a guest that they share.

pub(crate) mod completion;
pub(crate) mod handshake;
pub(crate) mod lists;
pub(crate) mod logging;
pub(crate) mod prompts;
pub(crate) mod resources;
pub(crate) mod subscriptions;
pub(crate) mod tools;

mod change_listener;
mod guest_call;
pub(crate) mod guest_notifications;
mod input_history;
mod input_requests;
mod input_required;
mod input_response;
mod resource_scopes;
mod validation;
