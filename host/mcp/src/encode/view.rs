//! Prepares the contents of a view for encoding: validates the policy that the guest returned with
//! them, and wraps the HTML in the relay page.

use anyhow::bail;
use wasmpane_model::{
    Caller, Diagnostics, Digest, ViewPolicy,
    extension_json::{self, ViewLink},
    json::{JsonMembers, parse_object},
    manifest::validated::{VIEW_MIME_TYPE, ValidatedResource, ValidatedView},
    reply::{ResourceBody, ResourceContents},
};

use crate::catalog::{EndpointIndex, PublishedApp, ViewMode, relay};

/// The validated contents of a view.
pub(super) struct PreparedView {
    pub body: ResourceBody,
    /// The `_meta` members, or `None` if the contents add nothing to those in the view's listing.
    pub meta_override: Option<JsonMembers>,
}

/// Validates `contents` as the contents of `resource`, whose view declaration is `view`.
///
/// Fails if the MIME type is not HTML, or if the policy allows more than the declared policy.
pub(super) fn prepare_view(
    endpoint: &EndpointIndex,
    owner: &PublishedApp,
    caller: &Caller,
    resource: &ValidatedResource,
    view: &ValidatedView,
    contents: ResourceContents,
) -> anyhow::Result<PreparedView> {
    if let Some(mime_type) = &contents.mime_type
        && mime_type.split(';').next() != Some("text/html")
    {
        bail!("a view's MIME type must be {VIEW_MIME_TYPE}");
    }
    if contents.policy.is_none() && contents.meta.is_none() {
        return Ok(PreparedView {
            body: wrap_in_relay(endpoint, owner, caller, contents.body, &view.policy),
            meta_override: None,
        });
    }

    let guest_meta = parse_object("its `meta`", contents.meta.as_deref())?;
    let mut guest_meta = extension_json::remove_reserved_keys(guest_meta);
    let mut errors = Diagnostics::default();
    let requested_policy = ViewPolicy::extract_from_meta(
        contents.policy.as_ref(),
        &mut guest_meta,
        owner.app.placeholder_resolver(),
        "its policy",
        &mut errors,
    );
    let policy = errors
        .into_result(requested_policy)?
        .restrict_to(&view.policy)?;

    let listed_json = format!("{{{}}}", resource.listing.meta.trim_start_matches(','));
    let mut meta = parse_object("the listed `_meta`", Some(&listed_json))?;
    meta.extend(guest_meta);
    // This removes `ui` and any view link. The effective policy then replaces the listed one.
    ViewLink::extract_from_meta(None, &mut meta)?;
    policy.write_to_meta(&mut meta);
    Ok(PreparedView {
        body: wrap_in_relay(endpoint, owner, caller, contents.body, &policy),
        meta_override: Some(meta.into()),
    })
}

/// How the relay page of an app's views depends on the caller's scopes.
#[derive(Clone, Copy, Default)]
pub(crate) struct RelayVariant {
    /// Whether another caller may get another page.
    pub depends_on_scopes: bool,
    /// Identifies the set of items that the page omits. `None` if it omits nothing.
    pub omitted_items_digest: Option<Digest>,
}

impl RelayVariant {
    pub(crate) fn for_caller(
        endpoint: &EndpointIndex,
        owner: &PublishedApp,
        caller: &Caller,
    ) -> Self {
        let mut variant = Self::default();
        if !needs_relay(endpoint, owner) {
            return variant;
        }
        let mut omitted_indexes = Vec::new();
        for (index, scopes) in owner.iter_item_scopes().enumerate() {
            variant.depends_on_scopes |= !scopes.is_empty();
            if !caller.has_scopes(scopes) {
                omitted_indexes.extend(index.to_le_bytes());
            }
        }
        if !omitted_indexes.is_empty() {
            variant.omitted_items_digest = Some(Digest::compute(omitted_indexes));
        }
        variant
    }
}

fn is_confined(endpoint: &EndpointIndex, owner: &PublishedApp) -> bool {
    endpoint.apps().len() > 1 && owner.app.config.view == ViewMode::Confined
}

/// Returns whether the views of `owner` must be confined, or its names must be mapped.
fn needs_relay(endpoint: &EndpointIndex, owner: &PublishedApp) -> bool {
    is_confined(endpoint, owner) || owner.has_prefixed_names
}

/// Wraps `body` in the relay page for `caller`, if the views of `owner` need one.
fn wrap_in_relay(
    endpoint: &EndpointIndex,
    owner: &PublishedApp,
    caller: &Caller,
    body: ResourceBody,
    policy: &ViewPolicy,
) -> ResourceBody {
    if !needs_relay(endpoint, owner) {
        return body;
    }
    let is_confined = is_confined(endpoint, owner);
    let names = owner.build_relay_names(caller);
    let wrap_html = |html: &str| {
        if is_confined {
            relay::wrap_confined_view(html, &names, policy.sandbox.as_deref())
        } else {
            relay::wrap_trusted_view(html, &names)
        }
    };
    match body {
        ResourceBody::Text(html) => ResourceBody::Text(wrap_html(&html)),
        ResourceBody::Bytes(html) => {
            ResourceBody::Bytes(wrap_html(&String::from_utf8_lossy(&html)).into_bytes())
        }
    }
}
