//! Statically links the core modules of a component into one module.
//!
//! componentize-py and componentize-qjs ship an interpreter as about a dozen shared libraries.
//! Every instantiation would link them again: it would fill their function table entry by entry and
//! resolve thousands of imports. In a single module, wasmtime initializes the table lazily, calls
//! are direct, and data addresses are constants.
//!
//! Linking has three steps:
//!
//! 1. `component_parser` resolves every core import, and adds each instance to a `merged_module`.
//! 2. `component_encoder` writes the component around the merged module, and collects the items
//!    that the module must export.
//! 3. `module_encoder` writes the merged module, without what `reachability` finds to be unused.
//!
//! The linker supports the output of the pinned compilers, and rejects any other structure.

mod component_encoder;
mod component_parser;
mod core_item;
mod merged_module;
mod module_encoder;
mod reachability;
#[cfg(test)]
mod tests;

use anyhow::Context;
use wasmparser::Validator;

/// Returns an equivalent component that is cheaper to instantiate. Of the debug information in its
/// modules, only function names are kept.
pub(crate) fn link_component(component: &[u8]) -> anyhow::Result<Vec<u8>> {
    link_and_validate(component)
        .context("cannot link the compiler's output; this is a bug in wasmpane, please report it")
}

fn link_and_validate(component: &[u8]) -> anyhow::Result<Vec<u8>> {
    let linked = component_encoder::reencode_component(component)?;
    Validator::new().validate_all(&linked)?;
    Ok(linked)
}
