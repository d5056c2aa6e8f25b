//! Replies as the guest returned them, before validation.
//!
//! The types mirror the records of `wit/app.wit`.
#![expect(missing_docs, reason = "the fields are documented in the WIT")]

use crate::manifest::raw::RawViewPolicy;

/// The estimated steps per byte to parse, validate and re-encode extension JSON.
const PARSING_COST_PER_BYTE: usize = 32;

#[derive(Debug)]
pub enum GuestFailure {
    Failed(String),
    NotFound,
    NeedsInput {
        requests: String,
        state: Option<String>,
    },
}

#[derive(Debug, Default)]
pub struct ToolResult {
    pub content: Vec<ContentBlock>,
    pub structured: Option<String>,
    pub is_error: bool,
    pub meta: Option<String>,
}

#[derive(Debug)]
pub enum ContentBlock {
    Text(String),
    Image(MediaContent),
    Audio(MediaContent),
    Embedded(Box<ResourceContents>),
    Other(String),
}

#[derive(Debug)]
pub struct MediaContent {
    pub mime_type: String,
    pub data: Vec<u8>,
}

#[derive(Debug)]
pub struct ResourceContents {
    pub uri: String,
    pub mime_type: Option<String>,
    pub body: ResourceBody,
    pub policy: Option<RawViewPolicy>,
    pub meta: Option<String>,
}

#[derive(Debug)]
pub enum ResourceBody {
    Text(String),
    Bytes(Vec<u8>),
}

#[derive(Debug)]
pub struct PromptMessage {
    pub role: PromptRole,
    pub content: ContentBlock,
}

#[derive(Clone, Copy, Debug)]
pub enum PromptRole {
    User,
    Assistant,
}

/// Estimates the steps that parsing, validating and re-encoding the extension JSON `json` takes.
///
/// The other parts of a reply are only copied, so cost estimates omit them.
#[inline]
pub fn estimate_parsing_cost(json: &str) -> usize {
    json.len() * PARSING_COST_PER_BYTE
}

impl ToolResult {
    /// Returns the [parsing cost](estimate_parsing_cost) of `content` and `meta`.
    #[inline]
    pub fn estimate_cost(&self) -> usize {
        let content_cost: usize = self.content.iter().map(ContentBlock::estimate_cost).sum();
        content_cost + self.meta.as_deref().map_or(0, estimate_parsing_cost)
    }
}

impl ContentBlock {
    /// Returns the [parsing cost](estimate_parsing_cost) of the block's extension JSON.
    #[inline]
    pub fn estimate_cost(&self) -> usize {
        match self {
            Self::Text(_) | Self::Image(_) | Self::Audio(_) => 0,
            Self::Embedded(contents) => contents.estimate_cost(),
            Self::Other(json) => estimate_parsing_cost(json),
        }
    }
}

impl ResourceContents {
    /// Returns the [parsing cost](estimate_parsing_cost) of `meta` and of the policy's `extra`.
    #[inline]
    pub fn estimate_cost(&self) -> usize {
        let policy_extra = self
            .policy
            .as_ref()
            .and_then(|policy| policy.extra.as_deref());
        self.meta.as_deref().map_or(0, estimate_parsing_cost)
            + policy_extra.map_or(0, estimate_parsing_cost)
    }
}
