//! One app on one endpoint: the published names of its *items* (tools, prompts and resources).

use std::{borrow::Cow, sync::Arc};

use wasmpane_model::{
    Caller, Digest,
    manifest::validated::{ValidatedListing, ValidatedPrompt, ValidatedResource, ValidatedTool},
};

use crate::catalog::{
    loaded_app::LoadedApp,
    names::get_literal_prefix,
    relay::{RelayNames, RelayTemplate},
};

/// An app and the names under which one endpoint publishes its items.
pub struct PublishedApp {
    /// The app.
    pub app: Arc<LoadedApp>,
    /// The published name of each tool, in manifest order.
    pub tool_names: Vec<String>,
    /// The published name of each prompt, in manifest order.
    pub prompt_names: Vec<String>,
    /// The published URI of each resource and resource template, in manifest order.
    pub resource_uris: Vec<String>,
    /// Whether any published name or URI is prefixed with the app's name.
    pub(crate) has_prefixed_names: bool,
    /// The index of this value among its endpoint's apps.
    pub(super) index: usize,
}

/// Identifies an item of an endpoint without borrowing the endpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ItemIndex {
    /// The index of the owner among the endpoint's apps.
    pub app: usize,
    /// The index among the owner's tools, prompts or resources.
    pub item: usize,
}

/// A tool, prompt or resource that a lookup found.
///
/// It does not record its kind: use the accessor that corresponds to the lookup. Another accessor
/// returns an unrelated item or panics.
#[derive(Clone, Copy)]
pub struct ResolvedItem<'a> {
    /// The app that declares the item.
    pub owner: &'a PublishedApp,
    /// The index among the owner's tools, prompts or resources.
    pub index: usize,
}

impl<'a> ResolvedItem<'a> {
    /// Returns the app that declares the item.
    #[inline]
    pub fn app(&self) -> &'a Arc<LoadedApp> {
        &self.owner.app
    }

    /// Returns the item of a tool lookup.
    #[inline]
    pub fn tool(&self) -> &'a ValidatedTool {
        &self.app().validated.tools[self.index]
    }

    /// Returns the item of a prompt lookup.
    #[inline]
    pub fn prompt(&self) -> &'a ValidatedPrompt {
        &self.app().validated.prompts[self.index]
    }

    /// Returns the item of a resource lookup.
    #[inline]
    pub fn resource(&self) -> &'a ValidatedResource {
        &self.app().validated.resources[self.index]
    }

    /// Returns the index with which the same endpoint can resolve this item again.
    #[inline]
    pub fn item_index(&self) -> ItemIndex {
        ItemIndex {
            app: self.owner.index,
            item: self.index,
        }
    }

    /// Returns whether view URIs are versioned and `uri` names the current version of this view.
    pub fn is_current_version(&self, uri: &str) -> bool {
        self.app().shared_config.versioned_uris && self.owner.resource_uris[self.index] == uri
    }
}

impl PublishedApp {
    /// Returns the resource that the app knows as `app_uri`, and the published form of that URI.
    pub fn find_published_uri(&self, app_uri: &str) -> Option<(ResolvedItem<'_>, Cow<'_, str>)> {
        let manifest = &self.app.validated;
        if let Some(&index) = manifest.resource_index_by_uri.get(app_uri) {
            let item = ResolvedItem { owner: self, index };
            return Some((item, Cow::Borrowed(&self.resource_uris[index])));
        }
        for &index in &manifest.template_indexes {
            let resource = &manifest.resources[index];
            if let Some(suffix) = app_uri.strip_prefix(get_literal_prefix(&resource.uri))
                && let Some(template) = resource.as_template()
                && template.match_uri(app_uri).is_some()
            {
                let item = ResolvedItem { owner: self, index };
                let published_prefix = get_literal_prefix(&self.resource_uris[index]);
                return Some((item, Cow::Owned(format!("{published_prefix}{suffix}"))));
            }
        }
        None
    }

    /// Returns the mappings that the relay needs for this app's views, without the items whose
    /// scopes `caller` lacks.
    pub(crate) fn build_relay_names(&self, caller: &Caller) -> RelayNames {
        let manifest = &self.app.validated;
        let mut resources = Vec::new();
        let mut templates = Vec::new();
        for (resource, published) in manifest.resources.iter().zip(&self.resource_uris) {
            if !caller.has_scopes(&resource.listing.scopes) {
                continue;
            }
            match resource.as_template() {
                None => resources.push((resource.uri.clone(), published.clone())),
                Some(template) => templates.push(RelayTemplate {
                    own: resource.uri.clone(),
                    published: published.clone(),
                    pattern: template.regex_pattern().into(),
                    own_prefix: get_literal_prefix(&resource.uri).into(),
                    published_prefix: get_literal_prefix(published).into(),
                }),
            }
        }
        let tool_listings = manifest.tools.iter().map(|tool| &tool.listing);
        let prompt_listings = manifest.prompts.iter().map(|prompt| &prompt.listing);
        RelayNames {
            app: self.app.id.name.clone(),
            tools: pair_visible_names(tool_listings, &self.tool_names, caller),
            prompts: pair_visible_names(prompt_listings, &self.prompt_names, caller),
            resources,
            templates,
        }
    }

    /// Returns for each tool, prompt and resource, in that order, the scopes that it requires.
    pub(crate) fn iter_item_scopes(&self) -> impl Iterator<Item = &[String]> {
        let manifest = &self.app.validated;
        let tools = manifest.tools.iter().map(|tool| &tool.listing);
        let prompts = manifest.prompts.iter().map(|prompt| &prompt.listing);
        let resources = manifest.resources.iter().map(|resource| &resource.listing);
        let listings = tools.chain(prompts).chain(resources);
        listings.map(|listing| listing.scopes.as_slice())
    }

    /// If `versioned_uris` is configured, appends to each view's URI a `v` query parameter that is
    /// a hash of every input to the view's contents.
    pub(super) fn append_view_versions(&mut self, has_other_apps: bool) {
        if !self.app.shared_config.versioned_uris {
            return;
        }
        // The relay page, if there is one, depends on these values and on the host's version.
        let has_relay = has_other_apps || self.has_prefixed_names;
        let relay_inputs = has_relay.then_some((
            &self.tool_names,
            &self.prompt_names,
            &self.resource_uris,
            self.app.config.view,
        ));
        let host_version = env!("CARGO_PKG_VERSION");
        let relay_digest = Digest::compute(format!("{host_version} {relay_inputs:?}"));

        let resources = &self.app.validated.resources;
        for (resource, uri) in resources.iter().zip(&mut self.resource_uris) {
            let Some(view) = resource.as_view() else {
                continue;
            };
            // A generated view has no HTML digest, so it is versioned by its component.
            let content_digest = view.html.unwrap_or(self.app.digest());
            let meta = &*resource.listing.meta;
            let version = Digest::compute(format!("{content_digest}{relay_digest}{meta}"));
            let separator = if uri.contains('?') { '&' } else { '?' };
            uri.push_str(&format!("{separator}v={}", version.to_short_hex()));
        }
    }
}

/// Returns the declared and the published name of each of `listings` that `caller` may use.
fn pair_visible_names<'a>(
    listings: impl Iterator<Item = &'a ValidatedListing>,
    published_names: &[String],
    caller: &Caller,
) -> Vec<(String, String)> {
    listings
        .zip(published_names)
        .filter(|(listing, _)| caller.has_scopes(&listing.scopes))
        .map(|(listing, published)| (listing.name.clone(), published.clone()))
        .collect()
}
