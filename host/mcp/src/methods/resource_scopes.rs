//! Determines the scopes that a caller needs to read a resource.
//!
//! A component that imports `wasmpane:app/routing` runs the handler that the host selects, so the
//! scopes of that resource suffice. Any other component matches the URI again, by looser rules than
//! RFC 6570, and may run another handler. The caller then needs the scopes of every resource that
//! the component could select.

use wasmpane_model::Caller;
use wasmpane_model::manifest::validated::ValidatedResource;

use crate::catalog::ResolvedResource;

/// Bounds the size of a scope challenge. One such resource is enough to deny the read.
const MAX_REPORTED_RESOURCES: usize = 8;

/// Returns the scopes that reading `resolved` requires, if `caller` lacks any of them.
pub(super) fn find_unsatisfied_scopes(
    resolved: &ResolvedResource<'_>,
    caller: &Caller,
) -> Option<Vec<String>> {
    let app = resolved.item.app();
    let resource = resolved.item.resource();
    let mut scopes = resource.listing.scopes.clone();
    // Every SDK finds a view by its exact URI, before it tries any template. That does not hold for
    // a data resource: the Rust SDK prefers a template to a dynamically listed URI.
    if !app.raw_manifest().imports_routing && resource.as_view().is_none() {
        let denied_resources = app.validated.resources.iter().filter(|other| {
            !caller.has_scopes(&other.listing.scopes) && can_guest_select(other, &resolved.app_uri)
        });
        for denied in denied_resources.take(MAX_REPORTED_RESOURCES) {
            scopes.extend_from_slice(&denied.listing.scopes);
        }
        scopes.sort();
        scopes.dedup();
    }
    (!caller.has_scopes(&scopes)).then_some(scopes)
}

/// Returns whether a guest that does its own matching could select `resource` for `app_uri`.
fn can_guest_select(resource: &ValidatedResource, app_uri: &str) -> bool {
    let declared_uri = &resource.declared_uri;
    // Only the number of templates is small enough for each to search the whole URI.
    let searches_infixes = resource.as_template().is_some();
    // The C SDK sees only the text before the first NUL.
    let truncated_uri = app_uri.split_once('\0').map(|(prefix, _)| prefix);
    matches_loosely(declared_uri, app_uri, searches_infixes)
        || truncated_uri.is_some_and(|uri| matches_loosely(declared_uri, uri, searches_infixes))
}

/// Matches `uri` against `declared_uri`, in which each `{expression}` and `${placeholder}` stands
/// for any text. This accepts a superset of what each SDK without `routing` accepts.
///
/// The literal text between two expressions is ignored unless `searches_infixes` is set.
fn matches_loosely(declared_uri: &str, uri: &str, searches_infixes: bool) -> bool {
    let Some((prefix, expressions)) = declared_uri.split_once('{') else {
        return declared_uri == uri;
    };
    // The SDKs disagree on whether a `$` at the end of a literal belongs to it, so it is optional.
    let Some(mut remaining) = uri.strip_prefix(prefix.trim_end_matches('$')) else {
        return false;
    };
    let mut literals = expressions
        .split('{')
        .map(|part| match part.split_once('}') {
            Some((_, literal)) => literal.trim_end_matches('$'),
            None => "",
        });
    let suffix = literals.next_back().unwrap_or_default();
    if searches_infixes {
        for infix in literals {
            match remaining.split_once(infix) {
                Some((_, after_infix)) => remaining = after_infix,
                None => return false,
            }
        }
    }
    remaining.trim_end_matches('$').ends_with(suffix)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expressions_and_placeholders_match_any_text() {
        for (declared_uri, uri, expected) in [
            ("n://{id}/private", "n://7?x=/private", true),
            ("n://{id}/private", "n://a/b/private", true),
            ("n://{id}/private", "n:///private", true),
            ("n://{id}/private", "n://{id}/private", true),
            ("n://{id}/private", "n://7", false),
            ("n://{id}/private", "m://7/private", false),
            ("n://{id}/private{?v}", "n://7/private-notes", true),
            ("n://{id}/private{?v}", "n://7/public", false),
            ("n://${team}/plan", "n://other/plan", true),
            ("${base:n://x}/plan", "m://7/plan", true),
            ("n://{id}/usd$", "n://7/usd", true),
            ("n://{id}/usd$", "n://7/usd$", true),
            ("n://plan", "n://plan", true),
            ("n://plan", "n://plans", false),
        ] {
            let is_match = matches_loosely(declared_uri, uri, true);
            assert_eq!(is_match, expected, "{declared_uri} against {uri}");
        }
    }
}
