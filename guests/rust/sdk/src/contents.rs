//! The contents of a resource or a generated view, and the types that convert to them.

use serde_json::Value;

use crate::bindings::replies::{self, Body};
use crate::error::{Error, Result};
use crate::html;
use crate::policy::Policy;

/// One item of a `resources/read` result. The URI defaults to the requested one, and the MIME type
/// to the declared one.
#[derive(Clone, Debug, PartialEq)]
pub struct Contents(replies::Contents);

impl Contents {
    /// Creates a text item.
    pub fn text(text: impl Into<String>) -> Self {
        Self::new(Body::Text(text.into()))
    }

    /// Creates a binary item from raw bytes, not base64.
    pub fn bytes(bytes: impl Into<Vec<u8>>) -> Self {
        Self::new(Body::Bytes(bytes.into()))
    }

    /// Sets the item's URI, for a read that returns several items.
    pub fn uri(self, uri: &str) -> Self {
        Self(replies::Contents {
            uri: uri.into(),
            ..self.0
        })
    }

    /// Sets the item's MIME type.
    pub fn mime_type(self, mime_type: &str) -> Self {
        Self(replies::Contents {
            mime_type: Some(mime_type.into()),
            ..self.0
        })
    }

    /// Sets a view's policy for this reply. It may only restrict the declared policy.
    pub fn policy(self, policy: Policy) -> Self {
        Self(replies::Contents {
            policy: Some(policy.into_wit()),
            ..self.0
        })
    }

    /// Sets the item's `_meta` object.
    pub fn meta(self, meta: Value) -> Self {
        Self(replies::Contents {
            meta: Some(meta.to_string()),
            ..self.0
        })
    }

    fn new(body: Body) -> Self {
        Self(replies::Contents {
            uri: String::new(),
            mime_type: None,
            body,
            policy: None,
            meta: None,
        })
    }

    /// Uses `default_uri` unless the item has its own URI.
    pub(crate) fn into_wit(self, default_uri: &str) -> replies::Contents {
        if self.0.uri.is_empty() {
            self.uri(default_uri).0
        } else {
            self.0
        }
    }
}

/// What a resource or a generated view may return. `None` means that there is no such resource.
pub trait IntoContents {
    /// Converts the value to the items of the result.
    fn into_contents(self) -> Result<Vec<Contents>>;
}

impl IntoContents for Vec<Contents> {
    fn into_contents(self) -> Result<Vec<Contents>> {
        Ok(self)
    }
}

/// Implements `IntoContents` for each `$source` type that `$convert` maps to one item.
macro_rules! impl_single_item_contents {
    ($($source:ty => $convert:expr),*) => {$(
        impl IntoContents for $source {
            fn into_contents(self) -> Result<Vec<Contents>> {
                Ok(vec![$convert(self)])
            }
        }
    )*};
}

impl_single_item_contents! {
    Contents => Contents::from,
    String => Contents::text,
    &str => Contents::text,
    Vec<u8> => Contents::bytes,
    &[u8] => Contents::bytes
}

impl<T: IntoContents> IntoContents for Option<T> {
    fn into_contents(self) -> Result<Vec<Contents>> {
        self.ok_or(Error::NotFound)?.into_contents()
    }
}

impl<T: IntoContents, E: Into<Error>> IntoContents for Result<T, E> {
    fn into_contents(self) -> Result<Vec<Contents>> {
        self.map_err(Into::into)?.into_contents()
    }
}

/// Converts `generated` like `into_contents`, and inlines the view helper in each text item.
pub fn into_view(generated: impl IntoContents) -> Result<Vec<Contents>> {
    let mut items = generated.into_contents()?;
    for item in &mut items {
        if let Body::Text(text) = &mut item.0.body {
            html::inline_helper(text);
        }
    }
    Ok(items)
}
