//! An MCP App: one tool, and a view that shows its result.

use wasmpane_sdk::storage::Bucket;
use wasmpane_sdk::{Result, app, data, tool, view};

#[data]
struct Greeting {
    message: String,
    /// The number of greetings so far.
    count: u64,
}

/// Greets someone by name.
#[tool(view = "ui://app-name/view")]
fn greet(
    /// Whom to greet.
    #[schemars(example = &"Ada")]
    name: &str,
) -> Result<Greeting> {
    let count = Bucket::App.update("count", |count: &mut u64| {
        *count += 1;
        *count
    })?;
    let message = format!("Hello, {name}!");
    Ok(Greeting { message, count })
}

#[view(uri = "ui://app-name/view")]
const VIEW: &str = include_str!("view.html");

app!([greet, VIEW]);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn greets_and_counts() {
        assert_eq!(greet("Ada").unwrap().message, "Hello, Ada!");
        assert_eq!(greet("Grace").unwrap().count, 2);
    }
}
