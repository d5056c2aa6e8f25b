//! Prompts, and completion of their arguments.

use wasmpane_sdk::{Completion, Content, Contents, Message, Result, ask, completion, data, prompt};

/// One fixed message.
#[prompt(name = "test_simple_prompt")]
pub fn get_simple_prompt() -> &'static str {
    "This is a simple prompt for testing."
}

/// Repeats its arguments.
#[prompt(name = "test_prompt_with_arguments")]
pub fn with_arguments(
    /// First test argument
    arg1: &str,
    /// Second test argument
    arg2: &str,
) -> String {
    format!("Prompt with arguments: arg1='{arg1}', arg2='{arg2}'")
}

/// Embeds a resource.
#[prompt(name = "test_prompt_with_embedded_resource")]
#[expect(non_snake_case, reason = "the suite names the argument")]
pub fn with_resource(resourceUri: &str) -> Vec<Message> {
    let contents = Contents::text("Embedded resource content for testing.").mime_type("text/plain");
    vec![
        Message::user(Content::embedded(resourceUri, contents)),
        Message::user("Please process the embedded resource above."),
    ]
}

/// Embeds an image.
#[prompt(name = "test_prompt_with_image")]
pub fn with_image() -> Vec<Message> {
    vec![
        Message::user(Content::image("image/png", crate::PNG)),
        Message::user("Please analyze the image above."),
    ]
}

#[data]
struct Background {
    context: String,
}

/// Elicits context from the user, and returns a prompt that contains it.
#[prompt(name = "test_input_required_result_prompt")]
pub fn with_elicitation() -> Result<String> {
    let answer = ask::form::<Background>("user_context", "What context should the prompt use?")?;
    Ok(format!(
        "Answer with this in mind: {}",
        answer
            .accepted()
            .ok_or("The user gave no context.")?
            .context
    ))
}

#[completion]
pub fn complete_argument(request: &Completion) -> Vec<String> {
    match request.argument.as_str() {
        "arg1" => request.among(["paris", "park", "party", "plum"]),
        "id" => request.among(["123", "124", "200"]),
        _ => Vec::new(),
    }
}
