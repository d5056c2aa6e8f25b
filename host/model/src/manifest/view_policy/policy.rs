//! Builds a view's policy from its typed fields and their aliases, combines it with other policies,
//! and writes it to `_meta`.

use std::fmt;

use serde_json::{Value, json};

use super::{
    reader::PolicyFieldReader,
    values::{
        CSP_LISTS, merge_permissions, parse_csp_origin, parse_display_mode, parse_domain,
        parse_sandbox_token,
    },
};
use crate::{
    diagnostics::Diagnostics,
    json::{JsonObject, parse_object},
    manifest::raw::RawViewPolicy,
    network::Origin,
    settings::PlaceholderResolver,
};

/// A validated view policy. A field that is `None` was omitted, and takes the default.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ViewPolicy {
    /// The allowed origins for each of the [`CSP_LISTS`], in that order.
    pub csp: [Option<Vec<Origin>>; 4],
    /// The tokens of the iframe's `sandbox` attribute.
    pub sandbox: Option<Vec<String>>,
    permissions: Option<Vec<&'static str>>,
    domain: Option<String>,
    prefers_border: Option<bool>,
    available_display_modes: Option<Vec<String>>,
    preferred_display_mode: Option<String>,
    /// The origins to which ChatGPT opens links without confirmation. MCP has no equivalent.
    redirect_origins: Option<Vec<Origin>>,
}

impl ViewPolicy {
    /// Builds a policy from `typed` and `meta`, and removes every policy key from `meta`.
    ///
    /// Each invalid field is added to `errors` under `location`, and omitted from the result.
    pub fn extract_from_meta(
        typed: Option<&RawViewPolicy>,
        meta: &mut JsonObject,
        placeholders: PlaceholderResolver<'_>,
        location: &str,
        errors: &mut Diagnostics,
    ) -> Self {
        let typed_permissions = typed.map(|typed| typed.permissions);
        let typed = typed.cloned().unwrap_or_default();
        let extra = parse_object("the policy's `extra`", typed.extra.as_deref());
        let mut ui_meta = errors.record_error(location, extra).unwrap_or_default();
        let mut reader = PolicyFieldReader {
            location,
            placeholders,
            errors,
        };
        ui_meta.extend(
            reader
                .take_member::<JsonObject>(meta, "ui")
                .unwrap_or_default(),
        );

        let mut policy = Self::default();
        policy.read_origin_lists(&mut reader, &typed, &mut ui_meta, meta);

        let sandbox = [typed.sandbox, reader.take_member(&mut ui_meta, "sandbox")];
        let sandbox = reader.merge_aliases("sandbox", sandbox);
        policy.sandbox = reader.parse_list("sandbox", sandbox, parse_sandbox_token);

        let permissions = reader.take_member(&mut ui_meta, "permissions");
        policy.permissions = merge_permissions(typed_permissions, permissions);

        let domain = [
            typed.domain,
            reader.take_member(&mut ui_meta, "domain"),
            reader.take_member(meta, "openai/widgetDomain"),
        ];
        let domain = reader.merge_aliases("domain", domain);
        policy.domain = reader.parse_value("domain", domain.as_deref(), parse_domain);

        let prefers_border = [
            typed.prefers_border,
            reader.take_member(&mut ui_meta, "prefersBorder"),
            reader.take_member(meta, "openai/widgetPrefersBorder"),
        ];
        policy.prefers_border = reader.merge_aliases("prefersBorder", prefers_border);

        policy.read_display_modes(&mut reader, &mut ui_meta);
        policy
    }

    /// Sets `csp` and `redirect_origins`.
    fn read_origin_lists(
        &mut self,
        reader: &mut PolicyFieldReader<'_>,
        typed: &RawViewPolicy,
        ui_meta: &mut JsonObject,
        meta: &mut JsonObject,
    ) {
        let mut standard_csp = reader.take_member(ui_meta, "csp").unwrap_or_default();
        let mut openai_csp = reader
            .take_member(meta, "openai/widgetCSP")
            .unwrap_or_default();
        let typed_lists = [
            &typed.connect_domains,
            &typed.resource_domains,
            &typed.frame_domains,
            &typed.base_uri_domains,
        ];
        for (index, keys) in CSP_LISTS.iter().enumerate() {
            let lists = [
                typed_lists[index].clone(),
                reader.take_member(&mut standard_csp, keys.meta_key),
                reader.take_member(&mut openai_csp, keys.openai_key),
            ];
            let list = reader.merge_aliases(keys.meta_key, lists);
            self.csp[index] = reader.parse_list(keys.meta_key, list, parse_csp_origin);
        }
        let redirects = reader.take_member(&mut openai_csp, "redirect_domains");
        self.redirect_origins = reader.parse_list("redirect_domains", redirects, parse_csp_origin);
    }

    /// Sets `available_display_modes` and `preferred_display_mode`.
    fn read_display_modes(&mut self, reader: &mut PolicyFieldReader<'_>, ui_meta: &mut JsonObject) {
        let available = reader.take_member(ui_meta, "availableDisplayModes");
        self.available_display_modes =
            reader.parse_list("availableDisplayModes", available, parse_display_mode);
        let preferred: Option<String> = reader.take_member(ui_meta, "preferredDisplayMode");
        self.preferred_display_mode = reader.parse_value(
            "preferredDisplayMode",
            preferred.as_deref(),
            parse_display_mode,
        );

        if let Some(available) = &self.available_display_modes
            && let Some(preferred) = &self.preferred_display_mode
            && !available.contains(preferred)
        {
            reader.errors.add_message(
                reader.location,
                format_args!(
                    "the preferred display mode {preferred:?} is not an available one; add it"
                ),
            );
        }
    }

    /// Returns this policy, with each omitted field taken from `defaults`.
    pub fn with_defaults(self, defaults: &Self) -> Self {
        let defaults = defaults.clone();
        let mut csp = self.csp;
        for (list, default_list) in csp.iter_mut().zip(defaults.csp) {
            if list.is_none() {
                *list = default_list;
            }
        }
        Self {
            csp,
            sandbox: self.sandbox.or(defaults.sandbox),
            permissions: self.permissions.or(defaults.permissions),
            domain: self.domain.or(defaults.domain),
            prefers_border: self.prefers_border.or(defaults.prefers_border),
            available_display_modes: self
                .available_display_modes
                .or(defaults.available_display_modes),
            preferred_display_mode: self
                .preferred_display_mode
                .or(defaults.preferred_display_mode),
            redirect_origins: self.redirect_origins.or(defaults.redirect_origins),
        }
    }

    /// Returns the effective policy of a reply that requests this policy. Omitted fields are taken
    /// from `declared`, the view's policy in the manifest.
    ///
    /// # Errors
    ///
    /// Fails if this policy has an origin, sandbox token, permission or domain that `declared`
    /// does not allow.
    pub fn restrict_to(mut self, declared: &Self) -> anyhow::Result<Self> {
        if let Some(request) = self.find_undeclared_request(declared) {
            anyhow::bail!("its policy asks for {request}, which the view does not declare");
        }
        // An empty list is not published, and the client's default might be more permissive than
        // the declared list. So the declared list applies.
        if self.sandbox.as_ref().is_some_and(Vec::is_empty) {
            self.sandbox = None;
        }
        Ok(self.with_defaults(declared))
    }

    /// Returns the first value in this policy that `declared` does not allow.
    fn find_undeclared_request(&self, declared: &Self) -> Option<&dyn fmt::Display> {
        for (requested, allowed) in self.iter_origin_lists().zip(declared.iter_origin_lists()) {
            for origin in requested {
                if !allowed.iter().any(|pattern| pattern.covers_origin(origin)) {
                    return Some(origin);
                }
            }
        }
        if let Some(token) = find_first_missing(&self.sandbox, &declared.sandbox) {
            return Some(token);
        }
        if let Some(permission) = find_first_missing(&self.permissions, &declared.permissions) {
            return Some(permission);
        }
        if let Some(domain) = &self.domain
            && self.domain != declared.domain
        {
            return Some(domain);
        }
        None
    }

    fn iter_origin_lists(&self) -> impl Iterator<Item = &[Origin]> {
        self.csp
            .iter()
            .chain([&self.redirect_origins])
            .map(|list| list.as_deref().unwrap_or_default())
    }

    /// Iterates over every origin to which the view can send data.
    pub fn iter_origins(&self) -> impl Iterator<Item = &Origin> {
        self.iter_origin_lists().flatten()
    }

    /// Returns whether the view requests a feature that browsers provide only to a frame with a
    /// non-opaque origin.
    pub fn needs_own_origin(&self) -> bool {
        self.domain.is_some()
            || self
                .permissions
                .iter()
                .flatten()
                .any(|name| *name != "clipboardWrite")
    }

    /// Writes the policy's non-empty fields to the `_meta` object `meta`.
    pub fn write_to_meta(&self, meta: &mut JsonObject) {
        let csp_members = CSP_LISTS
            .iter()
            .zip(&self.csp)
            .map(|(keys, origins)| (keys.meta_key, json!(origins)));
        let permissions: JsonObject = self
            .permissions
            .iter()
            .flatten()
            .map(|name| (name.to_string(), json!({})))
            .collect();
        let ui_meta = collect_non_empty([
            ("csp", collect_non_empty(csp_members).into()),
            ("permissions", permissions.into()),
            ("domain", json!(self.domain)),
            ("prefersBorder", json!(self.prefers_border)),
            ("sandbox", json!(self.sandbox)),
            ("availableDisplayModes", json!(self.available_display_modes)),
            ("preferredDisplayMode", json!(self.preferred_display_mode)),
        ]);
        let openai_csp = collect_non_empty([("redirect_domains", json!(self.redirect_origins))]);
        meta.extend(collect_non_empty([
            ("ui", ui_meta.into()),
            ("openai/widgetCSP", openai_csp.into()),
        ]));
    }
}

/// Builds an object from the `members` whose values are not null, `[]` or `{}`.
fn collect_non_empty<'a>(members: impl IntoIterator<Item = (&'a str, Value)>) -> JsonObject {
    members
        .into_iter()
        .filter(|(_, value)| !is_empty_value(value))
        .map(|(key, value)| (key.into(), value))
        .collect()
}

fn is_empty_value(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.is_empty(),
        _ => false,
    }
}

/// Returns the first item of `requested` that is not in `allowed`. `None` is an empty list.
fn find_first_missing<'a, T: PartialEq>(
    requested: &'a Option<Vec<T>>,
    allowed: &Option<Vec<T>>,
) -> Option<&'a T> {
    let allowed = allowed.as_deref().unwrap_or_default();
    requested
        .iter()
        .flatten()
        .find(|item| !allowed.contains(item))
}
