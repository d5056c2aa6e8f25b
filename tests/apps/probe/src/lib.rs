//! An app that misbehaves on request and tries each capability, for the tests of the sandbox.

use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use wasmpane_sdk::storage::Bucket;
use wasmpane_sdk::{Result, app, http, tool};

const MIB: usize = 1 << 20;

/// Computes forever.
#[tool]
fn spin() {
    loop {
        black_box(());
    }
}

/// Waits in a call to the host.
#[tool]
fn sleep(ms: u64) -> &'static str {
    std::thread::sleep(Duration::from_millis(ms));
    "awake"
}

/// Allocates until the memory limit is reached.
#[tool]
fn grow() {
    loop {
        black_box(vec![1_u8; 4 * MIB]).leak();
    }
}

/// Calls itself until the stack overflows.
#[tool]
fn recurse() -> u64 {
    fn descend(depth: u64) -> u64 {
        if black_box(depth) == u64::MAX {
            0
        } else {
            black_box(descend(depth + 1)) ^ depth
        }
    }
    descend(0)
}

/// Panics.
#[tool]
fn trap() {
    panic!("the probe was asked to trap");
}

/// Returns more text than a reply may hold.
#[tool]
fn flood() -> String {
    "x".repeat(32 * MIB)
}

/// Writes a line to stdout and to stderr.
#[tool]
fn print(text: &str) -> &'static str {
    println!("{text}");
    eprintln!("{text}");
    "printed"
}

/// Increments a global and returns it, which shows whether an instance was reused.
#[tool]
fn count() -> u64 {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    COUNT.fetch_add(1, Ordering::Relaxed) + 1
}

/// Returns the body at a URL.
#[tool]
fn fetch(url: String) -> Result<String> {
    Ok(http::get(url).send()?.text())
}

/// Returns the text of a file.
#[tool]
fn read(path: &str) -> Result<String> {
    Ok(std::fs::read_to_string(path).map_err(|error| format!("{path}: {error}"))?)
}

/// Stores text under a key.
#[tool]
fn put(bucket: Bucket, key: &str, value: &str) -> Result<&'static str> {
    bucket.set_bytes(key, value.as_bytes())?;
    Ok("stored")
}

/// Returns the text under a key, and fails if there is none.
#[tool]
fn get(bucket: Bucket, key: &str) -> Result<String> {
    Ok(String::from_utf8(
        bucket.get_bytes(key)?.ok_or("no such key")?,
    )?)
}

app!(
    [
        spin, sleep, grow, recurse, trap, flood, print, count, fetch, read, put, get
    ],
    http = ["*"],
    dir = "/data"
);
