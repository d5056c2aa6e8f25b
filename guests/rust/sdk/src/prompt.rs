//! Prompt messages, and completion requests.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::bindings::replies;
use crate::content::Content;
use crate::error::{Error, Result};

/// One message of a prompt.
#[derive(Clone, Debug, PartialEq)]
pub struct Message(pub(crate) replies::Message);

impl Message {
    /// Creates a message from the user.
    pub fn user(content: impl Into<Content>) -> Self {
        Self(replies::Message {
            role: replies::Role::User,
            content: content.into().0,
        })
    }

    /// Creates a message from the model.
    pub fn assistant(content: impl Into<Content>) -> Self {
        Self(replies::Message {
            role: replies::Role::Assistant,
            content: content.into().0,
        })
    }
}

/// What a prompt may return. A string is one message from the user.
pub trait IntoMessages {
    /// Converts the value to the prompt's messages.
    fn into_messages(self) -> Result<Vec<Message>>;
}

impl IntoMessages for Vec<Message> {
    fn into_messages(self) -> Result<Vec<Message>> {
        Ok(self)
    }
}

impl IntoMessages for String {
    fn into_messages(self) -> Result<Vec<Message>> {
        Ok(vec![Message::user(self)])
    }
}

impl IntoMessages for &str {
    fn into_messages(self) -> Result<Vec<Message>> {
        self.to_owned().into_messages()
    }
}

impl<T: IntoMessages, E: Into<Error>> IntoMessages for Result<T, E> {
    fn into_messages(self) -> Result<Vec<Message>> {
        self.map_err(Into::into)?.into_messages()
    }
}

/// A completion request, for an argument that the user is typing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Completion {
    /// The prompt's name, or the resource's URI template.
    pub target: String,
    /// The argument's name.
    pub argument: String,
    /// What has been typed so far.
    pub typed: String,
    /// The arguments that are filled in already.
    pub context: BTreeMap<String, String>,
}

impl Completion {
    /// Returns the `choices` that start with the typed text, ignoring case.
    pub fn among(&self, choices: impl IntoIterator<Item: Into<String>>) -> Vec<String> {
        let typed = self.typed.to_lowercase();
        choices
            .into_iter()
            .map(Into::into)
            .filter(|choice: &String| choice.to_lowercase().starts_with(&typed))
            .collect()
    }

    /// Parses the params of `completion/complete`. Returns `None` if they are malformed.
    pub(crate) fn from_params(params: &str) -> Option<Self> {
        let params: Value = serde_json::from_str(params).ok()?;
        let get_string = |value: &Value| value.as_str().map(str::to_owned);
        let mut context = BTreeMap::new();
        if let Some(arguments) = params["context"]["arguments"].as_object() {
            for (name, value) in arguments {
                context.insert(name.clone(), get_string(value)?);
            }
        }
        Some(Self {
            target: get_string(&params["ref"]["name"])
                .or_else(|| get_string(&params["ref"]["uri"]))?,
            argument: get_string(&params["argument"]["name"])?,
            typed: get_string(&params["argument"]["value"])?,
            context,
        })
    }
}
