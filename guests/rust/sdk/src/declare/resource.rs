//! The declaration of a data resource.

use serde_json::json;

use super::listing::{Listing, listing_builder_methods};
use crate::bindings::declarations::DataResource;
use crate::content::Annotations;

/// A resource's declaration. Its methods are the options of `#[resource]`.
#[derive(Clone, Debug)]
pub struct Resource {
    listing: Listing,
    uri: String,
    mime_type: Option<String>,
}

impl Resource {
    /// Creates a resource. `uri` is a URI or an RFC 6570 template.
    pub fn new(name: &str, uri: &str) -> Self {
        Self {
            listing: Listing::new(name),
            uri: uri.into(),
            mime_type: None,
        }
    }

    listing_builder_methods!();

    /// Sets the MIME type of the contents.
    pub fn mime_type(self, mime_type: &str) -> Self {
        Self {
            mime_type: Some(mime_type.into()),
            ..self
        }
    }

    /// Sets the annotations, which are hints for the client.
    pub fn annotations(self, annotations: Annotations) -> Self {
        self.field(("annotations", json!(annotations)))
    }

    pub(super) fn into_wit(self) -> DataResource {
        DataResource {
            listing: self.listing.into_wit(),
            uri: self.uri,
            mime_type: self.mime_type,
        }
    }
}
