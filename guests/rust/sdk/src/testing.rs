//! Controls the in-memory host against which `cargo test` runs handlers.
//!
//! Each test has its own thread, and therefore its own host, which starts with empty storage, no
//! settings, no network and a caller named `tester`.

use std::rc::Rc;

use serde_json::Value;

use crate::app::App;
use crate::bindings::wasmpane::app::http as wit_http;
pub use crate::memory_host::Event;
use crate::memory_host::{HOST, create_identity};
use crate::{http, input_state};

/// Sets each setting that `app` declares to its default, if it has one.
pub fn load(app: &App) {
    for setting in app.describe().needs.settings {
        if let Some(value) = &setting.default {
            set_setting(&setting.name, value);
        }
    }
}

/// Sets a setting, as the operator would.
pub fn set_setting(name: &str, value: &str) {
    HOST.with_borrow_mut(|host| host.settings.insert(name.into(), value.into()));
}

/// Makes later calls come from `subject`, who has their own user bucket.
pub fn sign_in(subject: &str, scopes: &[&str]) {
    HOST.with_borrow_mut(|host| host.caller = Some(create_identity(subject, scopes)));
}

/// Makes later calls anonymous.
pub fn sign_out() {
    HOST.with_borrow_mut(|host| host.caller = None);
}

/// Sets the client's capabilities, and the `_meta` of its requests.
pub fn set_client(capabilities: Value, meta: Value) {
    HOST.with_borrow_mut(|host| {
        host.capabilities = capabilities;
        host.meta = meta;
    });
}

/// Handles every HTTP request with `server`.
pub fn on_fetch(server: impl Fn(&http::Request) -> http::Response + 'static) {
    let handler = move |method: &str, url: &str, headers: &[(String, String)], body: &[u8]| {
        let request = http::Request {
            method: method.into(),
            url: url.into(),
            headers: headers.into(),
            body: body.into(),
        };
        let http::Response {
            status,
            headers,
            body,
        } = server(&request);
        wit_http::Response {
            status,
            headers,
            body,
        }
    };
    HOST.with_borrow_mut(|host| host.fetch_handler = Some(Rc::new(handler)));
}

/// Prepares the retry of a request that needed input. `responses` holds the client's results by
/// key, and `state` is the request state that the previous attempt returned. Earlier responses
/// still apply, unless `state` is `None`.
pub fn answer(responses: Value, state: Option<String>) {
    input_state::reset_state();
    HOST.with_borrow_mut(|host| {
        if state.is_none() {
            host.input_responses.clear();
        }
        if let Value::Object(responses) = responses {
            host.input_responses.extend(responses);
        }
        host.request_state = state;
    });
}

/// Removes and returns the events that handlers have sent since the previous call.
pub fn take_events() -> Vec<Event> {
    HOST.with_borrow_mut(|host| std::mem::take(&mut host.events))
}
