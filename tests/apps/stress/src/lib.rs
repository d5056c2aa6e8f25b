//! Uses as much of each resource as its caller requests, for the tests of isolation.
//!
//! One app serves both the hostile and the well-behaved clients, so that they can be two users of
//! the same app.

use std::hint::black_box;
use std::time::Duration;

use wasmpane_sdk::storage::Bucket;
use wasmpane_sdk::{Reply, Result, Setting, Tool, app, dynamic, host, http, json, tool};

const PAGE_SIZE_BYTES: usize = 4096;

/// Returns `text`.
#[tool]
fn echo(text: String) -> String {
    text
}

/// Writes to each page of `size_bytes` of memory, and then sleeps for `ms` milliseconds.
#[tool]
fn hold_memory(size_bytes: usize, ms: u64) {
    let mut memory = Vec::<u8>::with_capacity(size_bytes);
    for page in memory.spare_capacity_mut().chunks_mut(PAGE_SIZE_BYTES) {
        page[0].write(1);
    }
    black_box(&mut memory);
    std::thread::sleep(Duration::from_millis(ms));
}

/// Runs a loop of `iteration_count` iterations.
#[tool]
fn spin(iteration_count: u64) {
    for iteration in 0..iteration_count {
        black_box(iteration);
    }
}

/// Returns a text of `size_bytes`.
#[tool]
fn generate_text(size_bytes: usize) -> String {
    "x".repeat(size_bytes)
}

/// Returns an error result of `size_bytes`, which the host must search for the app's secrets.
#[tool]
fn generate_error(size_bytes: usize) -> Reply {
    Reply::new(["x".repeat(size_bytes)]).error()
}

/// Prints `line_count` lines of `size_bytes` each.
#[tool]
fn print_lines(line_count: u32, size_bytes: usize) {
    let line = "x".repeat(size_bytes);
    for _ in 0..line_count {
        println!("{line}");
    }
}

/// Stores `size_bytes` under `key` in the caller's bucket.
#[tool]
fn store_value(key: &str, size_bytes: usize) -> Result<()> {
    Ok(Bucket::User.set_bytes(key, &vec![b'x'; size_bytes])?)
}

/// Asks the host to describe the app again.
#[tool]
fn announce_change() {
    host::manifest_changed();
}

/// Returns the body at `url`.
#[tool]
fn fetch(url: String) -> Result<String> {
    Ok(http::get(url).send()?.success()?.text())
}

/// Handles the tools of [`list_generated_tools`]. It does not parse their arguments, so all the
/// cost of a call is the host's.
#[dynamic(tools = list_generated_tools)]
fn call_generated_tool(name: &str, _arguments: &str) -> Result<Reply> {
    Ok(Reply::new([name]))
}

/// Lists `validate_unique`, and as many other tools as the setting `tool_count` specifies.
fn list_generated_tools() -> Vec<Tool> {
    let unique_items_schema = json!({
        "type": "object",
        "properties": { "items": { "type": "array", "uniqueItems": true } },
    });
    let mut tools = vec![Tool::new("validate_unique").input_schema(unique_items_schema)];
    let description = "x".repeat(read_number_setting("description_bytes"));
    for index in 0..read_number_setting("tool_count") {
        tools.push(Tool::new(&format!("generated_{index}")).description(&description));
    }
    tools
}

/// Returns the number in the setting `name`, or 0 if it is not set. Panics on any other text.
fn read_number_setting(name: &str) -> usize {
    match host::setting(name) {
        Ok(value) => value.parse().expect("the setting is not a number"),
        Err(_) => 0,
    }
}

app!(
    [
        echo,
        hold_memory,
        spin,
        generate_text,
        generate_error,
        print_lines,
        store_value,
        announce_change,
        fetch,
        call_generated_tool,
    ],
    http = ["*"],
    setting = Setting::new("tool_count", "The number of generated tools.").default("0"),
    setting = Setting::new("description_bytes", "The size of their descriptions.").default("0"),
    setting = Setting::new("token", "A secret for the host to redact.")
        .default("")
        .secret(),
);
