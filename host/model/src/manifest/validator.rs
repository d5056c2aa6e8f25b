//! Converts a raw manifest into a validated one, and reports all of its errors in one pass.

use std::collections::{HashMap, HashSet, hash_map::Entry};

use anyhow::{Context, ensure};
use serde_json::{Value, json};

use super::{
    listing::{ListingBuilder, validate_item_name},
    raw::{RawManifest, RawPrompt, RawResource, RawTool, RawView},
    tool_ui::validate_tool_ui_meta,
    validated::{
        ResourceKind, VIEW_MIME_TYPE, ValidatedManifest, ValidatedPrompt, ValidatedResource,
        ValidatedTool, ValidatedView, is_view_resource,
    },
    view_policy::ViewPolicy,
};
use crate::{
    diagnostics::Diagnostics,
    extension_json::{ViewLink, validate_standard_fields},
    json::{JsonMembers, parse_object, take_member},
    network::Origin,
    schema::{HeaderParam, ToolSchema},
    settings::PlaceholderResolver,
    uri::{UriTemplate, split_uri_scheme},
};

const MAX_ITEMS_PER_KIND: usize = 10_000;
/// A read of an unlisted URI may be matched against every template.
const MAX_TEMPLATES: usize = 256;

/// Maps the resolved URI of each view to its index in [`ValidatedManifest::resources`].
type ViewIndexByUri<'a> = HashMap<&'a str, usize>;

/// The inputs and outputs of the validation of one manifest.
pub struct ManifestValidator<'a> {
    /// Resolves `${name}` in URIs, view policies and audiences.
    pub placeholders: PlaceholderResolver<'a>,
    /// The server's default view policy.
    pub default_policy: &'a ViewPolicy,
    /// The scopes that the operator requires for every item of this app.
    pub required_scopes: &'a [String],
    /// Receives the errors, which prevent the app from being served.
    pub errors: &'a mut Diagnostics,
    /// Receives warnings about declarations that are valid, but that clients reject or ignore.
    pub warnings: &'a mut Diagnostics,
    /// Receives the origins in the app's own view policies, excluding those from `default_policy`.
    pub view_origins: &'a mut Vec<Origin>,
}

impl ManifestValidator<'_> {
    /// Returns the valid parts of `raw`. The result may be served only if `errors` is empty.
    pub fn validate_manifest(&mut self, raw: &RawManifest) -> ValidatedManifest {
        let server_info = self
            .errors
            .record_error("the app", validate_server_info(raw));
        let mut manifest = ValidatedManifest {
            server_info: server_info.unwrap_or_default(),
            resources: self.validate_resources(raw),
            ..ValidatedManifest::default()
        };
        self.index_resources(&mut manifest);
        manifest.tools = self.validate_tools(&raw.tools, &index_views(&manifest.resources));
        manifest.prompts = self.validate_prompts(raw);
        manifest
    }

    /// Returns the first of the `items` with each key. A later item with the same key is an error,
    /// unless it is identical. `kind` names the type of item in messages.
    fn deduplicate_items<'m, T: PartialEq>(
        &mut self,
        kind: &str,
        items: &'m [T],
        get_key: fn(&T) -> &String,
    ) -> Vec<&'m T> {
        if items.len() > MAX_ITEMS_PER_KIND {
            self.errors.add_message(
                format_args!("{kind}s"),
                format_args!("there are more than {MAX_ITEMS_PER_KIND}; split the app"),
            );
            return Vec::new();
        }
        let mut item_by_key = HashMap::new();
        let mut unique_items = Vec::new();
        for item in items {
            match item_by_key.entry(get_key(item)) {
                Entry::Vacant(entry) => {
                    entry.insert(item);
                    unique_items.push(item);
                }
                Entry::Occupied(entry) if *entry.get() == item => {}
                Entry::Occupied(entry) => self.errors.add_message(
                    format_args!("{kind} {:?}", entry.key()),
                    "it is declared twice with different content; rename or remove one",
                ),
            }
        }
        unique_items
    }

    /// Returns the valid views, followed by the valid data resources and templates.
    fn validate_resources(&mut self, raw: &RawManifest) -> Vec<ValidatedResource> {
        let mut resources = Vec::new();
        for view in self.deduplicate_items("view", &raw.views, |view| &view.uri) {
            if let Some(view) = self.validate_view(view) {
                resources.push(view);
            }
        }
        for resource in self.deduplicate_items("resource", &raw.resources, |item| &item.uri) {
            let result = self.validate_data_resource(resource);
            let location = format_args!("resource {:?}", resource.uri);
            if let Some(resource) = self.errors.record_error(location, result) {
                resources.push(resource);
            }
        }
        resources
    }

    /// Fills in the `resource_index_by_uri` and `template_indexes` of `manifest`.
    fn index_resources(&mut self, manifest: &mut ValidatedManifest) {
        let mut resolved_uris = HashSet::new();
        for (index, resource) in manifest.resources.iter().enumerate() {
            if !resolved_uris.insert(&resource.uri) {
                self.errors.add_message(
                    format_args!("{:?}", resource.uri),
                    "two declarations resolve to this URI; change one",
                );
            }
            // A resolved URI takes precedence over another resource's declared URI.
            let index_by_uri = &mut manifest.resource_index_by_uri;
            index_by_uri
                .entry(resource.declared_uri.clone())
                .or_insert(index);
            index_by_uri.insert(resource.uri.clone(), index);
            if resource.as_template().is_some() {
                manifest.template_indexes.push(index);
            }
        }
        if manifest.template_indexes.len() > MAX_TEMPLATES {
            self.errors.add_message(
                "resources",
                format_args!("there are more than {MAX_TEMPLATES} templates; join some"),
            );
        }
    }

    fn validate_view(&mut self, view: &RawView) -> Option<ValidatedResource> {
        let location = format!("view {:?}", view.uri);
        let mime_type_field = ("mimeType", VIEW_MIME_TYPE.into());
        let builder =
            ListingBuilder::from_raw(&view.listing, Some(mime_type_field), self.required_scopes);
        let mut builder = self
            .errors
            .record_error(&location, builder)
            .unwrap_or_default();

        let policy = ViewPolicy::extract_from_meta(
            Some(&view.policy),
            &mut builder.meta,
            self.placeholders,
            &location,
            self.errors,
        );
        // Only tools may link to a view, so any link is discarded.
        let link = ViewLink::extract_from_meta(None, &mut builder.meta);
        self.errors.record_error(&location, link);
        self.view_origins.extend(policy.iter_origins().cloned());
        let policy = policy.with_defaults(self.default_policy);
        policy.write_to_meta(&mut builder.meta);

        let uri = self.resolve_view_uri(&view.uri);
        Some(ValidatedResource {
            listing: builder.into_listing(),
            uri: self.errors.record_error(&location, uri)?,
            declared_uri: view.uri.clone(),
            mime_type: Some(VIEW_MIME_TYPE.into()),
            kind: ResourceKind::View(Box::new(ValidatedView {
                html: view.html,
                policy,
            })),
        })
    }

    fn resolve_view_uri(&self, declared_uri: &str) -> anyhow::Result<String> {
        let uri = self.placeholders.resolve_placeholders(declared_uri)?;
        ensure!(
            uri.strip_prefix("ui://")
                .is_some_and(|path| !path.is_empty()),
            "a view's URI must start with ui://, like ui://clock/view"
        );
        ensure!(
            !uri.contains(['{', '}']),
            "a view's URI cannot be a template; pass values in the tool's result"
        );
        split_uri_scheme(&uri)?;
        Ok(uri)
    }

    fn validate_data_resource(&self, resource: &RawResource) -> anyhow::Result<ValidatedResource> {
        let uri = self.placeholders.resolve_placeholders(&resource.uri)?;
        split_uri_scheme(&uri)?;
        let mime_type_field = ("mimeType", json!(resource.mime_type));
        let mut builder = ListingBuilder::from_raw(
            &resource.listing,
            Some(mime_type_field),
            self.required_scopes,
        )?;

        let mut extra = parse_object("`extra`", resource.listing.extra.as_deref())?;
        let extra_mime_type = take_member(&mut extra, "mimeType")?;
        let mime_type = resource.mime_type.clone().or(extra_mime_type);
        ensure!(
            !is_view_resource(&uri, mime_type.as_deref()),
            "its URI or MIME type is a view's; declare it as a view, under ui://"
        );
        // Only tools may link to a view, so any link is discarded.
        ViewLink::extract_from_meta(None, &mut builder.meta)?;

        let kind = if uri.contains(['{', '}']) {
            ResourceKind::Template(UriTemplate::parse(&uri)?)
        } else {
            ResourceKind::Data
        };
        Ok(ValidatedResource {
            listing: builder.into_listing(),
            uri,
            declared_uri: resource.uri.clone(),
            mime_type,
            kind,
        })
    }

    fn validate_tools(
        &mut self,
        raw_tools: &[RawTool],
        views: &ViewIndexByUri<'_>,
    ) -> Vec<ValidatedTool> {
        let mut tools = Vec::new();
        let mut pattern_bytes = 0;
        for raw_tool in self.deduplicate_items("tool", raw_tools, |tool| &tool.listing.name) {
            // Validating a pattern compiles it, so the work must be bounded for invalid tools too.
            if self.errors.is_full() {
                break;
            }
            let Some(tool) = self.validate_tool(raw_tool, views) else {
                continue;
            };
            pattern_bytes += tool.input_schema.pattern_bytes();
            pattern_bytes += tool
                .output_schema
                .as_ref()
                .map_or(0, ToolSchema::pattern_bytes);
            if pattern_bytes > ToolSchema::MAX_PATTERN_BYTES {
                self.errors.add_message(
                    "tools",
                    "their patterns together take too much memory; simplify them",
                );
                break;
            }
            tools.push(tool);
        }
        tools
    }

    /// Validates the independent parts of `tool` even after an error, to report each of them.
    fn validate_tool(
        &mut self,
        tool: &RawTool,
        views: &ViewIndexByUri<'_>,
    ) -> Option<ValidatedTool> {
        let location = format!("tool {:?}", tool.listing.name);
        self.errors
            .record_error(&location, validate_item_name(&tool.listing.name));
        let builder = ListingBuilder::from_raw(&tool.listing, None, self.required_scopes);
        let mut builder = self
            .errors
            .record_error(&location, builder)
            .unwrap_or_default();

        let input = self.validate_input_schema(&tool.input_schema, &location);
        let input = self
            .errors
            .record_error(format_args!("{location}, inputSchema"), input);
        let output_schema = validate_output_schema(tool.output_schema.as_deref());
        let output_schema = self
            .errors
            .record_error(format_args!("{location}, outputSchema"), output_schema);

        let link = ViewLink::extract_from_meta(tool.view.clone(), &mut builder.meta);
        let link = self.errors.record_error(&location, link)?;
        self.warn_about_policy_keys(&link, &location);
        let view_index = self.find_linked_view(&link, views);
        let view_index = self.errors.record_error(&location, view_index);
        let ui_meta =
            validate_tool_ui_meta(tool, link.ui_meta, &mut builder.meta, self.placeholders);
        let ui_meta = self.errors.record_error(&location, ui_meta)?;

        let (input_schema, header_params) = input?;
        Some(ValidatedTool {
            listing: builder.into_listing(),
            input_schema,
            output_schema: output_schema?,
            header_params,
            view_index: view_index?,
            has_openai_alias: link.has_openai_alias,
            ui_meta,
        })
    }

    fn validate_input_schema(
        &mut self,
        text: &str,
        location: &str,
    ) -> anyhow::Result<(ToolSchema, Vec<HeaderParam>)> {
        let schema = ToolSchema::parse_normalized(text)?;
        ensure!(
            schema["type"] == "object",
            "it must have \"type\": \"object\" at its root"
        );
        if let Some(warning) = ToolSchema::find_input_warning(&schema) {
            self.warnings.add_message(location, warning);
        }
        Ok((
            ToolSchema::new(&schema)?,
            HeaderParam::collect_from_schema(&schema)?,
        ))
    }

    fn warn_about_policy_keys(&mut self, link: &ViewLink, location: &str) {
        let policy_key = ["csp", "permissions"]
            .into_iter()
            .find(|key| link.ui_meta.contains_key(*key));
        if let Some(key) = policy_key {
            self.warnings.add_message(
                location,
                format_args!("`_meta.ui.{key}` has no effect on a tool; move it to the view"),
            );
        }
    }

    /// Returns the index of the view that `link` refers to, or `None` if `link` has no URI.
    fn find_linked_view(
        &self,
        link: &ViewLink,
        views: &ViewIndexByUri<'_>,
    ) -> anyhow::Result<Option<usize>> {
        let Some(declared_uri) = &link.uri else {
            return Ok(None);
        };
        let uri = self.placeholders.resolve_placeholders(declared_uri)?;
        let index = views.get(uri.as_str()).with_context(|| {
            format!("it links to the view {uri:?}, which the app lacks; declare it or fix the link")
        })?;
        Ok(Some(*index))
    }

    fn validate_prompts(&mut self, raw: &RawManifest) -> Vec<ValidatedPrompt> {
        let mut prompts = Vec::new();
        for prompt in self.deduplicate_items("prompt", &raw.prompts, |item| &item.listing.name) {
            let result = self.validate_prompt(prompt, raw.exports_prompts);
            let location = format_args!("prompt {:?}", prompt.listing.name);
            if let Some(prompt) = self.errors.record_error(location, result) {
                prompts.push(prompt);
            }
        }
        prompts
    }

    fn validate_prompt(
        &self,
        prompt: &RawPrompt,
        exports_prompts: bool,
    ) -> anyhow::Result<ValidatedPrompt> {
        validate_item_name(&prompt.listing.name)?;
        ensure!(
            exports_prompts,
            "the component does not export `prompts`; build it for the world `app-with-prompts`"
        );
        let arguments_field =
            (!prompt.arguments.is_empty()).then(|| ("arguments", json!(prompt.arguments)));
        let mut builder =
            ListingBuilder::from_raw(&prompt.listing, arguments_field, self.required_scopes)?;
        // Only tools may link to a view, so any link is discarded.
        ViewLink::extract_from_meta(None, &mut builder.meta)?;
        let required_arguments = prompt
            .arguments
            .iter()
            .filter(|argument| argument.required)
            .map(|argument| argument.name.clone())
            .collect();
        Ok(ValidatedPrompt {
            listing: builder.into_listing(),
            description: prompt.listing.description.clone(),
            required_arguments,
        })
    }
}

fn index_views(resources: &[ValidatedResource]) -> ViewIndexByUri<'_> {
    resources
        .iter()
        .enumerate()
        .filter(|(_, resource)| resource.as_view().is_some())
        .map(|(index, resource)| (resource.uri.as_str(), index))
        .collect()
}

fn validate_output_schema(text: Option<&str>) -> anyhow::Result<Option<ToolSchema>> {
    let Some(text) = text else { return Ok(None) };
    ToolSchema::new(&ToolSchema::parse_normalized(text)?).map(Some)
}

/// Returns the members of `serverInfo` that an app may set.
fn validate_server_info(manifest: &RawManifest) -> anyhow::Result<JsonMembers> {
    let mut server_info = parse_object("`extra`", manifest.extra.as_deref())?;
    server_info.retain(|key, _| matches!(key.as_str(), "description" | "icons" | "websiteUrl"));
    server_info.insert("title".into(), manifest.title.as_deref().into());
    validate_standard_fields(&mut server_info)?;
    if let Some(Value::String(url)) = server_info.get("websiteUrl") {
        ensure!(
            url.starts_with("https://") || url.starts_with("http://"),
            "`websiteUrl` must start with https://"
        );
    }
    Ok(server_info.into())
}
