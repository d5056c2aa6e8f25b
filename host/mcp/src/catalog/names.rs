//! Assigns the names and URIs under which an endpoint publishes its apps' items.
//!
//! A name is published as declared unless it collides with another app's. In a collision, every
//! app's name is prefixed, so that no app can intercept requests that are meant for another.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    ops::Bound,
};

use wasmpane_model::{Digest, MAX_ITEM_NAME_LENGTH, split_uri_scheme};

/// The number of hexadecimal digits in the version parameter of a view's URI.
const VERSION_DIGIT_COUNT: usize = 8;

/// One app's tool names, prompt names or resource URIs.
#[derive(Clone, Debug)]
pub struct DeclaredNames<'a> {
    /// The app's name.
    pub app: &'a str,
    /// Whether the names are prefixed even if they do not collide.
    pub always_prefix: bool,
    /// The names, which must be valid and distinct.
    pub names: Vec<&'a str>,
}

/// Returns the published tool or prompt names of each of `apps`, in the order of the input.
///
/// The name that an item gets depends neither on the order of the apps nor on that of their names.
pub fn publish_names(apps: &[DeclaredNames<'_>]) -> Vec<Vec<String>> {
    resolve_collisions(apps, prefix_names)
}

/// Like [`publish_names`], for resource URIs and URI templates.
pub fn publish_uris(apps: &[DeclaredNames<'_>]) -> Vec<Vec<String>> {
    resolve_collisions(apps, prefix_uris)
}

/// Returns whether the validated `uri` is a template.
pub(crate) fn is_uri_template(uri: &str) -> bool {
    uri.contains('{')
}

/// Returns the text of `template` before its first variable, or all of it if it has none.
pub(super) fn get_literal_prefix(template: &str) -> &str {
    match template.split_once('{') {
        Some((prefix, _)) => prefix,
        None => template,
    }
}

/// Returns `uri` without a trailing `v=<eight hexadecimal digits>` query parameter.
pub(super) fn strip_version(uri: &str) -> &str {
    if let Some((head, version)) = uri.rsplit_once("v=")
        && version.len() == VERSION_DIGIT_COUNT
        && version.bytes().all(|byte| byte.is_ascii_hexdigit())
        && let Some(unversioned) = head.strip_suffix(['?', '&'])
    {
        return unversioned;
    }
    uri
}

/// Chooses for each name between its declared form and the form that `add_prefixes` returns.
fn resolve_collisions(
    apps: &[DeclaredNames<'_>],
    add_prefixes: fn(&DeclaredNames<'_>) -> Vec<String>,
) -> Vec<Vec<String>> {
    let mut published: Vec<_> = apps.iter().map(add_prefixes).collect();
    let mut claims = Vec::new();
    for (app_index, (declared, prefixed_names)) in apps.iter().zip(&published).enumerate() {
        for (name, prefixed_name) in declared.names.iter().zip(prefixed_names) {
            claims.push(NameClaim {
                app_index,
                declared: get_literal_prefix(strip_version(name)),
                prefixed: get_literal_prefix(strip_version(prefixed_name)),
                is_template: is_uri_template(name),
                always_prefix: declared.always_prefix,
            });
        }
    }
    let needs_prefix = select_prefixed_claims(&claims);

    let declared_names = apps.iter().flat_map(|app| &app.names);
    let name_pairs = published.iter_mut().flatten().zip(declared_names);
    for (claim_index, (published_name, &declared_name)) in name_pairs.enumerate() {
        if !needs_prefix[claim_index] {
            declared_name.clone_into(published_name);
        }
    }
    published
}

/// Returns each name as `<app>_<name>`. A name that clients would reject is shortened and gets a
/// hash suffix.
fn prefix_names(declared: &DeclaredNames<'_>) -> Vec<String> {
    let app = declared.app;
    let names = declared.names.iter();
    let mut prefixed_names: Vec<_> = names.map(|name| format!("{app}_{name}")).collect();
    let (valid_names, mut invalid_names): (Vec<_>, Vec<_>) = prefixed_names
        .iter_mut()
        .partition(|name| name.len() <= MAX_ITEM_NAME_LENGTH && !name.contains("__"));
    if invalid_names.is_empty() {
        return prefixed_names;
    }

    // An app can declare a name that equals a shortened one, and clients reject a whole list that
    // has a duplicate, so the hash is iterated until the name is unique. Sorting makes the result
    // independent of the declaration order.
    let mut used_names: HashSet<_> = valid_names.into_iter().map(|name| name.clone()).collect();
    invalid_names.sort();
    for name in invalid_names {
        let mut hash = Digest::compute(&name);
        while !used_names.insert(shorten_name(name, hash)) {
            hash = Digest::compute(hash);
        }
        *name = shorten_name(name, hash);
    }
    prefixed_names
}

/// Collapses repeated underscores in `name`, and truncates it so that `-<hash>` can be appended.
fn shorten_name(name: &str, hash: Digest) -> String {
    let hash = hash.to_short_hex();
    let mut name = name.to_owned();
    while name.contains("__") {
        name = name.replace("__", "_");
    }
    name.truncate(MAX_ITEM_NAME_LENGTH - hash.len() - 1);
    format!("{name}-{hash}")
}

/// Returns each URI with the app's name after its scheme: `ui://x` becomes `ui://<app>/x`.
fn prefix_uris(declared: &DeclaredNames<'_>) -> Vec<String> {
    let prefix_uri = |uri: &&str| {
        let (scheme, rest) = split_uri_scheme(uri).unwrap_or(("", uri));
        format!("{scheme}{}/{rest}", declared.app)
    };
    declared.names.iter().map(prefix_uri).collect()
}

/// An app's claim on a name or URI. A template claims every URI that starts with its literal
/// prefix.
struct NameClaim<'a> {
    app_index: usize,
    /// The declared name, or the literal prefix of the declared template.
    declared: &'a str,
    /// Like `declared`, for the form that includes the app's name.
    prefixed: &'a str,
    is_template: bool,
    always_prefix: bool,
}

/// The apps that claim one name.
#[derive(Clone, Copy, PartialEq)]
enum NameClaimants {
    /// The index of the only app.
    One(usize),
    Multiple,
}

/// The claimants of every name, for detecting collisions.
struct ClaimIndex<'a> {
    /// All claims, sorted so that the names with a given prefix are adjacent.
    all_claims: BTreeMap<&'a str, NameClaimants>,
    /// Only the claims of templates.
    template_claims: BTreeMap<&'a str, NameClaimants>,
    /// The lengths of the keys of `template_claims`, in bytes.
    template_prefix_lengths: BTreeSet<usize>,
}

impl<'a> ClaimIndex<'a> {
    fn new(claims: &[NameClaim<'a>]) -> Self {
        let mut index = Self {
            all_claims: BTreeMap::new(),
            template_claims: BTreeMap::new(),
            template_prefix_lengths: BTreeSet::new(),
        };
        for claim in claims {
            // The prefixed form is reserved even if unused, so its app can always fall back to it.
            index.reserve_name(claim.prefixed, claim);
            if !claim.always_prefix {
                index.reserve_name(claim.declared, claim);
            }
        }
        index
    }

    fn reserve_name(&mut self, name: &'a str, claim: &NameClaim<'_>) {
        add_claimant(&mut self.all_claims, name, claim.app_index);
        if claim.is_template {
            add_claimant(&mut self.template_claims, name, claim.app_index);
            self.template_prefix_lengths.insert(name.len());
        }
    }

    /// Returns whether the declared form of `claim` overlaps a claim of another app.
    fn has_collision(&self, claim: &NameClaim<'_>) -> bool {
        let name = claim.declared;
        let covering_templates = self
            .template_prefix_lengths
            .range(..=name.len())
            .filter_map(|&length| self.template_claims.get(name.get(..length)?));
        let is_covered = |other: &str| {
            if claim.is_template {
                other.starts_with(name)
            } else {
                other == name
            }
        };
        let covered_names = self
            .all_claims
            .range::<str, _>((Bound::Included(name), Bound::Unbounded))
            .take_while(|(other, _)| is_covered(other))
            .map(|(_, claimants)| claimants);
        covering_templates
            .chain(covered_names)
            .any(|claimants| *claimants != NameClaimants::One(claim.app_index))
    }
}

fn add_claimant<'a>(
    claims: &mut BTreeMap<&'a str, NameClaimants>,
    name: &'a str,
    app_index: usize,
) {
    let claimants = claims.entry(name).or_insert(NameClaimants::One(app_index));
    if *claimants != NameClaimants::One(app_index) {
        *claimants = NameClaimants::Multiple;
    }
}

/// Returns for each of `claims` whether it must be published in its prefixed form. The result for a
/// claim does not depend on the order of `claims`.
fn select_prefixed_claims(claims: &[NameClaim<'_>]) -> Vec<bool> {
    let claim_index = ClaimIndex::new(claims);
    let mut needs_prefix: Vec<_> = claims
        .iter()
        .map(|claim| claim.always_prefix || claim_index.has_collision(claim))
        .collect();

    // An app may declare both `x` and `<app>_x`. If the first is prefixed, it collides with the
    // second, which must then be prefixed too, and so on.
    let mut worklist = Vec::new();
    let mut unprefixed_by_name = HashMap::<_, Vec<_>>::new();
    for (index, claim) in claims.iter().enumerate() {
        if needs_prefix[index] {
            worklist.push(index);
        } else {
            let indexes = unprefixed_by_name.entry(claim.declared).or_default();
            indexes.push(index);
        }
    }
    while let Some(index) = worklist.pop() {
        let colliding_indexes = unprefixed_by_name.remove(claims[index].prefixed);
        for colliding_index in colliding_indexes.unwrap_or_default() {
            needs_prefix[colliding_index] = true;
            worklist.push(colliding_index);
        }
    }
    needs_prefix
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Publishes (app, name) pairs. The pairs of one app must be adjacent.
    fn publish_pairs(pairs: &[(&str, &str)]) -> Vec<String> {
        let apps: Vec<_> = pairs
            .chunk_by(|left, right| left.0 == right.0)
            .map(|app_pairs| DeclaredNames {
                app: app_pairs[0].0,
                always_prefix: false,
                names: app_pairs.iter().map(|(_, name)| *name).collect(),
            })
            .collect();
        let are_uris = pairs[0].1.contains(':');
        if are_uris {
            publish_uris(&apps).concat()
        } else {
            publish_names(&apps).concat()
        }
    }

    fn count_distinct(names: &[String]) -> usize {
        names.iter().collect::<HashSet<_>>().len()
    }

    fn generate_name(random: &mut fastrand::Rng) -> String {
        let long_fragment = "y".repeat(58);
        let fragments = ["a", "b", "_", "x", &long_fragment];
        (0..random.usize(1..4))
            .map(|_| fragments[random.usize(..fragments.len())])
            .collect()
    }

    #[test]
    fn only_colliding_names_are_prefixed() {
        let published = publish_pairs(&[("a", "x"), ("b", "x"), ("b", "y")]);
        assert_eq!(published, ["a_x", "b_x", "y"]);
    }

    #[test]
    fn declaring_the_prefixed_name_of_another_app_affects_only_the_declaring_app() {
        let published = publish_pairs(&[("a", "x"), ("b", "a_x")]);
        assert_eq!(published, ["x", "b_a_x"]);
        let published = publish_pairs(&[("a", "ui://x"), ("b", "ui://a/x")]);
        assert_eq!(published, ["ui://x", "ui://b/a/x"]);
    }

    #[test]
    fn a_template_cannot_match_a_uri_of_another_app() {
        let published = publish_pairs(&[("a", "n://{x}"), ("b", "n://secret"), ("c", "m://{x}")]);
        assert_eq!(published, ["n://a/{x}", "n://b/secret", "m://{x}"]);
        let published = publish_pairs(&[("a", "n://x/{y}"), ("b", "n://y/{y}")]);
        assert_eq!(published, ["n://x/{y}", "n://y/{y}"]);
    }

    #[test]
    fn declaring_a_hashed_name_causes_no_duplicate() {
        let hashed = publish_pairs(&[("a", "_x"), ("b", "_x")]).remove(0);
        let forged = hashed.strip_prefix("a_").unwrap();
        let published = publish_pairs(&[("a", "_x"), ("a", forged), ("b", "_x"), ("b", forged)]);
        assert_eq!(published[1], hashed);
        assert_eq!(count_distinct(&published), 4, "{published:?}");
    }

    #[test]
    fn published_names_are_valid_distinct_and_independent_of_order() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..500 {
            let mut generated = BTreeSet::new();
            for app in ["a", "b", "c"].repeat(5) {
                generated.insert((app, generate_name(&mut random)));
            }
            let mut declared: Vec<_> = generated
                .iter()
                .filter(|(_, name)| name.len() <= MAX_ITEM_NAME_LENGTH)
                .map(|(app, name)| (*app, name.as_str()))
                .collect();

            let mut published = publish_pairs(&declared);
            assert_eq!(count_distinct(&published), declared.len(), "{declared:?}");
            for (name, (_, declared_name)) in published.iter().zip(&declared) {
                assert!(name.len() <= MAX_ITEM_NAME_LENGTH, "{name}");
                assert!(name == declared_name || !name.contains("__"), "{name}");
            }

            declared.reverse();
            published.reverse();
            assert_eq!(publish_pairs(&declared), published);
        }
    }
}
