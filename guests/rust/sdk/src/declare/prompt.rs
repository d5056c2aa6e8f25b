//! The declaration of a prompt.

use super::listing::{Listing, listing_builder_methods};
use crate::bindings::declarations::{self, PromptArgument};

/// A prompt's declaration. Its methods are the options of `#[prompt]`.
#[derive(Clone, Debug)]
pub struct Prompt {
    listing: Listing,
    arguments: Vec<PromptArgument>,
}

impl Prompt {
    /// Creates a prompt with no arguments.
    pub fn new(name: &str) -> Self {
        Self {
            listing: Listing::new(name),
            arguments: Vec::new(),
        }
    }

    listing_builder_methods!();

    /// Adds an argument. `#[prompt]` adds one for each parameter.
    pub fn argument(mut self, name: &str, description: &str, required: bool) -> Self {
        let description = if description.is_empty() {
            None
        } else {
            Some(description.into())
        };
        self.arguments.push(PromptArgument {
            name: name.into(),
            description,
            required,
        });
        self
    }

    pub(super) fn into_wit(self) -> declarations::Prompt {
        declarations::Prompt {
            listing: self.listing.into_wit(),
            arguments: self.arguments,
        }
    }
}
