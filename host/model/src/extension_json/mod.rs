//! Validates the free-form JSON that a guest attaches to its declarations and replies.
//!
//! A guest's own keys pass through. It cannot set keys that are reserved for the protocol or this
//! host, or give a standard field a value that a client would fail to parse.

mod aliases;
mod meta;
mod standard_fields;

pub(crate) use aliases::merge_aliases;
pub use meta::{OPENAI_VIEW_LINK_KEY, ViewLink, remove_reserved_keys, take_meta};
pub use standard_fields::validate_standard_fields;
