//! The smallest app: what a call costs with no work in it.

use wasmpane_sdk::{app, tool};

/// Returns the text that it is given.
#[tool]
fn echo(text: String) -> String {
    text
}

app!([echo]);
