//! Structure-aware input generation for the fuzz targets.
//!
//! Random bytes would rarely pass a parser, so the targets use the fuzzer's bytes to choose tokens
//! and to mutate valid documents.

mod json_tree;
mod seeds;
mod text;

pub use json_tree::{iter_children, iter_keyed_children};
pub use seeds::SeedFile;
pub use text::generate_text;
