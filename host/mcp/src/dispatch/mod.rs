//! The entry point for transports: decodes a body and routes its messages to the method handlers.

mod batch;
mod body;
mod router;
mod telemetry;

pub use body::handle_message;
