//! Input requests to the client: elicitation, sampling and roots.
//!
//! An input request without a response returns [`Error::NeedsInput`]. Propagate it with `?`: the
//! MCP request ends, the client retries it with the response, and the handler runs again from its
//! start. The host keeps the response for all later retries, and returns it only for the same `key`
//! and an identical request: if the message has changed, the user is asked again. Input requests
//! that are made before the first `?` are sent together.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::error::{Error, Result};
use crate::{imports, input_state, schema};

/// The user's response to an elicitation.
#[derive(Clone, Debug, PartialEq)]
pub enum Answer<T> {
    /// The user accepted, with this content.
    Accept(T),
    /// The user declined.
    Decline,
    /// The user dismissed the request without choosing.
    Cancel,
}

impl<T> Answer<T> {
    /// Returns the content if the user accepted.
    pub fn accepted(self) -> Option<T> {
        if let Self::Accept(content) = self {
            Some(content)
        } else {
            None
        }
    }
}

/// A directory or file that the client is working in.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Root {
    /// A `file://` URI.
    pub uri: String,
    /// The display name.
    pub name: Option<String>,
}

/// Asks the user to fill in a form with the fields of `T`: strings, numbers, booleans and enums.
/// Never ask for a secret.
pub fn form<T: DeserializeOwned + JsonSchema>(key: &str, message: &str) -> Result<Answer<T>> {
    form_with_schema(key, message, schema::generate_form_schema::<T>())
}

/// Like [`form`], for a form whose fields are known only at run time.
pub fn form_with_schema<T: DeserializeOwned>(
    key: &str,
    message: &str,
    schema: Value,
) -> Result<Answer<T>> {
    let params = json!({"message": message, "requestedSchema": schema});
    request_input(key, "elicitation/create", params, |response| {
        parse_answer(response, || match response.get("content") {
            Some(content) => T::deserialize(content).ok(),
            None => T::deserialize(&json!({})).ok(),
        })
    })
}

/// Asks the user to open a page, for what must not pass through the client, such as a sign-in.
pub fn url(key: &str, message: &str, url: &str) -> Result<Answer<()>> {
    let params = json!({"mode": "url", "message": message, "url": url});
    request_input(key, "elicitation/create", params, |response| {
        parse_answer(response, || Some(()))
    })
}

/// Sends `prompt` to the client's model, and returns the text of its reply.
pub fn sample(key: &str, prompt: &str, max_tokens: u32) -> Result<String> {
    let message = json!({"role": "user", "content": {"type": "text", "text": prompt}});
    let params = json!({"messages": [message], "maxTokens": max_tokens});
    request_input(key, "sampling/createMessage", params, |response| {
        let content = response.get("content")?;
        let blocks = content
            .as_array()
            .map_or(std::slice::from_ref(content), Vec::as_slice);
        Some(
            blocks
                .iter()
                .filter_map(|block| block["text"].as_str())
                .collect(),
        )
    })
}

/// Asks for the client's roots.
pub fn roots(key: &str) -> Result<Vec<Root>> {
    request_input(key, "roots/list", json!({}), |response| {
        Vec::deserialize(&response["roots"]).ok()
    })
}

/// Sends any input request, with `method` and `params` as MCP defines them, and returns the
/// client's result.
pub fn request(key: &str, method: &str, params: Value) -> Result<Value> {
    request_input(key, method, params, |response| Some(response.clone()))
}

/// Runs `compute` the first time that the handler reaches this call, and returns the stored value
/// when the request is retried.
pub fn once<T: Serialize + DeserializeOwned>(
    key: &str,
    compute: impl FnOnce() -> Result<T>,
) -> Result<T> {
    if let Some(stored) = input_state::get_stored_value(key) {
        return Ok(T::deserialize(stored)?);
    }
    let value = compute()?;
    input_state::store_value(key, serde_json::to_value(&value)?);
    Ok(value)
}

/// Returns the parsed response for `key`, or queues the input request and returns `NeedsInput`.
///
/// A response that `parse_response` rejects counts as missing, so the request is sent again.
fn request_input<T>(
    key: &str,
    method: &str,
    params: Value,
    parse_response: impl FnOnce(&Value) -> Option<T>,
) -> Result<T> {
    let request = json!({"method": method, "params": params});
    if let Some(response_json) = imports::input::find_response(key, &request.to_string())
        && let Some(parsed) = parse_response(&serde_json::from_str(&response_json)?)
    {
        return Ok(parsed);
    }
    input_state::add_pending_request(key, request);
    Err(Error::NeedsInput)
}

fn parse_answer<T>(
    response: &Value,
    parse_content: impl FnOnce() -> Option<T>,
) -> Option<Answer<T>> {
    match response["action"].as_str()? {
        "accept" => parse_content().map(Answer::Accept),
        "decline" => Some(Answer::Decline),
        "cancel" => Some(Answer::Cancel),
        _ => None,
    }
}
