//! Strict parsing of untrusted JSON, and assembly of JSON text from pre-encoded fragments.

mod members;
mod object;
mod strict;
mod writer;

pub use members::JsonMembers;
pub use object::{JsonObject, parse_object, take_member};
pub use strict::parse_strict;
pub use writer::JsonWriter;
