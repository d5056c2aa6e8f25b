//! The responses that a client has given during one request, and how they reach the guest.
//!
//! A response applies only to the input request that the client received. A guest that calls
//! `input.find-response` names its request, so the runtime compares the two during the run.
//!
//! A guest that reads `request.answers` names only a key, and the request under that key may have
//! changed: "Delete 3 notes?" may now be "Delete 300 notes?". So each retry first runs the guest
//! without responses. If it repeats a request that has a response, the host *replays* that response
//! in another run, and so on until the guest finishes or makes a new request.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::sync::Arc;

use serde_json::Value;
use serde_json::value::RawValue;
use wasmpane_model::input::BoundResponses;
use wasmpane_model::json::JsonObject;
use wasmpane_runtime::InputResponses;

use crate::methods::input_response::PendingRequests;

/// The input of one request's next guest run.
#[derive(Default)]
pub(super) struct InputHistory {
    /// The state that the guest last returned.
    pub guest_state: Option<String>,
    /// Shared with the running guest. It is modified only between runs, so it is never copied.
    pub bound_responses: Arc<BoundResponses>,
    /// The `inputResponses` of a request without `requestState`. They are not validated, and are
    /// bound to no input request, so the guest never sees them in this form.
    pub unbound_responses: JsonObject,
    /// The number of times that input was requested from the client while serving this request.
    pub exchange_count: usize,
    /// The keys of the responses that were replayed since the last exchange with the client.
    replayed_keys: BTreeSet<String>,
    /// The JSON object of the responses that the next run gets from `request.answers`.
    next_replay_json: Option<String>,
}

impl InputHistory {
    /// Returns what the guest's next run can read.
    pub(super) fn take_guest_input(&mut self) -> InputResponses {
        InputResponses {
            bound_responses: Arc::clone(&self.bound_responses),
            replayed_responses: self.next_replay_json.take(),
            state: self.guest_state.clone(),
        }
    }

    pub(super) fn add_responses(&mut self, responses: BoundResponses) {
        Arc::make_mut(&mut self.bound_responses).extend(responses);
    }

    /// Selects for the next run the responses to `pending`, and returns whether there is any.
    ///
    /// Each is replayed only once, which bounds the number of runs. A guest that repeats the
    /// request after that has rejected the response, or needs another one.
    pub(super) fn schedule_replay(&mut self, pending: &PendingRequests) -> bool {
        let mut members = Vec::new();
        for (key, request) in pending {
            if let Some(bound) = self.bound_responses.get(key)
                && bound.request_digest == request.request_digest
                && self.replayed_keys.insert(key.clone())
            {
                let key_json = Value::from(key.as_str());
                members.push(format!("{key_json}:{}", bound.response_json));
            }
        }
        if members.is_empty() {
            return false;
        }
        self.next_replay_json = Some(format!("{{{}}}", members.join(",")));
        true
    }

    /// Prepares to send `pending` to the client, and drops the responses that it supersedes.
    ///
    /// Each SDK that reads `request.answers` keeps a copy of its earlier responses in its state,
    /// where a copy would outlive a change of its request. Those copies are removed, so that the
    /// guest repeats the requests. A replayed response without a copy is no longer needed.
    pub(super) fn begin_exchange(&mut self, pending: &PendingRequests) {
        self.exchange_count += 1;
        let bound_responses = Arc::make_mut(&mut self.bound_responses);
        let state_json = self.guest_state.as_deref().unwrap_or_default();
        // Raw values, so that the other members keep their exact text.
        let mut state_members: BTreeMap<String, &RawValue> =
            serde_json::from_str(state_json).unwrap_or_default();
        let original_member_count = state_members.len();
        for key in mem::take(&mut self.replayed_keys) {
            if let Some(member) = state_members.get(&key)
                && let Some(bound) = bound_responses.get(&key)
                && has_same_keys(member.get(), &bound.response_json)
            {
                state_members.remove(&key);
            } else {
                bound_responses.remove(&key);
            }
        }
        if state_members.len() < original_member_count {
            let state_json = serde_json::to_string(&state_members);
            self.guest_state = Some(state_json.expect("the keys are strings"));
        }
        bound_responses.retain(|key, _| !pending.contains_key(key));
    }
}

/// Returns whether both texts are JSON objects with the same keys. The values of a copy may differ
/// from the original's, because a guest can round a number.
fn has_same_keys(left_json: &str, right_json: &str) -> bool {
    let parse_members = |json| serde_json::from_str::<BTreeMap<String, &RawValue>>(json).ok();
    match (parse_members(left_json), parse_members(right_json)) {
        (Some(left), Some(right)) => left.keys().eq(right.keys()),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use wasmpane_model::input::{BoundResponse, compute_request_digest};

    use super::*;
    use crate::methods::input_response::{PendingRequest, ResponseKind};

    fn create_pending(key: &str, request_json: &str) -> PendingRequests {
        let request = PendingRequest {
            request_digest: compute_request_digest(request_json),
            response_kind: ResponseKind::Url,
        };
        PendingRequests::from([(key.into(), request)])
    }

    /// Returns a history with a response to the request `3` under the key `confirm`.
    fn create_history() -> InputHistory {
        let response = BoundResponse {
            request_digest: compute_request_digest("3"),
            response_json: r#"{"action":"accept"}"#.into(),
        };
        let mut history = InputHistory::default();
        history.add_responses(BoundResponses::from([("confirm".into(), response)]));
        history
    }

    #[test]
    fn a_response_is_replayed_once_and_only_for_its_request() {
        let mut history = create_history();
        assert!(!history.schedule_replay(&create_pending("confirm", "300")));
        assert!(history.schedule_replay(&create_pending("confirm", "3")));
        assert_eq!(
            history.take_guest_input().replayed_responses.as_deref(),
            Some(r#"{"confirm":{"action":"accept"}}"#)
        );
        assert!(!history.schedule_replay(&create_pending("confirm", "3")));
    }

    #[test]
    fn only_copies_of_responses_are_removed_from_the_state() {
        for (state, expected_state, expected_response_count) in [
            (
                r#"{"confirm":{"action":"accept"},"total":1.10}"#,
                r#"{"total":1.10}"#,
                1,
            ),
            (r#"{"confirm": true}"#, r#"{"confirm": true}"#, 0),
            ("step 2", "step 2", 0),
        ] {
            let mut history = create_history();
            history.schedule_replay(&create_pending("confirm", "3"));
            history.guest_state = Some(state.into());
            history.begin_exchange(&create_pending("reason", "why"));
            assert_eq!(history.guest_state.as_deref(), Some(expected_state));
            assert_eq!(history.bound_responses.len(), expected_response_count);
        }
    }
}
