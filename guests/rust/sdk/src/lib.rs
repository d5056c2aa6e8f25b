//! Write an MCP App for wasmpane as plain Rust functions.
//!
//! ```
//! use wasmpane_sdk::{app, tool, view};
//!
//! /// Greets someone by name.
//! #[tool(view = "ui://hello/card", read_only)]
//! fn greet(name: &str) -> String {
//!     format!("Hello, {name}!")
//! }
//!
//! #[view(uri = "ui://hello/card")]
//! const CARD: &str = r#"<!doctype html><h1></h1><script src="wasmpane.js"></script>
//! <script>
//!   wasmpane.onResult((result) => {
//!     document.querySelector("h1").textContent = result.content[0].text;
//!   });
//! </script>"#;
//!
//! app!([greet, CARD]);
//! # fn main() {}
//! ```
//!
//! Built for `wasm32-wasip2`, this crate is an app. Built natively, it runs against the in-memory
//! host that the `testing` module controls.

mod app;
mod arguments;
pub mod ask;
#[doc(hidden)]
pub mod bindings;
mod content;
mod contents;
mod declare;
mod error;
mod extra_fields;
mod handler;
pub mod host;
mod html;
pub mod http;
mod input_state;
#[cfg(not(target_family = "wasm"))]
mod memory_host;
mod policy;
mod prompt;
mod reply;
pub mod request;
mod schema;
pub mod storage;
#[cfg(not(target_family = "wasm"))]
pub mod testing;

#[cfg(target_family = "wasm")]
use bindings::wasmpane::app as imports;
#[cfg(not(target_family = "wasm"))]
use memory_host as imports;

pub use app::App;
pub use arguments::Arguments;
pub use content::{Annotations, Content, Role};
#[doc(hidden)]
pub use contents::into_view;
pub use contents::{Contents, IntoContents};
pub use declare::{Icon, Manifest, Prompt, Resource, Setting, Tool, View};
pub use error::{Error, Result};
pub use handler::Handler;
pub use html::escape;
pub use policy::Policy;
pub use prompt::{Completion, IntoMessages, Message};
pub use reply::{IntoReply, Json, Reply, Structured, call_with};
pub use serde_json::{Value, json};
pub use wasmpane_macros::{completion, data, dynamic, prompt, resource, tool, view};
pub use {schemars, serde, serde_json};
