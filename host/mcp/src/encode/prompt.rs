//! Validates and encodes the messages in the result of `prompts/get`.

use wasmpane_model::{
    json::JsonWriter,
    reply::{PromptMessage, PromptRole},
};

use crate::encode::content::ContentEncoder;

/// Writes the `messages` member.
///
/// # Errors
///
/// Fails if the content of a message is invalid. `writer` may then contain partial output.
pub fn write_prompt_messages(
    encoder: &ContentEncoder<'_>,
    writer: &mut JsonWriter,
    messages: Vec<PromptMessage>,
) -> anyhow::Result<()> {
    writer.write_raw(r#""messages":"#);
    writer.write_array(messages, |writer, message| {
        writer.write_raw(match message.role {
            PromptRole::User => r#"{"role":"user","content":"#,
            PromptRole::Assistant => r#"{"role":"assistant","content":"#,
        });
        encoder.write_block(writer, message.content)?;
        writer.write_raw("}");
        Ok(())
    })?;
    Ok(())
}
