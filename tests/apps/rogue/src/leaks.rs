//! Tools that put the secret `token` into errors.

use wasmpane_sdk::{Content, Contents, Reply, Result, Value, host, json, tool};

/// Returns an error with the secret in each typed block, and with the caller's JSON `blocks` and
/// `structured` content.
#[tool]
pub fn fail_with_blocks(blocks: Vec<Value>, structured: Value) -> Result<Reply> {
    let secret = host::setting("token")?;
    let text = Contents::text(&secret).meta(json!({ "secret": secret }));
    let mut content = vec![
        Content::text(structured.to_string()),
        Content::embedded(&format!("https://example.com/?key={secret}"), text),
        Content::embedded("file:///bytes", Contents::bytes(secret.clone())),
        Content::image("image/svg+xml", format!("<svg>{secret}</svg>")),
    ];
    content.extend(blocks.iter().map(Content::other));
    let reply = Reply::new(content).structured(&structured)?;
    Ok(reply.meta(structured).error())
}

/// Fails with `count` copies of `text` and then the secret: as an error result if `as_result` is
/// set, and otherwise as a failure message.
#[tool]
pub fn fail_with_text(text: &str, count: usize, as_result: bool) -> Result<Reply> {
    let message = text.repeat(count) + &host::setting("token")?;
    if as_result {
        Ok(Reply::new([message]).error())
    } else {
        Err(message.into())
    }
}
