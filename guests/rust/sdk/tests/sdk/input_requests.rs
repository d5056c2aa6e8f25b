//! Input requests, and the state that is kept between retries.

use wasmpane_sdk::ask::{self, Answer};
use wasmpane_sdk::bindings::replies::{Content, Failure};
use wasmpane_sdk::storage::Bucket;
use wasmpane_sdk::{Result, Value, app, data, json, testing, tool};

use crate::parse_json;

#[data]
#[derive(Debug, PartialEq)]
enum Size {
    Small,
    /// For two
    Large,
}

#[data]
#[derive(Debug, PartialEq)]
struct Order {
    count: u8,
    size: Option<Size>,
}

#[tool]
fn order() -> Result<String> {
    let ticket = ask::once("ticket", || {
        let increment = |last: &mut u32| std::mem::replace(last, *last + 1);
        Ok(Bucket::App.update("tickets", increment)?)
    })?;
    // Both requests precede the first `?`, so they are sent together.
    let order = ask::form::<Order>("order", "What would you like?");
    let roots = ask::roots("roots");
    let order = order?.accepted().ok_or("no order")?;
    let roots = roots?;
    let thanks = ask::sample("thanks", "Say thanks", 10)?;
    Ok(format!(
        "{ticket} {} {} {thanks}",
        order.count, roots[0].uri
    ))
}

app!([order]);

fn call_expecting_input() -> (Value, Option<String>) {
    match APP.call_tool("order", "{}") {
        Err(Failure::NeedsInput(pending)) => (parse_json(&pending.requests), pending.state),
        other => panic!("expected input requests, got {other:?}"),
    }
}

fn get_keys(requests: &Value) -> Vec<&String> {
    requests.as_object().unwrap().keys().collect()
}

#[test]
fn a_form_is_flat_with_no_nulls_and_titled_choices() {
    let choices =
        json!([{"const": "Small", "title": "Small"}, {"const": "Large", "title": "For two"}]);
    let properties = json!({
        "count": {"type": "integer", "minimum": 0, "maximum": 255},
        "size": {"type": "string", "oneOf": choices},
    });
    let schema = json!({"type": "object", "properties": properties, "required": ["count"]});
    assert_eq!(
        call_expecting_input().0["order"]["params"],
        json!({"message": "What would you like?", "requestedSchema": schema})
    );
}

#[test]
fn responses_persist_and_the_client_cannot_replace_a_stored_value() {
    let (requests, state) = call_expecting_input();
    assert_eq!(get_keys(&requests), ["order", "roots"]);

    let accept = |count| json!({"action": "accept", "content": {"count": count}});
    let roots = json!({"roots": [{"uri": "file:///a"}]});
    testing::answer(json!({"order": accept(2), "roots": roots}), state);
    let (requests, state) = call_expecting_input();
    assert_eq!(get_keys(&requests), ["thanks"]);

    testing::answer(
        json!({
            "thanks": {"content": {"type": "text", "text": "Ta"}},
            "ticket": 9,
        }),
        state,
    );
    assert_eq!(
        APP.call_tool("order", "{}").unwrap().content,
        [Content::Text("0 2 file:///a Ta".into())]
    );
}

#[test]
fn an_invalid_response_is_requested_again() {
    let order = json!({"action": "accept", "content": {"count": "two"}});
    testing::answer(json!({"order": order, "roots": {"roots": []}}), None);
    assert_eq!(get_keys(&call_expecting_input().0), ["order"]);
}

#[test]
fn a_declined_form_is_a_valid_response() {
    testing::answer(
        json!({"order": {"action": "decline"}, "page": {"action": "accept"}}),
        None,
    );
    assert_eq!(ask::form::<Order>("order", ""), Ok(Answer::Decline));
    assert_eq!(
        ask::url("page", "", "https://example.com"),
        Ok(Answer::Accept(()))
    );
}
