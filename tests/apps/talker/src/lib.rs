//! An app that uses the protocol's edge cases, to test what each kind of client receives.

use std::hint::black_box;

use wasmpane_sdk::host::{self, Level};
use wasmpane_sdk::{Content, Result, Value, app, ask, data, json, request, resource, tool};

const ICON: &str = "https://example.com/icon.png";

#[data]
struct Total {
    total: u32,
}

/// Returns an object.
#[tool(icons = [ICON], read_only)]
fn object() -> Total {
    Total { total: 3 }
}

/// Returns structured content that is not an object.
#[tool]
fn array() -> (String, Vec<u32>) {
    ("Two numbers".into(), vec![1, 2])
}

/// Returns a link to a resource.
#[tool]
fn link() -> Content {
    Content::link("Secret", "talker://secret").field("icons", json!([{"src": ICON}]))
}

/// Returns what it can see of the client.
#[tool]
fn client() -> Value {
    json!({"capabilities": request::client_capabilities(), "meta": request::meta()})
}

/// Reports each of these values as its progress, and logs at each level.
#[tool]
fn report(steps: Vec<f64>) {
    for done in steps {
        request::progress(done, None, None);
    }
    for level in [Level::Debug, Level::Info, Level::Warning, Level::Error] {
        host::log(level, "a\nline");
    }
}

/// Reports progress with long messages, logs when it has finished, and returns `bytes` of text.
#[tool]
fn chatter(times: u32, bytes: usize) -> String {
    // Each of these takes six bytes in JSON, so that a few messages fill a socket.
    let message = "\u{1}".repeat(8000);
    for done in 0..times {
        request::progress(done.into(), None, Some(&message));
    }
    println!("chatter finished");
    "x".repeat(bytes)
}

/// Reports that it has started, and loops forever.
#[tool]
fn stall() {
    request::progress(0.0, None, None);
    println!("stalling");
    loop {
        black_box(());
    }
}

/// Returns this many bytes of text.
#[tool]
fn bulk(bytes: usize) -> String {
    "x".repeat(bytes)
}

/// Sends the input request `method` to the client `rounds` times, and returns the last response.
#[tool]
fn relay(method: &str, params: Value, rounds: u32) -> Result<Value> {
    let mut response = Value::Null;
    for index in 0..rounds {
        response = ask::request(&format!("q{index}"), method, params.clone())?;
    }
    Ok(response)
}

#[data]
struct Password {
    word: String,
}

/// A resource that elicits a password.
#[resource(uri = "talker://secret", icons = [ICON])]
fn secret() -> Result<String> {
    let hint = ask::once("hint", || Ok(String::from("swordfish")))?;
    let given: Password = ask::form("password", "Say the word")?
        .accepted()
        .ok_or("no word was given")?;
    Ok((given.word == hint).to_string())
}

app!(
    [
        object, array, link, client, report, chatter, stall, bulk, relay, secret
    ],
    instructions = "Talk to me."
);
