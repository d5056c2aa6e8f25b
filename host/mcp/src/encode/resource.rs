//! Validates and encodes the contents in the result of `resources/read`.

use std::{borrow::Cow, sync::Arc};

use anyhow::ensure;
use bytes::Bytes;
use wasmpane_model::{
    Caller, Digest,
    json::JsonWriter,
    reply::{ResourceBody, ResourceContents},
};

use crate::{
    catalog::{EndpointIndex, ResolvedItem, ViewCacheKey},
    encode::{
        content::{ContentEncoder, PublishedUri},
        view::RelayVariant,
    },
    version::FeatureLevel,
};

/// A fixed view of up to this size is encoded on the request's own task.
const MAX_INLINE_HTML_BYTES: usize = 256 << 10;
/// While a view is encoded, its HTML, its relay page and its JSON text are in memory together.
const COPIES_PER_ENCODED_VIEW: usize = 3;

/// One read of a resource whose contents the guest generates.
pub struct ResourceRead<'a> {
    /// The endpoint that received the request.
    pub endpoint: &'a EndpointIndex,
    /// The resource or template that is read.
    pub item: ResolvedItem<'a>,
    /// The caller that reads it.
    pub caller: &'a Caller,
    /// The URI as the client sent it. The client looks for this exact URI in the result.
    pub requested_uri: &'a str,
    /// The URI as the app knows it.
    pub app_uri: &'a str,
}

impl ResourceRead<'_> {
    /// Writes the `contents` member from the `contents` that the guest returned.
    ///
    /// # Errors
    ///
    /// Fails if an item of `contents` is invalid. `writer` may then contain partial output.
    pub fn write_contents(
        &self,
        writer: &mut JsonWriter,
        contents: Vec<ResourceContents>,
    ) -> anyhow::Result<()> {
        writer.write_raw(r#""contents":"#);
        writer.write_array(contents, |writer, item| self.write_item(writer, item))?;
        Ok(())
    }

    fn write_item(
        &self,
        writer: &mut JsonWriter,
        contents: ResourceContents,
    ) -> anyhow::Result<()> {
        let encoder = ContentEncoder::new(self.endpoint, self.item, self.caller, FeatureLevel::All);
        let requested_resource = self.item.resource();
        let is_requested = contents.uri == self.app_uri || contents.uri == requested_resource.uri;
        let published = if is_requested {
            PublishedUri {
                uri: Cow::Borrowed(self.requested_uri),
                resource: Some(requested_resource),
            }
        } else {
            encoder.publish_uri(&contents.uri)?
        };
        ensure!(
            is_requested || requested_resource.as_view().is_none(),
            "a view's contents must have the view's URI, not {:?}",
            contents.uri
        );
        writer.write_raw(r#"{"uri":"#).write_string(&published.uri);
        encoder.write_contents_members(writer, published.resource, contents)?;
        writer.write_raw("}");
        Ok(())
    }
}

/// Returns the members that follow `uri` in the contents of the fixed view `item`, whose HTML has
/// the digest `html_digest`. They are serialized once for each `variant`, which must be that of
/// `caller`, and cached while the view is being read.
///
/// # Errors
///
/// Fails if the view's HTML cannot be read.
pub(crate) async fn read_fixed_view(
    endpoint: &Arc<EndpointIndex>,
    item: ResolvedItem<'_>,
    caller: &Caller,
    variant: RelayVariant,
    html_digest: &Digest,
) -> anyhow::Result<Bytes> {
    let idle_timeout = item.app().config.limits.idle;
    let serialize = || serialize_fixed_view(endpoint, item, caller, html_digest);
    let key = ViewCacheKey {
        item_index: item.item_index(),
        omitted_items_digest: variant.omitted_items_digest,
    };
    let app = item.app();
    let reserve = |size_bytes| app.reserve_memory(app.resource_owner(), size_bytes).ok();
    endpoint
        .view_cache
        .get_or_serialize(key, idle_timeout, serialize, reserve)
        .await
}

async fn serialize_fixed_view(
    endpoint: &Arc<EndpointIndex>,
    item: ResolvedItem<'_>,
    caller: &Caller,
    html_digest: &Digest,
) -> anyhow::Result<Bytes> {
    let app = item.app();
    let html = app.sandboxed.read_view_html(html_digest).await?;
    if html.len() <= MAX_INLINE_HTML_BYTES {
        return encode_fixed_view(endpoint, item, caller, html);
    }
    let endpoint = Arc::clone(endpoint);
    let index = item.item_index();
    let caller = caller.clone();
    let encode = move || {
        let item = endpoint.get_item(index);
        let app = item.app();
        // A view that gets no share is still served. The app's permits bound how many are encoded.
        let size_bytes = html.len() * COPIES_PER_ENCODED_VIEW;
        let _reservation = app.reserve_memory(app.resource_owner(), size_bytes);
        encode_fixed_view(&endpoint, item, &caller, html)
    };
    app.sandboxed.run_blocking(encode).await
}

fn encode_fixed_view(
    endpoint: &EndpointIndex,
    item: ResolvedItem<'_>,
    caller: &Caller,
    html: String,
) -> anyhow::Result<Bytes> {
    let contents = ResourceContents {
        uri: String::new(),
        mime_type: None,
        body: ResourceBody::Text(html),
        policy: None,
        meta: None,
    };
    let encoder = ContentEncoder::new(endpoint, item, caller, FeatureLevel::All);
    let mut writer = JsonWriter::default();
    encoder.write_contents_members(&mut writer, Some(item.resource()), contents)?;
    // The boxed slice has no spare capacity, so the whole buffer is charged.
    Ok(writer.into_bytes().into_boxed_slice().into())
}
