//! The security and display policy of a view, which is published as its `_meta.ui`.

mod policy;
mod reader;
mod values;

pub use policy::ViewPolicy;
pub use values::{CSP_LISTS, CspListKeys};
