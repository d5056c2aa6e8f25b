//! The declaration of a tool.

use schemars::JsonSchema;
use serde_json::{Value, json};

use super::listing::{Listing, listing_builder_methods};
use crate::bindings::declarations;
use crate::reply::IntoReply;
use crate::schema;

/// A tool's declaration. Its methods are the options of `#[tool]`.
#[derive(Clone, Debug)]
pub struct Tool {
    listing: Listing,
    input_schema: Value,
    output_schema: Option<Value>,
    view: Option<String>,
    visibility: Option<Vec<String>>,
}

impl Tool {
    /// Creates a tool that takes any object.
    pub fn new(name: &str) -> Self {
        let input_schema = json!({"type": "object"});
        Self {
            listing: Listing::new(name),
            input_schema,
            output_schema: None,
            view: None,
            visibility: None,
        }
    }

    /// Creates a tool whose schemas are derived from its argument type `A` and its result type `R`.
    pub fn typed<A: JsonSchema, R: IntoReply>(name: &str) -> Self {
        Self {
            input_schema: schema::generate_input_schema::<A>(),
            output_schema: R::output_schema(),
            ..Self::new(name)
        }
    }

    listing_builder_methods!();

    /// Replaces the schema of its arguments.
    pub fn input_schema(self, input_schema: Value) -> Self {
        Self {
            input_schema,
            ..self
        }
    }

    /// Replaces the schema of its structured result.
    pub fn output_schema(self, output_schema: Value) -> Self {
        Self {
            output_schema: Some(output_schema),
            ..self
        }
    }

    /// Sets the URI of the view that shows the tool's results.
    pub fn view(self, uri: &str) -> Self {
        Self {
            view: Some(uri.into()),
            ..self
        }
    }

    /// Sets the audiences: `model`, `app` or both. Clients enforce this, so it is not access
    /// control.
    pub fn visibility(self, audiences: impl IntoIterator<Item: Into<String>>) -> Self {
        Self {
            visibility: Some(audiences.into_iter().map(Into::into).collect()),
            ..self
        }
    }

    /// Makes the tool visible to the app's views, and not to the model.
    pub fn app_only(self) -> Self {
        self.visibility(["app"])
    }

    /// Sets `readOnlyHint`: the tool modifies nothing.
    pub fn read_only(self) -> Self {
        self.with_annotation("readOnlyHint", true)
    }

    /// Sets `idempotentHint`: repeating a call has no further effect.
    pub fn idempotent(self) -> Self {
        self.with_annotation("idempotentHint", true)
    }

    /// Sets `destructiveHint`: whether the tool may destroy data. Clients assume `true`.
    pub fn destructive(self, destructive: bool) -> Self {
        self.with_annotation("destructiveHint", destructive)
    }

    /// Sets `openWorldHint`: whether the tool uses external systems. Clients assume `true`.
    pub fn open_world(self, open_world: bool) -> Self {
        self.with_annotation("openWorldHint", open_world)
    }

    fn with_annotation(mut self, name: &str, value: bool) -> Self {
        self.listing.extra.set_annotation(name, value);
        self
    }

    pub(super) fn into_wit(self) -> declarations::Tool {
        declarations::Tool {
            listing: self.listing.into_wit(),
            input_schema: self.input_schema.to_string(),
            output_schema: self.output_schema.map(|schema| schema.to_string()),
            view: self.view,
            visibility: self.visibility,
        }
    }
}
