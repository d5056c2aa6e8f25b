//! One entry of an app's handler table: its declaration, its routing key and its function. Entries
//! are constants, so routing a request allocates nothing.

use crate::arguments::Arguments;
use crate::contents::Contents;
use crate::declare::Manifest;
use crate::error::Result;
use crate::prompt::{Completion, Message};
use crate::reply::Reply;

type DeclareFn = fn(Manifest) -> Manifest;
type CallToolFn = fn(&str, &str) -> Result<Reply>;
type ReadResourceFn = fn(&str, &Arguments) -> Result<Vec<Contents>>;
type GetPromptFn = fn(&str, &Arguments) -> Result<Vec<Message>>;

/// An entry of the handler table. The attributes generate handlers, and `app!` lists them.
pub struct Handler {
    /// Adds the handler's declarations to the manifest.
    pub(crate) declare: DeclareFn,
    /// The name or URI that the handler serves. A dynamic handler has none, and receives the
    /// requests that match no other handler.
    pub(crate) key: Option<&'static str>,
    pub(crate) function: HandlerFunction,
}

pub(crate) enum HandlerFunction {
    /// The host serves a fixed view without calling the app.
    FixedView,
    Tool(CallToolFn),
    Resource(ReadResourceFn),
    Prompt(GetPromptFn),
    Completion(fn(&Completion) -> Vec<String>),
}

impl HandlerFunction {
    #[inline]
    pub(crate) fn as_tool(&self) -> Option<CallToolFn> {
        match self {
            Self::Tool(function) => Some(*function),
            _ => None,
        }
    }

    pub(crate) fn as_resource(&self) -> Option<ReadResourceFn> {
        match self {
            Self::Resource(function) => Some(*function),
            _ => None,
        }
    }

    pub(crate) fn as_prompt(&self) -> Option<GetPromptFn> {
        match self {
            Self::Prompt(function) => Some(*function),
            _ => None,
        }
    }
}

impl Handler {
    /// `#[dynamic(tools = list)]`: the function receives the tool's name, and its arguments as JSON
    /// text.
    pub const fn tools(declare: DeclareFn, call: CallToolFn) -> Self {
        Self {
            declare,
            key: None,
            function: HandlerFunction::Tool(call),
        }
    }

    /// `#[dynamic(resources = list)]`: the function receives the URI, and a template's variables.
    pub const fn resources(declare: DeclareFn, read: ReadResourceFn) -> Self {
        Self {
            declare,
            key: None,
            function: HandlerFunction::Resource(read),
        }
    }

    /// `#[dynamic(prompts = list)]`: the function receives the prompt's name and arguments.
    pub const fn prompts(declare: DeclareFn, get: GetPromptFn) -> Self {
        Self {
            declare,
            key: None,
            function: HandlerFunction::Prompt(get),
        }
    }

    #[doc(hidden)]
    pub const fn tool(name: &'static str, declare: DeclareFn, call: CallToolFn) -> Self {
        Self {
            key: Some(name),
            ..Self::tools(declare, call)
        }
    }

    #[doc(hidden)]
    pub const fn resource(uri: &'static str, declare: DeclareFn, read: ReadResourceFn) -> Self {
        Self {
            key: Some(uri),
            ..Self::resources(declare, read)
        }
    }

    #[doc(hidden)]
    pub const fn prompt(name: &'static str, declare: DeclareFn, get: GetPromptFn) -> Self {
        Self {
            key: Some(name),
            ..Self::prompts(declare, get)
        }
    }

    #[doc(hidden)]
    pub const fn fixed(declare: DeclareFn) -> Self {
        Self {
            declare,
            key: None,
            function: HandlerFunction::FixedView,
        }
    }

    #[doc(hidden)]
    pub const fn completion(complete: fn(&Completion) -> Vec<String>) -> Self {
        Self {
            declare: |app| app,
            key: None,
            function: HandlerFunction::Completion(complete),
        }
    }
}
