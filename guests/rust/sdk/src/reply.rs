//! A tool's result, and the Rust types that convert to one.

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::bindings::replies::ToolResult;
use crate::content::Content;
use crate::contents::{Contents, IntoContents};
use crate::error::{Error, Result};
use crate::schema;

/// An explicitly built tool result. A tool that returns one has no output schema, unless it sets
/// `output_schema`.
#[derive(Clone, Debug, PartialEq)]
pub struct Reply(pub(crate) ToolResult);

/// Makes any serialisable value a structured result, or a JSON resource.
#[derive(Clone, Debug, PartialEq)]
pub struct Json<T>(pub T);

/// Marks a type that a tool returns as its structured result. `#[data]` implements it.
pub trait Structured {}

impl Reply {
    /// Creates a result from `content` blocks.
    pub fn new(content: impl IntoIterator<Item: Into<Content>>) -> Self {
        let content = content.into_iter().map(|block| block.into().0).collect();
        Self(ToolResult {
            content,
            structured: None,
            is_error: false,
            meta: None,
        })
    }

    /// Sets the structured content, which a view renders. Fails if `value` cannot be serialized.
    pub fn structured(self, value: &impl Serialize) -> Result<Self> {
        Ok(Self(ToolResult {
            structured: Some(serde_json::to_string(value)?),
            ..self.0
        }))
    }

    /// Sets `_meta`, which the view sees and the model does not.
    pub fn meta(self, meta: Value) -> Self {
        Self(ToolResult {
            meta: Some(meta.to_string()),
            ..self.0
        })
    }

    /// Marks the result as a failure.
    pub fn error(self) -> Self {
        Self(ToolResult {
            is_error: true,
            ..self.0
        })
    }
}

/// What a tool may return.
#[diagnostic::on_unimplemented(note = "put `#[data]` on your type, or wrap the value in `Json`")]
pub trait IntoReply {
    /// Converts the value to a tool result.
    fn into_reply(self) -> Result<Reply>;

    /// Returns the JSON Schema of the structured content, if the type has one.
    fn output_schema() -> Option<Value> {
        None
    }
}

/// Deserializes the JSON text `arguments` directly into `A`, and passes it to `tool`.
pub fn call_with<A: DeserializeOwned, R: IntoReply>(
    arguments: &str,
    tool: impl FnOnce(A) -> R,
) -> Result<Reply> {
    match serde_json::from_str(arguments) {
        Ok(arguments) => tool(arguments).into_reply(),
        Err(error) => Err(format!("invalid arguments: {error}").into()),
    }
}

/// Implements `IntoReply`, with no output schema, for each `$source` type that `$convert` accepts.
macro_rules! impl_unstructured_reply {
    ($($($source:ty),+ => $convert:expr;)*) => {$($(
        impl IntoReply for $source {
            fn into_reply(self) -> Result<Reply> {
                Ok($convert(self))
            }
        }
    )+)*};
}

impl_unstructured_reply! {
    Reply => Reply::from;
    () => |()| Reply::new(None::<Content>);
    Content, String, &str => |block| Reply::new([block]);
    Vec<Content> => Reply::new;
    bool, i32, i64, u32, u64, usize, f32, f64 => |value: Self| Reply::new([value.to_string()]);
}

impl IntoReply for Value {
    fn into_reply(self) -> Result<Reply> {
        Reply::new(None::<Content>).structured(&self)
    }
}

impl<T: Serialize + JsonSchema> IntoReply for Json<T> {
    fn into_reply(self) -> Result<Reply> {
        Reply::new(None::<Content>).structured(&self.0)
    }

    fn output_schema() -> Option<Value> {
        Some(schema::generate_output_schema::<T>())
    }
}

impl<T: Serialize> IntoContents for Json<T> {
    fn into_contents(self) -> Result<Vec<Contents>> {
        let json = serde_json::to_string(&self.0)?;
        Contents::text(json)
            .mime_type("application/json")
            .into_contents()
    }
}

impl<T: Structured + Serialize + JsonSchema> IntoReply for T {
    fn into_reply(self) -> Result<Reply> {
        Json(self).into_reply()
    }

    fn output_schema() -> Option<Value> {
        Json::<T>::output_schema()
    }
}

/// Text for the model, and data for the view.
impl<T: Serialize + JsonSchema> IntoReply for (String, T) {
    fn into_reply(self) -> Result<Reply> {
        Reply::new([self.0]).structured(&self.1)
    }

    fn output_schema() -> Option<Value> {
        Json::<T>::output_schema()
    }
}

impl<T: IntoReply, E: Into<Error>> IntoReply for Result<T, E> {
    fn into_reply(self) -> Result<Reply> {
        self.map_err(Into::into)?.into_reply()
    }

    fn output_schema() -> Option<Value> {
        T::output_schema()
    }
}
