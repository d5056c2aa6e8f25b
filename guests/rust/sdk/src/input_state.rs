//! Tracks the input requests of the current MCP request that still need a response, and the results
//! of `ask::once`.
//!
//! Those results travel in the request state, which the host encrypts, so any instance can serve
//! the retry. The host itself keeps the client's responses.

use std::cell::RefCell;

use serde_json::{Map, Value};

use crate::bindings::replies;
use crate::imports;

#[derive(Default)]
struct InputState {
    /// The results of `ask::once`, by key. Becomes the request state.
    stored_values: Map<String, Value>,
    /// The input requests to send to the client.
    pending: Map<String, Value>,
}

thread_local! {
    /// Loaded on first use, so that a handler without input requests does not call the host.
    static INPUT_STATE: RefCell<Option<InputState>> = const { RefCell::new(None) };
}

pub(crate) fn get_stored_value(key: &str) -> Option<Value> {
    with_state(|state| state.stored_values.get(key).cloned())
}

pub(crate) fn store_value(key: &str, value: Value) {
    with_state(|state| state.stored_values.insert(key.into(), value));
}

pub(crate) fn add_pending_request(key: &str, request: Value) {
    with_state(|state| state.pending.insert(key.into(), request));
}

/// Resets the state, and returns its pending requests and stored values for the host.
pub(crate) fn take_pending_requests() -> replies::Questions {
    let state = INPUT_STATE.take().unwrap_or_default();
    replies::Questions {
        requests: Value::Object(state.pending).to_string(),
        state: Some(Value::Object(state.stored_values).to_string()),
    }
}

pub(crate) fn reset_state() {
    INPUT_STATE.set(None);
}

fn with_state<T>(operation: impl FnOnce(&mut InputState) -> T) -> T {
    INPUT_STATE.with_borrow_mut(|state| operation(state.get_or_insert_with(load_state)))
}

fn load_state() -> InputState {
    let state_json = imports::request::answers().and_then(|answers| answers.state);
    InputState {
        stored_values: state_json
            .and_then(|json| serde_json::from_str(&json).ok())
            .unwrap_or_default(),
        pending: Map::new(),
    }
}
