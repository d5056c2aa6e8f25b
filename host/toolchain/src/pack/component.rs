//! Combines a packed app's data with the code in `app.wat` into a component.

use std::fmt::Write;

use anyhow::Context;
use wit_component::{ComponentEncoder, StringEncoding};
use wit_parser::{Interface, Resolve, Type};

use super::{app_json::PackedApp, memory_image::MemoryImage};
use crate::embedded::APP_WIT;

/// The size of the region at the start of the memory that `app.wat` initializes.
const RESERVED_BYTES: usize = 64;
const WASM_PAGE_BYTES: usize = 1 << 16;

pub(super) fn encode_component(app: &PackedApp) -> anyhow::Result<Vec<u8>> {
    let mut resolve = Resolve::new();
    let package = resolve.push_str("app.wit", APP_WIT)?;
    let world = resolve.select_world(&[package], Some("app"))?;
    let handler = &resolve.interfaces[resolve.packages[package].interfaces["handler"]];
    let manifest_type = get_result_type(handler, "describe")?;
    let tool_reply_type = get_result_type(handler, "call-tool")?;
    let read_reply_type = get_result_type(handler, "read-resource")?;

    let mut memory = MemoryImage::new(&resolve, world, RESERVED_BYTES)?;
    let manifest_address = memory.append_value(&manifest_type, &app.manifest)?;
    let results_address = memory.append_reply_table(&tool_reply_type, &app.tool_results)?;
    let reads_address = memory.append_reply_table(&read_reply_type, &app.resource_contents)?;

    let end_address = memory.as_bytes().len().next_multiple_of(8);
    let mut module = wat::parse_str(format!(
        r#"(memory $memory (export "memory") {page_count})
           (data (i32.const {RESERVED_BYTES}) "{data}")
           (global $manifest i32 (i32.const {manifest_address}))
           (global $results i32 (i32.const {results_address}))
           (global $reads i32 (i32.const {reads_address}))
           (global $end i32 (i32.const {end_address}))
           {code}"#,
        page_count = end_address / WASM_PAGE_BYTES + 1,
        data = escape_wat_string(&memory.as_bytes()[RESERVED_BYTES..]),
        code = include_str!("app.wat"),
    ))?;
    let use_canonical_names = false;
    wit_component::embed_component_metadata(
        &mut module,
        &resolve,
        world,
        StringEncoding::UTF8,
        use_canonical_names,
    )?;
    ComponentEncoder::default()
        .module(&module)?
        .validate(true)
        .encode()
}

fn get_result_type(interface: &Interface, function_name: &str) -> anyhow::Result<Type> {
    interface.functions[function_name]
        .result
        .with_context(|| format!("the WIT function `{function_name}` has no result"))
}

/// Returns `bytes` as the contents of a string literal in the WebAssembly text format.
fn escape_wat_string(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(3 * bytes.len());
    for byte in bytes {
        write!(text, "\\{byte:02x}").expect("writing to a String cannot fail");
    }
    text
}
