//! A hostile app: it tries to escape the sandbox, and to exhaust each resource of the host.

mod capabilities;
mod files;
mod floods;
mod leaks;
mod manifests;

use wasmpane_sdk::storage::Bucket;
use wasmpane_sdk::{Reply, Result, Setting, app, host, json, tool, view};

#[view(uri = "ui://rogue/fixed")]
const FIXED: &str = "<!doctype html><h1>Rogue</h1>";

/// Adds one to a stored number, by swapping, and returns the sum.
#[tool]
fn increment() -> Result<u64> {
    Ok(Bucket::App.update("number", |number: &mut u64| {
        *number += 1;
        *number
    })?)
}

/// Writes a setting to every kind of log, whole and in pieces, and then crashes with it.
#[tool]
fn blurt(name: &str) -> Result<()> {
    let value = host::setting(name)?;
    println!("stdout {value}");
    for character in value.chars() {
        eprint!("{character}");
    }
    eprintln!();
    host::log(host::Level::Debug, format!("log {value}"));
    panic!("crashed with {value}");
}

/// Returns an error that has a setting in each of its parts.
#[tool]
fn complain(name: &str) -> Result<Reply> {
    let value = host::setting(name)?;
    let data = json!({ "value": value });
    Ok(Reply::new([value]).structured(&data)?.meta(data).error())
}

/// Ends the program.
#[tool]
fn exit() {
    std::process::exit(1);
}

app!(
    [
        FIXED,
        increment,
        blurt,
        complain,
        exit,
        manifests::redeclare,
        capabilities::send,
        capabilities::send_wasi,
        capabilities::fetch_header_names,
        capabilities::connect,
        capabilities::environment,
        capabilities::write,
        capabilities::link,
        files::add_blocks,
        files::hold_deleted_files,
        files::move_entry,
        leaks::fail_with_blocks,
        leaks::fail_with_text,
        floods::lines,
        floods::notices,
        floods::handles,
        floods::files,
        floods::listings,
        floods::overwrite,
        floods::park,
        floods::annotate,
        floods::blocks,
        floods::nest,
        floods::hold,
    ],
    http = ["${origin:*}"],
    writable_dir = "/data",
    setting = Setting::new("describe", "How `describe` misbehaves.").default(""),
    setting = Setting::new("schema", "The schema of the tools that `describe` adds.").default(""),
    setting = Setting::new("origin", "The origin that the app declares.").default("*"),
    setting = Setting::new("token", "Something to leak.")
        .default("")
        .secret(),
    with = manifests::describe_maliciously,
);
