//! The index of one MCP endpoint, which resolves published names and URIs to the apps' items.

use std::{
    borrow::Cow,
    collections::{BTreeSet, HashMap},
    mem,
    sync::Arc,
};

use wasmpane_model::manifest::validated::ValidatedManifest;

use crate::catalog::{
    list_cache::ListCache,
    loaded_app::LoadedApp,
    names::{
        DeclaredNames, get_literal_prefix, is_uri_template, publish_names, publish_uris,
        strip_version,
    },
    published_app::{ItemIndex, PublishedApp, ResolvedItem},
    view_cache::FixedViewCache,
};

/// The characters other than a line feed that a reader may interpret as a line break.
const OTHER_LINE_BREAKS: [char; 6] = ['\r', '\x0b', '\x0c', '\u{85}', '\u{2028}', '\u{2029}'];

/// The apps of one endpoint, indexed by the published names of their items.
pub struct EndpointIndex {
    /// Sorted by app name.
    apps: Vec<PublishedApp>,
    tools_by_name: HashMap<String, ItemIndex>,
    prompts_by_name: HashMap<String, ItemIndex>,
    /// The keys have no version parameter. The key of a template is the template's text.
    resources_by_uri: HashMap<String, ItemIndex>,
    /// The key is a template's text before its first variable.
    templates_by_prefix: HashMap<String, Vec<ItemIndex>>,
    /// The lengths of the keys of `templates_by_prefix`, in bytes.
    template_prefix_lengths: BTreeSet<usize>,
    pub(crate) list_cache: ListCache,
    pub(crate) view_cache: Arc<FixedViewCache>,
}

/// The resource that a URI in a request refers to.
pub struct ResolvedResource<'a> {
    /// The resource, or the template that the URI matches.
    pub item: ResolvedItem<'a>,
    /// The URI as the app knows it.
    pub app_uri: Cow<'a, str>,
    /// The name and value of each template variable. Empty if `item` is not a template.
    pub variables: Vec<(String, String)>,
}

impl EndpointIndex {
    /// Builds the index of the merged endpoint. `apps` must be sorted by name.
    pub(super) fn from_apps(apps: Vec<Arc<LoadedApp>>) -> Self {
        Self::new(publish_apps(&apps, |app| app.config.prefix))
    }

    /// Builds the index of an app's own endpoint, which publishes its names as declared.
    pub(super) fn from_single_app(app: Arc<LoadedApp>) -> Self {
        Self::new(publish_apps(&[app], |_| false))
    }

    fn new(mut apps: Vec<PublishedApp>) -> Self {
        let tools_by_name = index_names(&apps, |app| &app.tool_names);
        let prompts_by_name = index_names(&apps, |app| &app.prompt_names);
        let resources_by_uri = index_names(&apps, |app| &app.resource_uris);
        let templates_by_prefix = index_templates(&apps);
        let template_prefix_lengths = templates_by_prefix.keys().map(String::len).collect();

        // Versions are appended after indexing, so that the keys do not contain them.
        let has_other_apps = apps.len() > 1;
        for app in &mut apps {
            app.append_view_versions(has_other_apps);
        }
        let list_cache = ListCache::new(&apps);
        Self {
            apps,
            tools_by_name,
            prompts_by_name,
            resources_by_uri,
            templates_by_prefix,
            template_prefix_lengths,
            list_cache,
            view_cache: Arc::default(),
        }
    }

    /// Returns the apps, sorted by name.
    #[inline]
    pub fn apps(&self) -> &[PublishedApp] {
        &self.apps
    }

    /// Returns the app named `name`.
    pub fn find_app(&self, name: &str) -> Option<&PublishedApp> {
        let position = self
            .apps
            .binary_search_by(|published| (*published.app.id.name).cmp(name));
        position.ok().map(|index| &self.apps[index])
    }

    /// Returns the item at `index`.
    ///
    /// # Panics
    ///
    /// May panic if `index` came from a different endpoint.
    #[inline]
    pub fn get_item(&self, index: ItemIndex) -> ResolvedItem<'_> {
        ResolvedItem {
            owner: &self.apps[index.app],
            index: index.item,
        }
    }

    /// Returns the tool that is published as `name`.
    pub fn find_tool(&self, name: &str) -> Option<ResolvedItem<'_>> {
        Some(self.get_item(*self.tools_by_name.get(name)?))
    }

    /// Returns the prompt that is published as `name`.
    pub fn find_prompt(&self, name: &str) -> Option<ResolvedItem<'_>> {
        Some(self.get_item(*self.prompts_by_name.get(name)?))
    }

    /// Returns the resource or template that is listed as `uri`, without expanding templates.
    ///
    /// A view matches with any version parameter, because clients keep outdated URIs.
    pub fn find_listed_resource(&self, uri: &str) -> Option<ResolvedItem<'_>> {
        if let Some(&index) = self.resources_by_uri.get(uri) {
            return Some(self.get_item(index));
        }
        let item = self.get_item(*self.resources_by_uri.get(strip_version(uri))?);
        item.resource().as_view().is_some().then_some(item)
    }

    /// Resolves the published `uri` to a listed resource, or else to the matching template with the
    /// longest literal prefix.
    pub fn resolve_resource<'a>(&'a self, uri: &'a str) -> Option<ResolvedResource<'a>> {
        if let Some(item) = self.find_listed_resource(uri)
            && item.resource().as_template().is_none()
        {
            return Some(ResolvedResource {
                item,
                app_uri: Cow::Borrowed(&item.resource().declared_uri),
                variables: Vec::new(),
            });
        }
        for &prefix_length in self.template_prefix_lengths.range(..=uri.len()).rev() {
            let Some((prefix, suffix)) = uri.split_at_checked(prefix_length) else {
                continue;
            };
            for &index in self.templates_by_prefix.get(prefix).into_iter().flatten() {
                if let Some(resolved) = match_template(self.get_item(index), suffix) {
                    return Some(resolved);
                }
            }
        }
        None
    }

    /// Joins the instructions of the apps for which `is_visible` is true, each under a Markdown
    /// heading with the app's name.
    pub fn build_instructions(&self, is_visible: impl Fn(&LoadedApp) -> bool) -> String {
        let mut sections = Vec::new();
        for PublishedApp { app, .. } in &self.apps {
            if is_visible(app)
                && let Some(instructions) = &app.raw_manifest().instructions
            {
                sections.push(format_instructions(&app.id.name, instructions));
            }
        }
        sections.join("\n\n")
    }
}

/// Assigns the published names of `apps`. `always_prefix` selects the apps whose names are prefixed
/// even if they do not collide.
fn publish_apps(
    apps: &[Arc<LoadedApp>],
    always_prefix: fn(&LoadedApp) -> bool,
) -> Vec<PublishedApp> {
    let collect_declared = |list_names: fn(&ValidatedManifest) -> Vec<&str>| -> Vec<_> {
        apps.iter()
            .map(|app| DeclaredNames {
                app: &app.id.name,
                always_prefix: always_prefix(app),
                names: list_names(&app.validated),
            })
            .collect()
    };
    let declared_tools = collect_declared(list_tool_names);
    let declared_prompts = collect_declared(list_prompt_names);
    let declared_uris = collect_declared(list_resource_uris);
    let mut tool_names = publish_names(&declared_tools);
    let mut prompt_names = publish_names(&declared_prompts);
    let mut resource_uris = publish_uris(&declared_uris);

    let mut published_apps = Vec::with_capacity(apps.len());
    for (index, app) in apps.iter().enumerate() {
        let has_prefixed_names = declared_tools[index].names != tool_names[index]
            || declared_prompts[index].names != prompt_names[index]
            || declared_uris[index].names != resource_uris[index];
        published_apps.push(PublishedApp {
            app: app.clone(),
            tool_names: mem::take(&mut tool_names[index]),
            prompt_names: mem::take(&mut prompt_names[index]),
            resource_uris: mem::take(&mut resource_uris[index]),
            has_prefixed_names,
            index,
        });
    }
    published_apps
}

fn list_tool_names(manifest: &ValidatedManifest) -> Vec<&str> {
    let tools = manifest.tools.iter();
    tools.map(|tool| &*tool.listing.name).collect()
}

fn list_prompt_names(manifest: &ValidatedManifest) -> Vec<&str> {
    let prompts = manifest.prompts.iter();
    prompts.map(|prompt| &*prompt.listing.name).collect()
}

fn list_resource_uris(manifest: &ValidatedManifest) -> Vec<&str> {
    let resources = manifest.resources.iter();
    resources.map(|resource| &*resource.uri).collect()
}

/// Maps each name that `get_names` returns for an app to the index of its item.
fn index_names(
    apps: &[PublishedApp],
    get_names: fn(&PublishedApp) -> &[String],
) -> HashMap<String, ItemIndex> {
    let mut items_by_name = HashMap::new();
    for (app, published) in apps.iter().enumerate() {
        for (item, name) in get_names(published).iter().enumerate() {
            items_by_name.insert(name.clone(), ItemIndex { app, item });
        }
    }
    items_by_name
}

/// Groups the templates of `apps` by their published literal prefix, in manifest order.
fn index_templates(apps: &[PublishedApp]) -> HashMap<String, Vec<ItemIndex>> {
    let mut templates_by_prefix = HashMap::<_, Vec<_>>::new();
    for (app, published) in apps.iter().enumerate() {
        for (item, uri) in published.resource_uris.iter().enumerate() {
            if is_uri_template(uri) {
                let prefix = get_literal_prefix(uri).to_owned();
                let templates = templates_by_prefix.entry(prefix).or_default();
                templates.push(ItemIndex { app, item });
            }
        }
    }
    templates_by_prefix
}

/// Matches the template `item` against a URI that has `suffix` after the template's literal prefix.
fn match_template<'a>(item: ResolvedItem<'a>, suffix: &str) -> Option<ResolvedResource<'a>> {
    let resource = item.resource();
    let app_uri = format!("{}{suffix}", get_literal_prefix(&resource.uri));
    let variables = resource.as_template()?.match_uri(&app_uri)?;
    Some(ResolvedResource {
        item,
        app_uri: Cow::Owned(app_uri),
        variables,
    })
}

/// Formats `instructions` as a block quote, so that an app cannot forge another app's heading.
fn format_instructions(app_name: &str, instructions: &str) -> String {
    let mut section = format!("# {app_name}");
    let lines = instructions.trim().lines();
    for line in lines.flat_map(|line| line.split(OTHER_LINE_BREAKS)) {
        section.push_str("\n> ");
        section.push_str(line);
    }
    section
}
