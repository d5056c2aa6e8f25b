//! Reconciles a field that an app can set both as a typed field and under extension JSON keys.

use anyhow::ensure;

/// Returns the value of `field`, given the `values` of all its aliases, or `None` if none is set.
///
/// # Errors
///
/// Fails if two aliases have different values.
pub(crate) fn merge_aliases<T: PartialEq>(
    field: &str,
    values: impl IntoIterator<Item = Option<T>>,
) -> anyhow::Result<Option<T>> {
    let mut present_values = values.into_iter().flatten();
    let Some(first_value) = present_values.next() else {
        return Ok(None);
    };
    ensure!(
        present_values.all(|value| value == first_value),
        "`{field}` is given twice with different values; keep one"
    );
    Ok(Some(first_value))
}
