//! Validates the fields that tools, resources and prompts have in common.

use anyhow::{bail, ensure};
use serde_json::{Value, json};

use super::{raw::RawListing, validated::ValidatedListing};
use crate::{
    extension_json::{merge_aliases, take_meta, validate_standard_fields},
    identity::{validate_app_scope, validate_scope},
    json::{JsonMembers, JsonObject, parse_object, take_member},
};

/// The maximum length of a tool or prompt name that all major clients accept.
pub const MAX_ITEM_NAME_LENGTH: usize = 64;
/// An `insufficient_scope` challenge lists all of an item's scopes in one header.
const MAX_SCOPES_PER_ITEM: usize = 32;
/// The fields that `extra` must not set, because only their typed form is validated.
const TYPED_ONLY_FIELDS: [&str; 6] = [
    "name",
    "uri",
    "uriTemplate",
    "inputSchema",
    "outputSchema",
    "arguments",
];

/// A listing whose `_meta` is not yet encoded, so that the caller can still modify it.
#[derive(Default)]
pub(super) struct ListingBuilder {
    listing: ValidatedListing,
    /// The item's `_meta`, without reserved keys.
    pub(super) meta: JsonObject,
}

impl ListingBuilder {
    /// Validates `raw`.
    ///
    /// `typed_field` is the key and value of one more field to publish, which depends on the kind
    /// of item. `required_scopes` are added to the item's own scopes.
    pub(super) fn from_raw(
        raw: &RawListing,
        typed_field: Option<(&str, Value)>,
        required_scopes: &[String],
    ) -> anyhow::Result<Self> {
        let mut extra = parse_object("`extra`", raw.extra.as_deref())?;
        if let Some(key) = TYPED_ONLY_FIELDS
            .iter()
            .find(|key| extra.contains_key(**key))
        {
            bail!("`extra` holds `{key}`; set the field of that name instead");
        }
        let meta = take_meta(&mut extra)?;
        // `execution` advertises support for tasks, which this server does not implement.
        extra.shift_remove("execution");

        let mut fields = JsonObject::new();
        let common_fields = [
            ("title", json!(raw.title)),
            ("description", json!(raw.description)),
        ];
        for (key, typed_value) in common_fields.into_iter().chain(typed_field) {
            let typed_value = Some(typed_value).filter(|value| !value.is_null());
            if let Some(value) = merge_aliases(key, [typed_value, take_member(&mut extra, key)?])? {
                fields.insert(key.into(), value);
            }
        }
        fields.extend(extra);
        validate_standard_fields(&mut fields)?;
        let icons = JsonObject::from_iter(fields.shift_remove_entry("icons"));

        let listing = ValidatedListing {
            name: raw.name.clone(),
            scopes: merge_scopes(required_scopes, &raw.scopes)?,
            fields: fields.into(),
            icons: icons.into(),
            meta: JsonMembers::default(),
        };
        Ok(Self { listing, meta })
    }

    /// Encodes `meta`, and returns the complete listing.
    pub(super) fn into_listing(self) -> ValidatedListing {
        ValidatedListing {
            meta: self.meta.into(),
            ..self.listing
        }
    }
}

fn merge_scopes(required_scopes: &[String], item_scopes: &[String]) -> anyhow::Result<Vec<String>> {
    ensure!(
        item_scopes.len() <= MAX_SCOPES_PER_ITEM,
        "it needs more than {MAX_SCOPES_PER_ITEM} scopes; name a wider one"
    );
    // A stored configuration may require a host scope. It is enforced, but no challenge names it.
    for scope in required_scopes {
        validate_scope(scope)?;
    }
    for scope in item_scopes {
        validate_app_scope(scope)?;
    }
    Ok([required_scopes, item_scopes].concat())
}

/// Validates the `name` of a tool or a prompt.
pub(super) fn validate_item_name(name: &str) -> anyhow::Result<()> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-';
    ensure!(
        (1..=MAX_ITEM_NAME_LENGTH).contains(&name.len()) && name.bytes().all(is_allowed),
        "its name must match ^[a-zA-Z0-9_-]{{1,{MAX_ITEM_NAME_LENGTH}}}$, or some clients reject \
         the whole server; rename it"
    );
    Ok(())
}
