//! Converts the generated WIT types to the model's types, so that no other crate depends on
//! wasmtime. Strings and byte buffers are moved, not copied.

use std::collections::HashMap;

use wasmpane_model::Digest;
use wasmpane_model::manifest::raw::{
    RawDirectory, RawListing, RawManifest, RawNeeds, RawPermissions, RawPrompt, RawPromptArgument,
    RawResource, RawSetting, RawTool, RawView, RawViewPolicy,
};
use wasmpane_model::reply::{
    ContentBlock, GuestFailure, MediaContent, PromptMessage, PromptRole, ResourceBody,
    ResourceContents, ToolResult,
};

use crate::bindings::{declarations, replies};

/// The HTML of an app's static views.
pub(crate) type HtmlByDigest = HashMap<Digest, String>;

pub(crate) fn convert_list<T: Into<U>, U>(list: Vec<T>) -> Vec<U> {
    list.into_iter().map(Into::into).collect()
}

/// Converts `manifest`, and replaces the HTML of each static view with its digest.
pub(crate) fn convert_manifest(
    manifest: declarations::Manifest,
    exports_prompts: bool,
    imports_routing: bool,
) -> (RawManifest, HtmlByDigest) {
    let mut html_by_digest = HtmlByDigest::new();
    let mut views = Vec::with_capacity(manifest.views.len());
    for view in manifest.views {
        views.push(convert_view(view, &mut html_by_digest));
    }
    let manifest = RawManifest {
        version: manifest.version,
        title: manifest.title,
        instructions: manifest.instructions,
        tools: convert_list(manifest.tools),
        views,
        resources: convert_list(manifest.resources),
        prompts: convert_list(manifest.prompts),
        needs: manifest.needs.into(),
        extra: manifest.extra,
        exports_prompts,
        imports_routing,
    };
    (manifest, html_by_digest)
}

fn convert_view(view: declarations::View, html_by_digest: &mut HtmlByDigest) -> RawView {
    let mut html_digest = None;
    if let Some(html) = view.html {
        let digest = Digest::compute(&html);
        html_by_digest.insert(digest, html);
        html_digest = Some(digest);
    }
    RawView {
        listing: view.listing.into(),
        uri: view.uri,
        html: html_digest,
        policy: view.policy.into(),
    }
}

impl From<declarations::Listing> for RawListing {
    fn from(listing: declarations::Listing) -> Self {
        Self {
            name: listing.name,
            title: listing.title,
            description: listing.description,
            scopes: listing.scopes,
            extra: listing.extra,
        }
    }
}

impl From<declarations::Tool> for RawTool {
    fn from(tool: declarations::Tool) -> Self {
        Self {
            listing: tool.listing.into(),
            input_schema: tool.input_schema,
            output_schema: tool.output_schema,
            view: tool.view,
            visibility: tool.visibility,
        }
    }
}

impl From<declarations::ViewPolicy> for RawViewPolicy {
    fn from(policy: declarations::ViewPolicy) -> Self {
        Self {
            connect_domains: policy.connect_domains,
            resource_domains: policy.resource_domains,
            frame_domains: policy.frame_domains,
            base_uri_domains: policy.base_uri_domains,
            sandbox: policy.sandbox,
            permissions: policy.permissions.into(),
            domain: policy.domain,
            prefers_border: policy.prefers_border,
            extra: policy.extra,
        }
    }
}

impl From<declarations::Permissions> for RawPermissions {
    fn from(flags: declarations::Permissions) -> Self {
        Self {
            camera: flags.contains(declarations::Permissions::CAMERA),
            microphone: flags.contains(declarations::Permissions::MICROPHONE),
            geolocation: flags.contains(declarations::Permissions::GEOLOCATION),
            clipboard_write: flags.contains(declarations::Permissions::CLIPBOARD_WRITE),
        }
    }
}

impl From<declarations::DataResource> for RawResource {
    fn from(resource: declarations::DataResource) -> Self {
        Self {
            listing: resource.listing.into(),
            uri: resource.uri,
            mime_type: resource.mime_type,
        }
    }
}

impl From<declarations::Prompt> for RawPrompt {
    fn from(prompt: declarations::Prompt) -> Self {
        Self {
            listing: prompt.listing.into(),
            arguments: convert_list(prompt.arguments),
        }
    }
}

impl From<declarations::PromptArgument> for RawPromptArgument {
    fn from(argument: declarations::PromptArgument) -> Self {
        Self {
            name: argument.name,
            description: argument.description,
            required: argument.required,
        }
    }
}

impl From<declarations::Needs> for RawNeeds {
    fn from(needs: declarations::Needs) -> Self {
        Self {
            http: needs.http,
            dirs: convert_list(needs.dirs),
            settings: convert_list(needs.settings),
        }
    }
}

impl From<declarations::Dir> for RawDirectory {
    fn from(directory: declarations::Dir) -> Self {
        Self {
            path: directory.path,
            writable: directory.writable,
        }
    }
}

impl From<declarations::Setting> for RawSetting {
    fn from(setting: declarations::Setting) -> Self {
        Self {
            name: setting.name,
            description: setting.description,
            secret: setting.secret,
            default: setting.default,
        }
    }
}

impl From<replies::Failure> for GuestFailure {
    fn from(failure: replies::Failure) -> Self {
        match failure {
            replies::Failure::Failed(message) => Self::Failed(message),
            replies::Failure::NotFound => Self::NotFound,
            replies::Failure::NeedsInput(input) => Self::NeedsInput {
                requests: input.requests,
                state: input.state,
            },
        }
    }
}

impl From<replies::ToolResult> for ToolResult {
    fn from(result: replies::ToolResult) -> Self {
        Self {
            content: convert_list(result.content),
            structured: result.structured,
            is_error: result.is_error,
            meta: result.meta,
        }
    }
}

impl From<replies::Content> for ContentBlock {
    fn from(content: replies::Content) -> Self {
        match content {
            replies::Content::Text(text) => Self::Text(text),
            replies::Content::Image(image) => Self::Image(image.into()),
            replies::Content::Audio(audio) => Self::Audio(audio.into()),
            replies::Content::Embedded(contents) => Self::Embedded(Box::new(contents.into())),
            replies::Content::Other(json) => Self::Other(json),
        }
    }
}

impl From<replies::Media> for MediaContent {
    fn from(media: replies::Media) -> Self {
        Self {
            mime_type: media.mime_type,
            data: media.data,
        }
    }
}

impl From<replies::Contents> for ResourceContents {
    fn from(contents: replies::Contents) -> Self {
        Self {
            uri: contents.uri,
            mime_type: contents.mime_type,
            body: match contents.body {
                replies::Body::Text(text) => ResourceBody::Text(text),
                replies::Body::Bytes(bytes) => ResourceBody::Bytes(bytes),
            },
            policy: contents.policy.map(Into::into),
            meta: contents.meta,
        }
    }
}

impl From<replies::Message> for PromptMessage {
    fn from(message: replies::Message) -> Self {
        Self {
            role: match message.role {
                replies::Role::User => PromptRole::User,
                replies::Role::Assistant => PromptRole::Assistant,
            },
            content: message.content.into(),
        }
    }
}
