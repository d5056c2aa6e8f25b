//! The fields that tools, views, resources and prompts have in common.

use serde::Serialize;
use serde_json::{Value, json};

use crate::bindings::declarations;
use crate::extra_fields::ExtraFields;

/// An icon for a client to show. A `&str` converts to an icon with only `src`.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Icon {
    /// An `https:` or `data:` URL.
    pub src: String,
    /// The MIME type, such as `image/png`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mime_type: Option<String>,
    /// The available sizes, such as `48x48` or `any`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sizes: Vec<String>,
    /// `light` or `dark`, if the icon is designed for one theme.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub theme: Option<String>,
}

impl From<&str> for Icon {
    fn from(src: &str) -> Self {
        Self {
            src: src.into(),
            ..Self::default()
        }
    }
}

/// Converts `icons` to the JSON array of an MCP `icons` field.
pub(super) fn encode_icons(icons: impl IntoIterator<Item: Into<Icon>>) -> Value {
    icons.into_iter().map(|icon| json!(icon.into())).collect()
}

#[derive(Clone, Debug, Default)]
pub(super) struct Listing {
    pub(super) name: String,
    pub(super) title: Option<String>,
    pub(super) description: Option<String>,
    pub(super) scopes: Vec<String>,
    pub(super) extra: ExtraFields,
}

impl Listing {
    pub(super) fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            ..Self::default()
        }
    }

    pub(super) fn into_wit(self) -> declarations::Listing {
        let Self {
            name,
            title,
            description,
            scopes,
            extra,
        } = self;
        declarations::Listing {
            name,
            title,
            description,
            scopes,
            extra: extra.into_wit(),
        }
    }
}

/// Defines the common builder methods on a type that has a `listing` field.
macro_rules! listing_builder_methods {
    () => {
        /// Sets the display name.
        pub fn title(mut self, title: &str) -> Self {
            self.listing.title = Some(title.into());
            self
        }

        /// Sets the description. An attribute takes it from the doc comment.
        pub fn description(mut self, description: &str) -> Self {
            self.listing.description = Some(description.into());
            self
        }

        /// Sets the scopes that a caller needs to see or use the item. All are required.
        pub fn scopes(mut self, scopes: impl IntoIterator<Item: Into<String>>) -> Self {
            self.listing.scopes = scopes.into_iter().map(Into::into).collect();
            self
        }

        /// Sets the icons.
        pub fn icons(mut self, icons: impl IntoIterator<Item: Into<super::listing::Icon>>) -> Self {
            let icons = super::listing::encode_icons(icons);
            self.listing.extra.set_field("icons", icons);
            self
        }

        /// Sets the `_meta` object.
        pub fn meta(self, meta: serde_json::Value) -> Self {
            self.field(("_meta", meta))
        }

        /// Sets any other field of the MCP object.
        pub fn field(mut self, (name, value): (&str, impl Into<serde_json::Value>)) -> Self {
            self.listing.extra.set_field(name, value);
            self
        }
    };
}

pub(super) use listing_builder_methods;
