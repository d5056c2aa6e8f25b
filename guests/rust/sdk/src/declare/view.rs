//! The declaration of a view.

use super::listing::{Listing, listing_builder_methods};
use crate::bindings::declarations::{self, Permissions};
use crate::html::inline_helper;
use crate::policy::{Policy, policy_builder_methods};

/// A view's declaration. Its methods are the options of `#[view]`.
#[derive(Clone, Debug)]
pub struct View {
    listing: Listing,
    uri: String,
    html: Option<String>,
    policy: Policy,
}

impl View {
    /// A view at a `ui://` URI. It is generated at each read, unless it is given `html`.
    pub fn new(name: &str, uri: &str) -> Self {
        Self {
            listing: Listing::new(name),
            uri: uri.into(),
            html: None,
            policy: Policy::default(),
        }
    }

    listing_builder_methods!();
    policy_builder_methods!();

    /// Sets fixed HTML, which the host serves without running the app.
    pub fn html(self, html: impl Into<String>) -> Self {
        let mut html = html.into();
        inline_helper(&mut html);
        Self {
            html: Some(html),
            ..self
        }
    }

    fn policy_mut(&mut self) -> &mut Policy {
        &mut self.policy
    }

    pub(super) fn into_wit(self) -> declarations::View {
        declarations::View {
            listing: self.listing.into_wit(),
            uri: self.uri,
            html: self.html,
            policy: self.policy.into_wit(),
        }
    }
}
