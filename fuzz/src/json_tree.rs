//! Traverses JSON values without regard to whether a container is an object or an array.

use serde_json::Value;

/// Iterates over the members of an object or the items of an array. A scalar has no children.
pub fn iter_children(value: &Value) -> impl Iterator<Item = &Value> {
    let members = value
        .as_object()
        .into_iter()
        .flat_map(|members| members.values());
    members.chain(value.as_array().into_iter().flatten())
}

/// Like [`iter_children`], with each child's key or decimal index.
pub fn iter_keyed_children(value: &Value) -> impl Iterator<Item = (String, &Value)> {
    let members = value
        .as_object()
        .into_iter()
        .flatten()
        .map(|(key, member)| (key.clone(), member));
    let items = value
        .as_array()
        .into_iter()
        .flatten()
        .enumerate()
        .map(|(index, item)| (index.to_string(), item));
    members.chain(items)
}

/// Counts `value` and its descendants.
pub(crate) fn count_nodes(value: &Value) -> usize {
    1 + iter_children(value).map(count_nodes).sum::<usize>()
}

/// Returns the node at the pre-order `index`, which must be less than [`count_nodes`] of `value`.
pub(crate) fn get_node_mut(value: &mut Value, index: usize) -> &mut Value {
    if index == 0 {
        return value;
    }
    let children: Vec<_> = match value {
        Value::Object(members) => members.values_mut().collect(),
        Value::Array(items) => items.iter_mut().collect(),
        _ => Vec::new(),
    };
    let mut remaining_index = index - 1;
    for child in children {
        let node_count = count_nodes(child);
        if remaining_index < node_count {
            return get_node_mut(child, remaining_index);
        }
        remaining_index -= node_count;
    }
    unreachable!("the index {index} is not less than the node count")
}
