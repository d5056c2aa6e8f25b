//! Cheap checks that explain why a file is not an app, before any time is spent on compiling it.

use anyhow::{anyhow, ensure};
use bytesize::ByteSize;
use wasmpane_model::AppLimits;
use wasmparser::{Parser, Payload};

/// The interface that every app exports, without its patch version.
const HANDLER_INTERFACE_PREFIX: &str = "wasmpane:app/handler@0.1.";
const MAX_EXPORTS_IN_MESSAGE: usize = 5;

pub(super) fn validate_component_size(size_bytes: u64, limits: &AppLimits) -> anyhow::Result<()> {
    let size = ByteSize(size_bytes);
    let limit = ByteSize(limits.component as u64);
    ensure!(
        size <= limit,
        "the component has {size}, and the limit is {limit}; raise limits.component to run it"
    );
    Ok(())
}

/// Checks that `bytes` is a component that exports the handler interface.
pub(super) fn validate_component_format(bytes: &[u8]) -> anyhow::Result<()> {
    ensure!(
        !bytes.is_empty(),
        "the file is empty; build or copy it again"
    );
    ensure!(
        bytes.starts_with(b"\0asm"),
        "this is not a WebAssembly file; `wasmpane build` and `wasmpane pack` make one"
    );
    ensure!(
        !Parser::is_core_wasm(bytes),
        "this is a core WebAssembly module, not a component; build it for wasm32-wasip2 with a \
         wasmpane SDK"
    );
    let exports = list_export_names(bytes).map_err(|error| {
        anyhow!("the file is cut off or damaged ({error}); build or copy it again")
    })?;
    ensure!(
        !exports.is_empty(),
        "the component exports nothing, so it may be cut off; build or copy it again"
    );
    let exports_handler = exports
        .iter()
        .any(|name| name.starts_with(HANDLER_INTERFACE_PREFIX));
    ensure!(
        exports_handler,
        "this component is of another world: it exports {:?}, and an app exports \
         {HANDLER_INTERFACE_PREFIX}0; build it with a wasmpane SDK",
        &exports[..exports.len().min(MAX_EXPORTS_IN_MESSAGE)]
    );
    Ok(())
}

/// Returns the names that the outermost component exports.
fn list_export_names(bytes: &[u8]) -> wasmparser::Result<Vec<&str>> {
    let mut names = Vec::new();
    let mut nesting_depth = 0;
    for payload in Parser::new(0).parse_all(bytes) {
        match payload? {
            Payload::Version { .. } => nesting_depth += 1,
            Payload::End(_) => nesting_depth -= 1,
            Payload::ComponentExportSection(section) if nesting_depth == 1 => {
                for export in section {
                    names.push(export?.name.name);
                }
            }
            _ => {}
        }
    }
    Ok(names)
}
