//! Generates JSON documents by mutating the valid ones in a seed file.

use libfuzzer_sys::arbitrary::{Result, Unstructured};
use serde_json::{Value, json};

use crate::{
    json_tree::{count_nodes, get_node_mut, iter_children, iter_keyed_children},
    text::generate_text,
};

/// A file in `seeds/`, which has valid `documents` and additional `fragments` to insert into them.
pub struct SeedFile {
    /// The valid documents.
    pub documents: Vec<Value>,
    /// Every value in the file, at any depth.
    fragments: Vec<SeedFragment>,
}

#[derive(Clone)]
struct SeedFragment {
    /// The key or index that the value has in the seed file.
    key: String,
    value: Value,
}

impl SeedFile {
    /// Parses the `text` of a seed file, and panics if it is malformed.
    pub fn parse(text: &str) -> Self {
        let file: Value = serde_json::from_str(text).expect("the seed file is JSON");
        let mut fragments = Vec::new();
        let mut unvisited: Vec<_> = iter_keyed_children(&file).collect();
        while let Some((key, value)) = unvisited.pop() {
            unvisited.extend(iter_keyed_children(value));
            fragments.push(SeedFragment {
                key,
                value: value.clone(),
            });
        }
        let documents = file["documents"]
            .as_array()
            .expect("the seed file has `documents`");
        Self {
            documents: documents.clone(),
            fragments,
        }
    }

    /// Returns one of the documents, with one to four mutations.
    pub fn generate_document(&self, input: &mut Unstructured<'_>) -> Result<Value> {
        let mut document = input.choose(&self.documents)?.clone();
        for _ in 0..input.int_in_range(1..=4)? {
            let fragment = input.choose(&self.fragments)?.clone();
            let node_index = input.choose_index(count_nodes(&document))?;
            let node = get_node_mut(&mut document, node_index);
            match input.int_in_range(0..=7)? {
                0..=3 => insert_fragment(input, node, fragment)?,
                4 if node.is_object() || node.is_array() => remove_children(input, node),
                5 => change_type(node, &fragment.key),
                _ => *node = fragment.value,
            }
        }
        Ok(document)
    }
}

/// Inserts `fragment` into an object, an array or a string, and replaces any other `node` with it.
fn insert_fragment(
    input: &mut Unstructured<'_>,
    node: &mut Value,
    fragment: SeedFragment,
) -> Result<()> {
    match node {
        Value::Object(members) => {
            members.insert(fragment.key, fragment.value);
        }
        Value::Array(items) => items.push(fragment.value),
        Value::String(text) => {
            let offset = text.floor_char_boundary(input.int_in_range(0..=text.len())?);
            let token = fragment.value.as_str().unwrap_or(&fragment.key);
            text.insert_str(offset, &generate_text(input, &[token], 2)?);
        }
        _ => *node = fragment.value,
    }
    Ok(())
}

/// Removes each child of `node` with a probability of one in four.
fn remove_children(input: &mut Unstructured<'_>, node: &mut Value) {
    let mut should_keep = || input.ratio(3, 4).unwrap_or(true);
    match node {
        Value::Object(members) => members.retain(|_, _| should_keep()),
        Value::Array(items) => items.retain(|_| should_keep()),
        _ => {}
    }
}

/// Converts an object to the array of its values, and any other `node` to an object with one key.
fn change_type(node: &mut Value, default_key: &str) {
    *node = if node.is_object() {
        iter_children(node).cloned().collect()
    } else {
        let key = node.as_str().unwrap_or(default_key);
        json!({ key: null })
    };
}
