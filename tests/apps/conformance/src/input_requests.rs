//! Tools that request input from the client. Each works with modern and legacy clients.

use std::fmt::Debug;

use wasmpane_sdk::ask::{self, Answer};
use wasmpane_sdk::{Result, Value, data, json, request, tool};

#[data]
#[derive(Debug)]
struct Account {
    /// User's response
    username: String,
    /// User's email address
    email: String,
}

#[data]
struct Name {
    name: String,
}

#[data]
struct Color {
    color: String,
}

#[data]
struct Confirmation {
    ok: bool,
}

#[data]
#[derive(Debug)]
#[serde(rename_all = "lowercase")]
enum Status {
    Active,
    Inactive,
    Pending,
}

#[data]
#[derive(Debug)]
#[serde(default)]
struct Profile {
    name: String,
    age: u32,
    score: f64,
    status: Status,
    verified: bool,
}

impl Default for Profile {
    fn default() -> Self {
        Self {
            name: "John Doe".into(),
            age: 30,
            score: 95.5,
            status: Status::Active,
            verified: true,
        }
    }
}

#[data]
#[derive(Debug)]
#[serde(rename_all = "lowercase")]
enum Untitled {
    Option1,
    Option2,
    Option3,
}

#[data]
#[derive(Debug)]
#[serde(rename_all = "lowercase")]
enum Titled {
    /// First Option
    Value1,
    /// Second Option
    Value2,
    /// Third Option
    Value3,
}

#[data]
#[derive(Debug)]
#[serde(rename_all = "camelCase")]
struct Choices {
    untitled_single: Option<Untitled>,
    titled_single: Option<Titled>,
    #[schemars(extend(
        "enum" = ["opt1", "opt2", "opt3"],
        "enumNames" = ["Option One", "Option Two", "Option Three"]
    ))]
    legacy_enum: Option<String>,
    untitled_multi: Option<Vec<Untitled>>,
    titled_multi: Option<Vec<Titled>>,
}

/// Passes a prompt to the client's model.
#[tool(name = "test_sampling")]
pub fn request_sample(prompt: &str) -> Result<String> {
    Ok(format!(
        "LLM response: {}",
        ask::sample("reply", prompt, 100)?
    ))
}

/// Asks for an account.
#[tool(name = "test_elicitation")]
pub fn elicit_account(message: &str) -> Result<String> {
    Ok(format!(
        "User response: {:?}",
        ask::form::<Account>("account", message)?
    ))
}

/// Shows a form with a default for each kind of field.
#[tool(name = "test_elicitation_sep1034_defaults")]
pub fn elicit_defaults() -> Result<String> {
    ask::form::<Profile>("profile", "Check your profile").map(format_completion)
}

/// Shows a form with each kind of choice.
#[tool(name = "test_elicitation_sep1330_enums")]
pub fn elicit_choices() -> Result<String> {
    ask::form::<Choices>("choices", "Choose").map(format_completion)
}

fn format_completion(answer: Answer<impl Debug>) -> String {
    format!("Elicitation completed: {answer:?}")
}

/// Asks the user's name. The suite also responds to this request in advance, without a
/// `requestState`, which the host allows only for a request that is declared constant.
#[tool(name = "test_input_required_result_elicitation")]
pub fn elicit_name() -> Result<String> {
    let params = json!({
        "message": "What is your name?",
        "requestedSchema": {
            "type": "object",
            "properties": {"name": {"type": "string"}},
            "required": ["name"],
        },
        "_meta": {"dev.wasmpane/constant": true},
    });
    let response = ask::request("user_name", "elicitation/create", params)?;
    let name = response["content"]["name"].as_str();
    Ok(format!("Hello, {}!", name.ok_or("The user gave no name.")?))
}

/// Sends a sampling request.
#[tool(name = "test_input_required_result_sampling")]
pub fn sample_capital() -> Result<String> {
    ask::sample("capital_question", "What is the capital of France?", 100)
}

/// Lists the client's roots.
#[tool(name = "test_input_required_result_list_roots")]
pub fn list_roots() -> Result<String> {
    let uris: Vec<_> = ask::roots("client_roots")?
        .into_iter()
        .map(|root| root.uri)
        .collect();
    Ok(format!("Roots: {}", uris.join(", ")))
}

/// Returns whether a value from the first attempt reached the retry.
#[tool(name = "test_input_required_result_request_state")]
pub fn keep_state() -> Result<&'static str> {
    let mut is_first_attempt = false;
    ask::once("started", || {
        Ok(std::mem::replace(&mut is_first_attempt, true))
    })?;
    ask::form::<Confirmation>("confirm", "Please confirm")?;
    Ok(if is_first_attempt {
        "state-lost"
    } else {
        "state-ok"
    })
}

/// Sends three input requests at once.
#[tool(name = "test_input_required_result_multiple_inputs")]
pub fn request_in_parallel() -> Result<String> {
    // No `?` until all three are registered, so that they are sent together.
    let user = elicit_name();
    let greeting = ask::sample("greeting", "Generate a greeting", 50);
    let roots = list_roots();
    Ok([user?, greeting?, roots?].join("\n"))
}

/// Sends two input requests, one after the other.
#[tool(name = "test_input_required_result_multi_round")]
pub fn request_in_sequence() -> Result<String> {
    let user: Name = ask::form("step1", "Step 1: What is your name?")?
        .accepted()
        .ok_or("No name.")?;
    let likes: Color = ask::form("step2", "Step 2: What is your favorite color?")?
        .accepted()
        .ok_or("No color.")?;
    Ok(format!("{} likes {}.", user.name, likes.color))
}

/// Sends only the input requests that the client's capabilities allow.
#[tool(name = "test_input_required_result_capabilities")]
pub fn request_by_capability() -> Result<Value> {
    let capabilities = request::client_capabilities();
    let user = capabilities.get("elicitation").map(|_| elicit_name());
    let model = capabilities.get("sampling").map(|_| sample_capital());
    Ok(json!({"user": user.transpose()?, "model": model.transpose()?}))
}

/// Has state, for the suite to alter.
#[tool(name = "test_input_required_result_tampered_state")]
pub fn check_tampered_state() -> Result<&'static str> {
    keep_state()
}

/// Needs sampling, whether or not the client has it.
#[tool(name = "test_missing_capability")]
pub fn require_sampling() -> Result<String> {
    sample_capital()
}

/// Reports progress, and then asks.
#[tool(name = "test_streaming_elicitation")]
pub fn elicit_after_progress() -> Result<String> {
    request::progress(1.0, None, Some("about to ask"));
    elicit_name()
}
