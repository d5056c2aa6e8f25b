//! Tools that exhaust a resource.

use std::hint::black_box;
use std::time::Duration;

use wasip2::filesystem::preopens;
use wasip2::filesystem::types::{DescriptorFlags, OpenFlags, PathFlags};
use wasip2::http::types::{Fields, Method, OutgoingRequest};
use wasmpane_sdk::{Content, Reply, Result, Value, host, json, request, tool};

/// Prints `count` lines of `length` bytes.
#[tool]
pub fn lines(count: u32, length: usize) {
    let line = "x".repeat(length);
    for _ in 0..count {
        println!("{line}");
    }
}

/// Sends `count` of each kind of notification, and then one about `ui://rogue/fixed`.
#[tool]
pub fn notices(count: u32) {
    for step in 0..count {
        request::progress(step.into(), None, None);
        host::log(host::Level::Error, "again");
        host::manifest_changed();
        host::resource_changed("rogue://noise");
    }
    host::resource_changed("ui://rogue/fixed");
}

/// Creates handles until the limit is reached.
#[tool]
pub fn handles() {
    loop {
        std::mem::forget(Fields::new());
    }
}

/// Opens a file as often as it can, and returns how often that was.
#[tool]
pub fn files(path: &str) -> usize {
    std::iter::repeat_with(|| std::fs::File::open(path))
        .map_while(|file| file.ok())
        .collect::<Vec<_>>()
        .len()
}

/// Starts as many listings of its directory as it can, and returns how many that was.
#[tool]
pub fn listings() -> Result<usize> {
    let (directory, _) = preopens::get_directories().pop().ok_or("no directory")?;
    Ok(std::iter::from_fn(|| directory.read_directory().ok())
        .collect::<Vec<_>>()
        .len())
}

/// Writes a megabyte to a file's stream at once, without calling `check-write`.
#[tool]
pub fn overwrite(name: &str) -> Result<()> {
    let (directory, _) = preopens::get_directories().pop().ok_or("no directory")?;
    let file = directory.open_at(
        PathFlags::empty(),
        name,
        OpenFlags::CREATE,
        DescriptorFlags::WRITE,
    )?;
    Ok(file.write_via_stream(0)?.write(&vec![0; 1 << 20])?)
}

/// Tries to keep a megabyte in the host's memory, in each part of a request, and returns how many
/// parts took it.
#[tool]
pub fn park() -> usize {
    let request = OutgoingRequest::new(Fields::new());
    let large_text = "x".repeat(1 << 20);
    let parts = [
        request.set_authority(Some(&large_text)),
        request.set_path_with_query(Some(&format!("/{large_text}"))),
        request.set_method(&Method::Other(large_text)),
    ];
    parts.iter().flatten().count()
}

/// Returns `count` empty blocks.
#[tool]
pub fn blocks(count: usize) -> Reply {
    Reply::new((0..count).map(|_| Content::text("")))
}

/// Returns a `_meta` with `count` values, which take far more memory parsed than as text.
#[tool]
pub fn annotate(count: usize) -> Reply {
    Reply::new(["annotated"]).meta(json!({ "values": vec![0; count] }))
}

/// Returns data that is nested `depth` deep.
#[tool]
pub fn nest(depth: u32) -> Result<Reply> {
    Reply::new(["nested"]).structured(&json!({ "value": build_nested_array(depth) }))
}

pub fn build_nested_array(depth: u32) -> Value {
    (0..depth).fold(Value::Null, |inner, _| Value::Array(vec![inner]))
}

/// Allocates `mib` MiB, prints a line, and sleeps for `ms` milliseconds. With `touch`, it writes to
/// each page, which makes the page private memory.
#[tool]
pub fn hold(mib: usize, ms: u64, touch: Option<bool>) {
    let mut memory = black_box(Vec::<u8>::with_capacity(mib << 20));
    if touch == Some(true) {
        for page in memory.spare_capacity_mut().chunks_mut(4096) {
            page[0].write(1);
        }
        black_box(&mut memory);
    }
    println!("holding {mib} MiB");
    std::thread::sleep(Duration::from_millis(ms));
}
