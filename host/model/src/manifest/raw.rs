//! A manifest as the guest returned it, before validation.
//!
//! The types mirror the records of `wit/app.wit`. Their serialized form is a stored format.
#![expect(missing_docs, reason = "the fields are documented in the WIT")]

use serde::{Deserialize, Serialize};

use crate::crypto::Digest;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RawManifest {
    pub version: String,
    pub title: Option<String>,
    pub instructions: Option<String>,
    pub tools: Vec<RawTool>,
    pub views: Vec<RawView>,
    pub resources: Vec<RawResource>,
    pub prompts: Vec<RawPrompt>,
    pub needs: RawNeeds,
    pub extra: Option<String>,
    /// Whether the component exports the `prompts` interface.
    pub exports_prompts: bool,
    /// Whether the component imports the `routing` interface, and so runs the resource handler that
    /// the host selects.
    #[serde(default)]
    pub imports_routing: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RawListing {
    pub name: String,
    pub title: Option<String>,
    pub description: Option<String>,
    pub scopes: Vec<String>,
    pub extra: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RawTool {
    pub listing: RawListing,
    pub input_schema: String,
    pub output_schema: Option<String>,
    pub view: Option<String>,
    pub visibility: Option<Vec<String>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RawView {
    pub listing: RawListing,
    pub uri: String,
    /// The digest of the view's static HTML. The HTML itself is stored separately, so that an idle
    /// app keeps none of it in memory.
    pub html: Option<Digest>,
    pub policy: RawViewPolicy,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RawViewPolicy {
    pub connect_domains: Option<Vec<String>>,
    pub resource_domains: Option<Vec<String>>,
    pub frame_domains: Option<Vec<String>>,
    pub base_uri_domains: Option<Vec<String>>,
    pub sandbox: Option<Vec<String>>,
    pub permissions: RawPermissions,
    pub domain: Option<String>,
    pub prefers_border: Option<bool>,
    pub extra: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RawPermissions {
    pub camera: bool,
    pub microphone: bool,
    pub geolocation: bool,
    pub clipboard_write: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RawResource {
    pub listing: RawListing,
    pub uri: String,
    pub mime_type: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RawPrompt {
    pub listing: RawListing,
    pub arguments: Vec<RawPromptArgument>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RawPromptArgument {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    pub required: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RawNeeds {
    pub http: Vec<String>,
    pub dirs: Vec<RawDirectory>,
    pub settings: Vec<RawSetting>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RawDirectory {
    pub path: String,
    pub writable: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RawSetting {
    pub name: String,
    pub description: String,
    pub secret: bool,
    pub default: Option<String>,
}
