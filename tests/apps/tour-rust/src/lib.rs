//! Each feature of the Rust SDK once, for the table of behaviour that all SDKs share.

use wasmpane_sdk::host::{self, Level};
use wasmpane_sdk::storage::Bucket;
use wasmpane_sdk::{
    Content, Result, Setting, app, ask, data, escape, http, prompt, request, resource, tool, view,
};

/// Greets someone.
#[tool]
fn greet(name: &str, #[serde(default = "default_times")] times: usize) -> Result<String> {
    Ok(vec![format!("{}, {name}!", host::setting("greeting")?); times].join(" "))
}

fn default_times() -> usize {
    1
}

#[data]
struct Sum {
    sum: f64,
}

/// Adds two numbers.
#[tool(view = "ui://tour/fixed")]
fn add(a: f64, b: f64) -> Sum {
    Sum { sum: a + b }
}

/// Returns bytes as an image.
#[tool(scopes = ["tour:images"])]
fn pixel() -> Content {
    Content::image("image/png", [0, 1, 254, 255])
}

/// Fails.
#[tool]
fn fail(reason: String) -> Result<(), String> {
    Err(reason)
}

/// Stores text.
#[tool]
fn put(bucket: Bucket, key: &str, value: &str) -> Result<&'static str> {
    bucket.set_bytes(key, value.as_bytes())?;
    Ok("ok")
}

/// Returns stored text.
#[tool]
fn get(bucket: Bucket, key: &str) -> Result<String> {
    Ok(String::from_utf8(
        bucket.get_bytes(key)?.unwrap_or("(none)".into()),
    )?)
}

/// Deletes a key.
#[tool]
fn remove(bucket: Bucket, key: &str) -> Result<&'static str> {
    bucket.delete(key)?;
    Ok("ok")
}

/// Stores text if the old text is as expected.
#[tool]
fn swap(bucket: Bucket, key: &str, expected: Option<String>, value: &str) -> Result<bool> {
    Ok(bucket.swap_bytes(
        key,
        expected.as_deref().map(str::as_bytes),
        Some(value.as_bytes()),
    )?)
}

/// Lists keys.
#[tool]
fn keys(bucket: Bucket, prefix: &str) -> Result<String> {
    Ok(bucket
        .scan_bytes(prefix)
        .map(|entry| Ok(entry?.0))
        .collect::<Result<Vec<_>>>()?
        .join(","))
}

/// Posts text to a URL.
#[tool]
fn post(url: &str, body: &str) -> Result<String> {
    let response = http::post(url).header("x-tour", "yes").body(body).send()?;
    Ok(format!(
        "{} {} {}",
        response.status,
        response.header("x-reply").unwrap_or_default(),
        response.text()
    ))
}

/// Reports progress and logs.
#[tool]
fn count(to: u32) -> &'static str {
    for step in 1..=to {
        request::progress(step.into(), Some(to.into()), Some(&format!("step {step}")));
    }
    host::log(Level::Info, format!("counted to {to}"));
    "done"
}

#[data]
struct Visitor {
    name: String,
}

/// Asks who the user is.
#[tool(name = "ask", app_only)]
fn welcome() -> Result<String> {
    let stored_message = Bucket::App.get_bytes("question")?;
    let message = String::from_utf8(stored_message.unwrap_or("Who are you?".into()))?;
    let visitor = ask::form::<Visitor>("visitor", &message)?.accepted();
    Ok(visitor.map_or("No answer".into(), |visitor| {
        format!("Welcome, {}!", visitor.name)
    }))
}

#[view(uri = "ui://tour/fixed", resource_domains = ["https://cdn.example.com"])]
const FIXED: &str = r#"<!doctype html><h1>Tour</h1><script src="wasmpane.js"></script>"#;

#[view(uri = "ui://tour/generated")]
fn generated() -> Result<String> {
    let setting = host::setting("greeting")?;
    let greeting = escape(&setting);
    Ok(format!(
        r#"<!doctype html><h1>{greeting}</h1><script src="wasmpane.js"></script>"#
    ))
}

/// What this app is.
#[resource(uri = "tour://about", mime_type = "text/plain")]
fn about() -> &'static str {
    "A tour of the SDK"
}

/// The bytes under a key.
#[resource(uri = "tour://notes/{id}", mime_type = "application/octet-stream")]
fn note(id: &str) -> Result<Option<Vec<u8>>> {
    Ok(Bucket::App.get_bytes(id)?)
}

/// The private part of a file.
#[resource(uri = "tour://files/{id}/private", scopes = ["tour:private"])]
fn private_file(id: &str) -> String {
    format!("private {id}")
}

/// The public part of a file.
#[resource(uri = "tour://files/{id}{?format}")]
fn public_file(id: &str) -> String {
    format!("public {id}")
}

/// Asks for a review.
#[prompt]
fn review(topic: &str) -> String {
    format!("Review {topic}.")
}

/// Asks for an audit.
#[prompt(scopes = ["tour:audits"])]
fn audit() -> &'static str {
    "Audit the files."
}

app!(
    [
        greet,
        add,
        pixel,
        fail,
        put,
        get,
        remove,
        swap,
        keys,
        post,
        count,
        welcome,
        FIXED,
        generated,
        about,
        note,
        private_file,
        public_file,
        review,
        audit
    ],
    http = ["*"],
    setting = Setting::new("greeting", "How to greet").default("Hello"),
);
