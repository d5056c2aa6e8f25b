//! A manifest after validation. Its items still have the names and URIs that the app gave them.

use std::collections::HashMap;

use super::view_policy::ViewPolicy;
use crate::{
    crypto::Digest,
    json::{JsonMembers, JsonObject},
    schema::{HeaderParam, ToolSchema},
    uri::UriTemplate,
};

/// The MIME type of every view.
pub const VIEW_MIME_TYPE: &str = "text/html;profile=mcp-app";

/// Returns whether any client might render a resource with `uri` and `mime_type` as a view.
pub fn is_view_resource(uri: &str, mime_type: Option<&str>) -> bool {
    let has_ui_scheme = uri
        .trim_start()
        .get(..3)
        .is_some_and(|prefix| prefix.eq_ignore_ascii_case("ui:"));
    has_ui_scheme || mime_type.is_some_and(is_view_mime_type)
}

fn is_view_mime_type(mime_type: &str) -> bool {
    let mime_type = mime_type.to_ascii_lowercase();
    mime_type.contains("mcp-app") || mime_type.contains("skybridge")
}

/// The tools, resources and prompts of one app, each in declaration order.
#[derive(Debug, Default)]
pub struct ValidatedManifest {
    /// The tools.
    pub tools: Vec<ValidatedTool>,
    /// The views, followed by the data resources and templates.
    pub resources: Vec<ValidatedResource>,
    /// Maps both the resolved and the declared URI of each resource to its index in `resources`.
    pub resource_index_by_uri: HashMap<String, usize>,
    /// The indexes of the templates in `resources`.
    pub template_indexes: Vec<usize>,
    /// The prompts.
    pub prompts: Vec<ValidatedPrompt>,
    /// The app's title, description, icons and website, as members of `serverInfo`.
    pub server_info: JsonMembers,
}

/// The fields that tools, resources and prompts have in common.
#[derive(Debug, Default)]
pub struct ValidatedListing {
    /// The item's name within its app.
    pub name: String,
    /// The scopes that a caller must have, all together.
    pub scopes: Vec<String>,
    /// The fields that are published unchanged.
    pub fields: JsonMembers,
    /// The `icons` field, which is separate because older protocol versions do not have it.
    pub icons: JsonMembers,
    /// The members of `_meta` that are published unchanged.
    pub meta: JsonMembers,
}

/// A tool.
#[derive(Debug)]
pub struct ValidatedTool {
    /// The tool's name, scopes and descriptive fields.
    pub listing: ValidatedListing,
    /// The schema of its arguments.
    pub input_schema: ToolSchema,
    /// The schema of its structured results.
    pub output_schema: Option<ToolSchema>,
    /// The arguments that HTTP clients copy into headers.
    pub header_params: Vec<HeaderParam>,
    /// The index of its view in [`ValidatedManifest::resources`].
    pub view_index: Option<usize>,
    /// Whether the link to the view is also published under OpenAI's key.
    pub has_openai_alias: bool,
    /// The other members of `_meta.ui`: `visibility` and `entrypoints`.
    pub ui_meta: JsonObject,
}

/// A view, a data resource or a resource template.
#[derive(Debug)]
pub struct ValidatedResource {
    /// The resource's name, scopes and descriptive fields.
    pub listing: ValidatedListing,
    /// The URI, with placeholders resolved.
    pub uri: String,
    /// The URI as the guest declared it, which is the one that a read passes to the guest.
    pub declared_uri: String,
    /// The MIME type of the contents, unless a reply specifies another.
    pub mime_type: Option<String>,
    /// The kind of resource, with the data that is specific to it.
    pub kind: ResourceKind,
}

/// The kind of a [`ValidatedResource`].
#[derive(Debug)]
pub enum ResourceKind {
    /// An HTML view.
    View(Box<ValidatedView>),
    /// A data resource with a fixed URI.
    Data,
    /// The data resources whose URIs match a template.
    Template(UriTemplate),
}

/// The fields that are specific to a view.
#[derive(Debug)]
pub struct ValidatedView {
    /// The digest of the static HTML, or `None` if the guest generates the HTML at each read.
    pub html: Option<Digest>,
    /// The view's policy, with the server's defaults applied.
    pub policy: ViewPolicy,
}

impl ValidatedResource {
    /// Returns the view's fields, if this is a view.
    #[inline]
    pub fn as_view(&self) -> Option<&ValidatedView> {
        match &self.kind {
            ResourceKind::View(view) => Some(view),
            _ => None,
        }
    }

    /// Returns the URI template, if this is a resource template.
    #[inline]
    pub fn as_template(&self) -> Option<&UriTemplate> {
        match &self.kind {
            ResourceKind::Template(template) => Some(template),
            _ => None,
        }
    }
}

/// A prompt.
#[derive(Debug)]
pub struct ValidatedPrompt {
    /// The prompt's name, scopes and descriptive fields.
    pub listing: ValidatedListing,
    /// The description, which each `prompts/get` result repeats.
    pub description: Option<String>,
    /// The names of the required arguments.
    pub required_arguments: Vec<String>,
}
