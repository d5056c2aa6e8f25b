//! Translates wasmtime's errors and backtraces into text for callers and for the log.

use std::str::Utf8Error;
use std::sync::LazyLock;

use regex::Regex;
use wasmpane_model::AppLimits;
use wasmtime::component::ResourceTableError;
use wasmtime::{Trap, WasmBacktrace};
use wasmtime_wasi::I32Exit;

use crate::error::CallError;
use crate::limits::compute_handle_limit;

/// Matches the hashes in demangled Rust symbols.
static RUST_SYMBOL_HASH: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\[[0-9a-f]{12,16}\]|::h[0-9a-f]{16}").expect("the pattern is valid")
});

/// Converts the `error` of a call to an app that runs under `limits`. The message can contain text
/// that the guest chose.
pub(crate) fn classify_error(error: &wasmtime::Error, limits: &AppLimits) -> CallError {
    if let Some(call_error) = error.downcast_ref::<CallError>() {
        return call_error.clone();
    }
    let trap = error.downcast_ref::<Trap>();
    if trap == Some(&Trap::HostcallFuelExhausted) {
        return CallError::from_reply_limit(limits.reply);
    }
    let message = if error.is::<Utf8Error>() {
        "the app gave text that is not UTF-8, such as a string cut within a character".into()
    } else if trap == Some(&Trap::StackOverflow) {
        "the app was stopped at its stack limit: it recursed too deeply".into()
    } else if trap == Some(&Trap::UnreachableCodeReached) {
        "the app crashed (trap: unreachable)".into()
    } else if let Some(I32Exit(status)) = error.downcast_ref() {
        format!("the app exited with status {status}")
    } else if let Some(ResourceTableError::Full) = error.downcast_ref() {
        let handle_limit = compute_handle_limit(limits);
        format!("the app was stopped at its limit of {handle_limit} handles")
    } else {
        format!("the app crashed ({})", error.root_cause())
    };
    CallError::Terminated(message)
}

/// Returns the function names in the guest backtrace of `error`, innermost first, on one line.
pub(crate) fn format_backtrace(error: &wasmtime::Error) -> Option<String> {
    // Only the `Display` output has demangled names. It is a heading, followed by
    // `N: address - module!function` for each frame.
    let text = error.downcast_ref::<WasmBacktrace>()?.to_string();
    let function_names: Vec<_> = text
        .lines()
        .filter_map(|frame| Some(frame.split_once('!')?.1))
        .collect();
    let line = function_names.join(" < ");
    Some(RUST_SYMBOL_HASH.replace_all(&line, "").into())
}
