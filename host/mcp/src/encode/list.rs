//! Encodes the lists of tools, resources, resource templates and prompts.
//!
//! Each list is serialized once per endpoint and feature level. A page is a slice of that text,
//! unless the caller's scopes determine which entries are visible.

use std::{
    hash::{BuildHasher, RandomState},
    sync::{Arc, LazyLock, OnceLock},
};

use bytes::Bytes;
use serde_json::json;
use wasmpane_model::{
    Caller,
    extension_json::OPENAI_VIEW_LINK_KEY,
    json::{JsonMembers, JsonObject, JsonWriter},
    manifest::validated::{ValidatedListing, ValidatedTool},
};

use crate::{
    catalog::{
        EndpointIndex, ListEntry, ListKind, PublishedApp, ResolvedItem, SerializedList,
        names::is_uri_template,
    },
    encode::list_cursor::{ListCursor, ListEntryKey},
    version::FeatureLevel,
};

/// Randomly keyed, so that an app cannot construct a collision. Fingerprints are compared across
/// snapshots, so all of them must use the same key.
static FINGERPRINT_HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);

/// A range of a list's entries.
pub struct ListPage {
    /// The entries as JSON objects, separated by commas.
    pub entries: Bytes,
    /// The start of the next page, or `None` on the last page.
    pub next_cursor: Option<ListCursor>,
    /// Whether the page is independent of the caller's scopes.
    pub is_same_for_all_callers: bool,
}

/// Returns up to `page_size` of the entries that are visible to `caller`, from `cursor` on.
///
/// Returns `None` if the list has changed so much that `cursor` has no position in it.
pub fn get_list_page(
    endpoint: &EndpointIndex,
    kind: ListKind,
    feature_level: FeatureLevel,
    caller: &Caller,
    cursor: Option<&ListCursor>,
    page_size: usize,
) -> Option<ListPage> {
    let list = get_serialized_list(endpoint, kind, feature_level);
    let is_same_for_all_callers = !list.has_scoped_entries;
    if is_same_for_all_callers && cursor.is_none() && list.entries.len() <= page_size {
        return Some(ListPage {
            entries: slice_entries(&list.json, list.entries.first(), list.entries.last()),
            next_cursor: None,
            is_same_for_all_callers,
        });
    }

    let mut visible_entries = Vec::new();
    let mut keys = Vec::new();
    for entry in &list.entries {
        let item = endpoint.get_item(entry.item_index);
        if caller.has_scopes(&get_listing(item, kind).scopes) {
            visible_entries.push(entry);
            keys.push(get_entry_key(item, kind));
        }
    }
    let start = match cursor {
        Some(cursor) => cursor.find_start(&keys)?,
        None => 0,
    };
    let end = start.saturating_add(page_size).min(keys.len());
    let page = &visible_entries[start..end];
    let entries = if is_same_for_all_callers {
        slice_entries(&list.json, page.first().copied(), page.last().copied())
    } else {
        let get_json = |entry: &&ListEntry| &list.json[entry.byte_range.clone()];
        let entry_texts: Vec<&[u8]> = page.iter().map(get_json).collect();
        entry_texts.join(&b',').into()
    };
    Some(ListPage {
        entries,
        next_cursor: (end < keys.len()).then(|| ListCursor::new(&keys, end)),
        is_same_for_all_callers,
    })
}

/// Returns the part of `list_json` from the entry `first` to the entry `last`, without copying it.
fn slice_entries(list_json: &Bytes, first: Option<&ListEntry>, last: Option<&ListEntry>) -> Bytes {
    match (first, last) {
        (Some(first), Some(last)) => list_json.slice(first.byte_range.start..last.byte_range.end),
        _ => Bytes::new(),
    }
}

fn get_entry_key(item: ResolvedItem<'_>, kind: ListKind) -> ListEntryKey<'_> {
    let name = match kind {
        ListKind::Tools | ListKind::Prompts => &get_listing(item, kind).name,
        ListKind::Resources | ListKind::Templates => &item.resource().declared_uri,
    };
    ListEntryKey {
        app: &item.app().id.name,
        name,
    }
}

/// Returns a hash of the entries that are visible to `caller`, for detecting that a list changed.
pub fn compute_list_fingerprint(endpoint: &EndpointIndex, kind: ListKind, caller: &Caller) -> u64 {
    let hash_entries = || {
        let page = get_list_page(endpoint, kind, FeatureLevel::All, caller, None, usize::MAX);
        FINGERPRINT_HASHER.hash_one(page.map(|page| page.entries))
    };
    let list = get_serialized_list(endpoint, kind, FeatureLevel::All);
    if list.has_scoped_entries {
        hash_entries()
    } else {
        *list.fingerprint.get_or_init(hash_entries)
    }
}

fn get_serialized_list(
    endpoint: &EndpointIndex,
    kind: ListKind,
    feature_level: FeatureLevel,
) -> Arc<SerializedList> {
    let serialize = || serialize_list(endpoint, kind, feature_level);
    endpoint
        .list_cache
        .get_or_serialize(kind, feature_level, serialize)
}

fn get_listing(item: ResolvedItem<'_>, kind: ListKind) -> &ValidatedListing {
    match kind {
        ListKind::Tools => &item.tool().listing,
        ListKind::Resources | ListKind::Templates => &item.resource().listing,
        ListKind::Prompts => &item.prompt().listing,
    }
}

fn serialize_list(
    endpoint: &EndpointIndex,
    kind: ListKind,
    feature_level: FeatureLevel,
) -> SerializedList {
    let mut writer = JsonWriter::default();
    let mut entries = Vec::new();
    let mut has_scoped_entries = false;
    for owner in endpoint.apps() {
        let published_names = match kind {
            ListKind::Tools => &owner.tool_names,
            ListKind::Resources | ListKind::Templates => &owner.resource_uris,
            ListKind::Prompts => &owner.prompt_names,
        };
        let encoder = ListEntryEncoder {
            kind,
            feature_level,
            defaults_to_model_only: endpoint.apps().len() > 1 && !has_view(owner),
        };
        for (index, published_name) in published_names.iter().enumerate() {
            if !is_in_list(published_name, kind) {
                continue;
            }
            let item = ResolvedItem { owner, index };
            let start_offset = writer.len();
            encoder.write_entry(&mut writer, item, published_name);
            entries.push(ListEntry {
                item_index: item.item_index(),
                byte_range: start_offset..writer.len(),
            });
            writer.write_raw(",");
            has_scoped_entries |= !get_listing(item, kind).scopes.is_empty();
        }
    }
    SerializedList {
        // The boxed slice has no spare capacity.
        json: writer.into_bytes().into_boxed_slice().into(),
        entries,
        has_scoped_entries,
        fingerprint: OnceLock::new(),
    }
}

/// An app's resources and templates are stored together, but are published in separate lists.
fn is_in_list(published_name: &str, kind: ListKind) -> bool {
    match kind {
        ListKind::Tools | ListKind::Prompts => true,
        ListKind::Resources => !is_uri_template(published_name),
        ListKind::Templates => is_uri_template(published_name),
    }
}

fn has_view(owner: &PublishedApp) -> bool {
    let mut resources = owner.app.validated.resources.iter();
    resources.any(|resource| resource.as_view().is_some())
}

/// Writes one app's entries of one list.
struct ListEntryEncoder {
    kind: ListKind,
    feature_level: FeatureLevel,
    /// Whether a tool that declares no visibility is visible only to the model. This keeps the
    /// views of other apps from calling the tools of an app that has no view.
    defaults_to_model_only: bool,
}

impl ListEntryEncoder {
    fn write_entry(&self, writer: &mut JsonWriter, item: ResolvedItem<'_>, published_name: &str) {
        let listing = get_listing(item, self.kind);
        writer.write_raw(match self.kind {
            ListKind::Tools | ListKind::Prompts => r#"{"name":"#,
            ListKind::Resources => r#"{"uri":"#,
            ListKind::Templates => r#"{"uriTemplate":"#,
        });
        writer.write_string(published_name);
        if matches!(self.kind, ListKind::Resources | ListKind::Templates) {
            writer.write_raw(r#","name":"#).write_string(&listing.name);
        }
        writer.write_raw(&*listing.fields);
        if self.feature_level >= FeatureLevel::Icons {
            writer.write_raw(&*listing.icons);
        }
        if self.kind == ListKind::Tools {
            self.write_schemas(writer, item.tool());
            let ui_members = self.build_ui_members(item);
            writer.write_meta(&format!("{}{}", &*ui_members, &*listing.meta));
        } else {
            writer.write_meta(&listing.meta);
        }
        writer.write_raw("}");
    }

    fn write_schemas(&self, writer: &mut JsonWriter, tool: &ValidatedTool) {
        writer
            .write_raw(r#","inputSchema":"#)
            .write_raw(tool.input_schema.as_str());
        // A client that does not support the result's type gets the result as text, and no schema.
        if let Some(schema) = &tool.output_schema
            && self
                .feature_level
                .supports_structured_content(schema.describes_object())
        {
            writer
                .write_raw(r#","outputSchema":"#)
                .write_raw(schema.as_str());
        }
    }

    /// Returns the `_meta` members that state the view link and the visibility of the tool `item`.
    fn build_ui_members(&self, item: ResolvedItem<'_>) -> JsonMembers {
        let tool = item.tool();
        let view_uri = tool
            .view_index
            .map(|index| &item.owner.resource_uris[index]);

        let mut ui = JsonObject::new();
        if let Some(view_uri) = view_uri {
            ui.insert("resourceUri".into(), json!(view_uri));
        }
        ui.extend(tool.ui_meta.clone());
        if self.defaults_to_model_only {
            ui.entry("visibility").or_insert(json!(["model"]));
        }

        let mut meta = JsonObject::new();
        if !ui.is_empty() {
            meta.insert("ui".into(), ui.into());
        }
        if let Some(view_uri) = view_uri
            && tool.has_openai_alias
        {
            meta.insert(OPENAI_VIEW_LINK_KEY.into(), json!(view_uri));
        }
        meta.into()
    }
}
