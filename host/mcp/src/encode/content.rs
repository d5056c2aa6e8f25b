//! Validates and encodes the content blocks and resource contents in a guest's reply.
//!
//! An error describes what is invalid in the reply, which its message calls "it".

use std::borrow::Cow;

use anyhow::{Context, bail, ensure};
use base64::prelude::*;
use serde_json::{Value, json};
use wasmpane_model::{
    Caller,
    extension_json::{self, OPENAI_VIEW_LINK_KEY, ViewLink},
    json::{JsonMembers, JsonObject, JsonWriter, parse_object, take_member},
    manifest::validated::{VIEW_MIME_TYPE, ValidatedResource, is_view_resource},
    reply::{ContentBlock, MediaContent, ResourceBody, ResourceContents},
};

use crate::{
    catalog::{EndpointIndex, PublishedApp, ResolvedItem},
    encode::view::prepare_view,
    version::FeatureLevel,
};

/// The maximum size of an encoded reply, as a multiple of `limits.reply`. JSON escaping alone can
/// make a string six times as long.
const MAX_EXPANSION_FACTOR: usize = 8;

/// An encoded reply may always have this size, however small `limits.reply` is.
const MIN_ENCODED_LIMIT_BYTES: usize = 1 << 20;

/// Encodes the content of one app on one endpoint.
#[derive(Clone, Copy)]
pub struct ContentEncoder<'a> {
    /// The endpoint that received the request.
    pub endpoint: &'a EndpointIndex,
    /// The app that replied.
    pub owner: &'a PublishedApp,
    /// The caller that receives the reply. A view's relay page depends on its scopes.
    pub caller: &'a Caller,
    /// The result features that the client supports.
    pub feature_level: FeatureLevel,
}

/// A URI from a reply, as the client receives it.
pub(super) struct PublishedUri<'a> {
    pub uri: Cow<'a, str>,
    /// The declared resource that the URI refers to, if any.
    pub resource: Option<&'a ValidatedResource>,
}

impl<'a> ContentEncoder<'a> {
    /// Creates an encoder for the replies of the app that owns `item`.
    #[inline]
    pub fn new(
        endpoint: &'a EndpointIndex,
        item: ResolvedItem<'a>,
        caller: &'a Caller,
        feature_level: FeatureLevel,
    ) -> Self {
        Self {
            endpoint,
            owner: item.owner,
            caller,
            feature_level,
        }
    }

    /// Writes `block` as a JSON object.
    pub(super) fn write_block(
        &self,
        writer: &mut JsonWriter,
        block: ContentBlock,
    ) -> anyhow::Result<()> {
        self.check_encoded_size(writer)?;
        match block {
            ContentBlock::Text(text) => write_text_block(writer, &text),
            ContentBlock::Image(image) => write_media_block(writer, "image", &image),
            ContentBlock::Audio(audio) => write_media_block(writer, "audio", &audio),
            ContentBlock::Embedded(contents) => {
                self.write_embedded_resource(writer, *contents, &JsonMembers::default())?;
            }
            ContentBlock::Other(json) => {
                self.write_json_block(writer, parse_object("a content block", Some(&json))?)?;
            }
        }
        Ok(())
    }

    /// Writes the members that follow `uri` in one item of resource contents, each with a leading
    /// comma. `resource` is the declared resource that the item belongs to, if any.
    pub(super) fn write_contents_members(
        &self,
        writer: &mut JsonWriter,
        resource: Option<&ValidatedResource>,
        contents: ResourceContents,
    ) -> anyhow::Result<()> {
        self.check_encoded_size(writer)?;
        if let Some(resource) = resource
            && let Some(view) = resource.as_view()
        {
            let prepared = prepare_view(
                self.endpoint,
                self.owner,
                self.caller,
                resource,
                view,
                contents,
            )?;
            write_mime_type(writer, VIEW_MIME_TYPE);
            write_body(writer, &prepared.body);
            writer.write_meta(
                prepared
                    .meta_override
                    .as_ref()
                    .unwrap_or(&resource.listing.meta),
            );
            return Ok(());
        }

        let declared_mime_type = resource.and_then(|resource| resource.mime_type.as_deref());
        let mime_type = contents.mime_type.as_deref().or(declared_mime_type);
        ensure!(
            !is_view_resource(&contents.uri, mime_type) && contents.policy.is_none(),
            "it returns {:?} as a view, which the app does not declare as one",
            contents.uri
        );
        if let Some(mime_type) = mime_type {
            write_mime_type(writer, mime_type);
        }
        write_body(writer, &contents.body);
        let meta = parse_object("its `meta`", contents.meta.as_deref())?;
        writer.write_meta(&JsonMembers::from(self.publish_meta(meta)?));
        Ok(())
    }

    /// Maps `app_uri`, a URI in a reply, to its published form. An external URI is unchanged.
    ///
    /// Fails if it is an undeclared view, or if the endpoint would resolve it to a resource that
    /// the app does not know by that URI.
    pub(super) fn publish_uri(&self, app_uri: &str) -> anyhow::Result<PublishedUri<'a>> {
        if let Some((item, uri)) = self.owner.find_published_uri(app_uri) {
            let resource = Some(item.resource());
            return Ok(PublishedUri { uri, resource });
        }
        ensure!(
            !is_view_resource(app_uri, None),
            "it refers to the view {app_uri:?}, which the app does not declare"
        );
        ensure!(
            self.endpoint.resolve_resource(app_uri).is_none(),
            "it refers to {app_uri:?}, which is not the app's own"
        );
        Ok(PublishedUri {
            uri: Cow::Owned(app_uri.to_owned()),
            resource: None,
        })
    }

    /// Removes the reserved keys from a `_meta` object, and maps its view link, if it has one.
    pub(super) fn publish_meta(&self, meta: JsonObject) -> anyhow::Result<JsonObject> {
        let mut meta = extension_json::remove_reserved_keys(meta);
        let link = ViewLink::extract_from_meta(None, &mut meta)?;
        let Some(app_uri) = link.uri else {
            return Ok(meta);
        };
        let PublishedUri { uri, resource } = self.publish_uri(&app_uri)?;
        ensure!(
            resource.is_some_and(|resource| resource.as_view().is_some()),
            "it links to {app_uri:?}, which is not a view of the app"
        );
        meta.insert("ui".into(), json!({"resourceUri": uri}));
        if link.has_openai_alias {
            meta.insert(OPENAI_VIEW_LINK_KEY.into(), uri.into());
        }
        Ok(meta)
    }

    /// Limits the output in `writer`. A small reply can expand greatly, because each embedded view
    /// gets the relay page and the view's declared metadata.
    fn check_encoded_size(&self, writer: &JsonWriter) -> anyhow::Result<()> {
        let reply_limit = self.owner.app.config.limits.reply;
        let max_bytes = reply_limit
            .saturating_mul(MAX_EXPANSION_FACTOR)
            .max(MIN_ENCODED_LIMIT_BYTES);
        ensure!(
            writer.len() <= max_bytes,
            "its encoded size exceeds {max_bytes} bytes, the maximum for limits.reply = \
             {reply_limit} bytes; return less content or raise limits.reply"
        );
        Ok(())
    }

    /// Writes a block of the type `resource`. `extra_members` are the block's other members.
    fn write_embedded_resource(
        &self,
        writer: &mut JsonWriter,
        contents: ResourceContents,
        extra_members: &JsonMembers,
    ) -> anyhow::Result<()> {
        let PublishedUri { uri, resource } = self.publish_uri(&contents.uri)?;
        writer
            .write_raw(r#"{"type":"resource","resource":{"uri":"#)
            .write_string(&uri);
        self.write_contents_members(writer, resource, contents)?;
        writer
            .write_raw("}")
            .write_raw(&**extra_members)
            .write_raw("}");
        Ok(())
    }

    /// Writes a block that the guest returned as JSON. It gets the same checks as a typed block.
    fn write_json_block(
        &self,
        writer: &mut JsonWriter,
        mut block: JsonObject,
    ) -> anyhow::Result<()> {
        extension_json::validate_standard_fields(&mut block)?;
        let meta = self.publish_meta(extension_json::take_meta(&mut block)?)?;
        if !meta.is_empty() {
            block.insert("_meta".into(), meta.into());
        }
        match require_string(&block, "type")? {
            "text" => {
                require_string(&block, "text")?;
            }
            "image" | "audio" => {
                require_string(&block, "mimeType")?;
                BASE64_STANDARD
                    .decode(require_string(&block, "data")?)
                    .context("a block's `data` is not base64")?;
            }
            "resource_link" => return self.write_resource_link(writer, block),
            "resource" => {
                let resource = take_member(&mut block, "resource")?.unwrap_or_default();
                let contents = parse_resource_contents(resource)?;
                block.shift_remove("type");
                return self.write_embedded_resource(writer, contents, &block.into());
            }
            other => bail!("{other:?} is not a type of content block"),
        }
        writer.write_value(&block);
        Ok(())
    }

    /// Writes a block of the type `resource_link`, or a text block if the client has no such type.
    fn write_resource_link(
        &self,
        writer: &mut JsonWriter,
        mut block: JsonObject,
    ) -> anyhow::Result<()> {
        let name = require_string(&block, "name")?;
        let uri = self.publish_uri(require_string(&block, "uri")?)?.uri;
        if self.feature_level == FeatureLevel::Basic {
            write_text_block(writer, &format!("{name}: {uri}"));
            return Ok(());
        }
        block.insert("uri".into(), uri.into());
        if self.feature_level < FeatureLevel::Icons {
            block.shift_remove("icons");
        }
        writer.write_value(&block);
        Ok(())
    }
}

/// Writes a block of the type `text`.
pub(super) fn write_text_block(writer: &mut JsonWriter, text: &str) {
    writer
        .write_raw(r#"{"type":"text","text":"#)
        .write_string(text)
        .write_raw("}");
}

fn write_media_block(writer: &mut JsonWriter, block_type: &str, media: &MediaContent) {
    writer.write_raw(r#"{"type":"#).write_string(block_type);
    write_mime_type(writer, &media.mime_type);
    writer
        .write_raw(r#","data":"#)
        .write_base64(&media.data)
        .write_raw("}");
}

fn write_mime_type(writer: &mut JsonWriter, mime_type: &str) {
    writer.write_raw(r#","mimeType":"#).write_string(mime_type);
}

fn write_body(writer: &mut JsonWriter, body: &ResourceBody) {
    match body {
        ResourceBody::Text(text) => writer.write_raw(r#","text":"#).write_string(text),
        ResourceBody::Bytes(bytes) => writer.write_raw(r#","blob":"#).write_base64(bytes),
    };
}

fn require_string<'a>(block: &'a JsonObject, key: &str) -> anyhow::Result<&'a str> {
    let value = block.get(key).and_then(Value::as_str);
    value.with_context(|| format!("a content block lacks the string `{key}`"))
}

/// Converts the `resource` member of a JSON content block to typed contents.
fn parse_resource_contents(mut resource: JsonObject) -> anyhow::Result<ResourceContents> {
    let text = take_member::<String>(&mut resource, "text")?;
    let blob = take_member::<String>(&mut resource, "blob")?;
    let body = match (text, blob) {
        (Some(text), None) => ResourceBody::Text(text),
        (None, Some(blob)) => {
            let bytes = BASE64_STANDARD.decode(blob);
            ResourceBody::Bytes(bytes.context("a resource's `blob` is not base64")?)
        }
        _ => bail!("an embedded resource needs exactly one of `text` and `blob`"),
    };
    Ok(ResourceContents {
        uri: take_member(&mut resource, "uri")?.context("an embedded resource lacks its `uri`")?,
        mime_type: take_member(&mut resource, "mimeType")?,
        body,
        policy: None,
        meta: take_member::<Value>(&mut resource, "_meta")?.map(|meta| meta.to_string()),
    })
}
