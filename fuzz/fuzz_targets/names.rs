//! Asserts the properties of origins, URI templates, and the published names of merged apps.
#![no_main]

use std::collections::{BTreeSet, HashSet};

use libfuzzer_sys::{
    arbitrary::{Result, Unstructured},
    fuzz_target,
};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use wasmpane_fuzz::generate_text;
use wasmpane_mcp::catalog::names::{DeclaredNames, publish_names, publish_uris};
use wasmpane_model::{MAX_ITEM_NAME_LENGTH, Origin, UriTemplate, split_uri_scheme};

const APP_NAMES: [&str; 3] = ["a", "b", "a-b"];

fuzz_target!(|bytes: &[u8]| {
    let mut input = Unstructured::new(bytes);
    let properties = [
        fuzz_origins,
        fuzz_template_parsing,
        fuzz_template_expansion,
        fuzz_published_names,
        fuzz_published_uris,
    ];
    if let Ok(fuzz_property) = input.choose(&properties) {
        // An error means only that the input was too short.
        let _ = fuzz_property(&mut input);
    }
});

/// Origins round-trip through text, and `covers_origin` is a partial order.
fn fuzz_origins(input: &mut Unstructured<'_>) -> Result<()> {
    const TOKENS: &[&str] = &[
        "a", "com", ".", "..", "*", ":", "443", "/", "://", "[::1]", "0x7f", "É",
    ];
    let mut origins = Vec::new();
    for _ in 0..3 {
        let prefix = input.choose(&["https://", "https://*.", "ws://", "https:", ""])?;
        let suffix = generate_text(input, TOKENS, 6)?;
        if let Ok(origin) = format!("{prefix}{suffix}").parse::<Origin>() {
            assert_valid_csp_source(&origin);
            origins.push(origin);
        }
    }
    for outer in &origins {
        assert!(outer.covers_origin(outer));
        for middle in origins.iter().filter(|middle| outer.covers_origin(middle)) {
            assert!(
                outer == middle || !middle.covers_origin(outer),
                "{outer} and {middle} cover each other"
            );
            for inner in origins.iter().filter(|inner| middle.covers_origin(inner)) {
                assert!(
                    outer.covers_origin(inner),
                    "not transitive: {outer}, {middle}, {inner}"
                );
            }
        }
    }
    Ok(())
}

fn assert_valid_csp_source(origin: &Origin) {
    let text = origin.to_string();
    assert_eq!(
        text.parse::<Origin>().ok().as_ref(),
        Some(origin),
        "{text} does not round-trip"
    );
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-._:/*[]".contains(c);
    assert!(
        text.chars().all(is_allowed),
        "{text} is not a single CSP source"
    );
    assert!(
        origin.exact_host().is_none() || !text.contains('*'),
        "a browser would treat {text} as a wildcard"
    );
}

/// Every template that parses has a valid pattern, in which a literal matches only itself.
fn fuzz_template_parsing(input: &mut Unstructured<'_>) -> Result<()> {
    const TOKENS: &[&str] = &[
        "{", "}", "{a}", "{;a}", "+", "#", "/", "?", "&", ".", ",", "*", ":", "a", "\\", "(", "[",
        "$",
    ];
    let source = format!("n://{}", generate_text(input, TOKENS, 10)?);
    let Ok(template) = UriTemplate::parse(&source) else {
        return Ok(());
    };
    let literal_prefix = source.split('{').next().unwrap_or_default();
    let uri = format!("n://{}", generate_text(input, TOKENS, 10)?);
    if !uri.starts_with(literal_prefix) {
        assert!(template.match_uri(&uri).is_none(), "{source} matches {uri}");
    }
    if literal_prefix == source {
        assert!(
            template.match_uri(&source).is_some(),
            "{source} does not match itself"
        );
    }
    Ok(())
}

/// Matching an RFC 6570 expansion returns the values that it was expanded with.
fn fuzz_template_expansion(input: &mut Unstructured<'_>) -> Result<()> {
    let operators = [
        *input.choose(&["", "+", "/", ".", ";"])?,
        *input.choose(&["", "/", ".", ";"])?,
        *input.choose(&["?", "#"])?,
    ];
    let mut expansion = TemplateExpansion {
        source: "n://".into(),
        uri: "n://".into(),
        variables: Vec::new(),
    };
    for (index, operator) in operators.into_iter().enumerate() {
        expansion.append_expression(input, index, operator)?;
    }
    let TemplateExpansion {
        source,
        uri,
        variables,
    } = expansion;
    let template = UriTemplate::parse(&source).expect("the template is valid");
    assert_eq!(
        template.match_uri(&uri),
        Some(variables),
        "{source} and {uri}"
    );
    Ok(())
}

/// A template's `source`, and the `uri` that it expands to with `variables`.
struct TemplateExpansion {
    source: String,
    uri: String,
    variables: Vec<(String, String)>,
}

impl TemplateExpansion {
    /// Appends an expression with one to three variables, whose names start with `index`.
    fn append_expression(
        &mut self,
        input: &mut Unstructured<'_>,
        index: usize,
        operator: &str,
    ) -> Result<()> {
        const VALUE_TOKENS: &[&str] = &["/", "?", "#", "&", "=", ",", ".", "%", "é", "\n"];
        let is_named = matches!(operator, ";" | "?");
        let mut names = Vec::new();
        let mut expanded_values = Vec::new();
        for name_length in 1..=input.int_in_range(1..=3)? {
            let name = format!("{index}{}", "v".repeat(name_length));
            // Only a named value can be omitted without shifting the others.
            if !is_named || input.arbitrary()? {
                let value = format!("x{}", generate_text(input, VALUE_TOKENS, 3)?);
                let encoded = utf8_percent_encode(&value, NON_ALPHANUMERIC);
                expanded_values.push(if is_named {
                    format!("{name}={encoded}")
                } else {
                    encoded.to_string()
                });
                self.variables.push((name.clone(), value));
            }
            names.push(name);
        }

        let (prefix, separator) = match operator {
            "" | "+" => ("", ","),
            "#" => ("#", ","),
            "?" => ("?", "&"),
            _ => (operator, operator),
        };
        // An expansion without a prefix needs a literal to mark where it starts.
        let literal = if prefix.is_empty() || input.arbitrary()? {
            "!"
        } else {
            ""
        };
        self.source += &format!("{literal}{{{operator}{}}}", names.join(","));
        self.uri += literal;
        if !expanded_values.is_empty() {
            self.uri += prefix;
            self.uri += &expanded_values.join(separator);
        }
        Ok(())
    }
}

/// Published tool names are valid, and prefixing never introduces `__`.
fn fuzz_published_names(input: &mut Unstructured<'_>) -> Result<()> {
    let scheme = NamingScheme {
        generate_name: generate_tool_name,
        is_valid: is_valid_tool_name,
        publish_all: publish_names,
    };
    for PublishedItem {
        declared,
        published,
        ..
    } in scheme.generate_merged_items(input)?
    {
        assert!(is_valid_tool_name(&published), "{published}");
        assert!(
            published == declared || !published.contains("__"),
            "{published}"
        );
    }
    Ok(())
}

fn generate_tool_name(input: &mut Unstructured<'_>) -> Result<String> {
    generate_text(input, &["a", "b", "a_", "_", "-", &"y".repeat(30)], 4)
}

fn is_valid_tool_name(name: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
    (1..=MAX_ITEM_NAME_LENGTH).contains(&name.len()) && name.bytes().all(is_allowed)
}

/// No app's published template matches a published URI of another app.
fn fuzz_published_uris(input: &mut Unstructured<'_>) -> Result<()> {
    let scheme = NamingScheme {
        generate_name: generate_uri,
        is_valid: is_valid_uri,
        publish_all: publish_uris,
    };
    let items = scheme.generate_merged_items(input)?;
    for item in items.iter().filter(|item| item.published.contains('{')) {
        let template = UriTemplate::parse(&item.published).expect("prefixing keeps it valid");
        for other in items.iter().filter(|other| other.app != item.app) {
            let uri = other.published.replace(['{', '+', '}'], "");
            assert!(
                template.match_uri(&uri).is_none(),
                "{item:?} matches {uri}: {items:?}"
            );
        }
    }
    Ok(())
}

fn generate_uri(input: &mut Unstructured<'_>) -> Result<String> {
    let scheme = input.choose(&["n://", "n:"])?;
    let path = generate_text(
        input,
        &["a/", "b/", "/", "x", "{x}", "{+x}", "?v=0123abcd"],
        3,
    )?;
    Ok(format!("{scheme}{path}"))
}

fn is_valid_uri(uri: &str) -> bool {
    split_uri_scheme(uri).is_ok() && UriTemplate::parse(uri).is_ok()
}

#[derive(Debug)]
struct PublishedItem {
    app: String,
    declared: String,
    published: String,
}

/// The functions that differ between tool names and resource URIs.
struct NamingScheme {
    generate_name: fn(&mut Unstructured<'_>) -> Result<String>,
    is_valid: fn(&str) -> bool,
    publish_all: fn(&[DeclaredNames<'_>]) -> Vec<Vec<String>>,
}

impl NamingScheme {
    /// Declares names one at a time and publishes after each. Returns the final result.
    fn generate_merged_items(&self, input: &mut Unstructured<'_>) -> Result<Vec<PublishedItem>> {
        let always_prefix: [bool; 3] = input.arbitrary()?;
        let mut names_by_app = APP_NAMES.map(|_| BTreeSet::new());
        let mut items = Vec::new();
        for _ in 0..input.int_in_range(1..=8)? {
            let name = self.generate_or_copy_name(input, &items)?;
            let app_index = input.choose_index(APP_NAMES.len())?;
            if (self.is_valid)(&name) {
                names_by_app[app_index].insert(name);
            }
            let apps = std::array::from_fn(|index| DeclaredNames {
                app: APP_NAMES[index],
                always_prefix: always_prefix[index],
                names: names_by_app[index].iter().map(String::as_str).collect(),
            });
            items = self.publish_and_verify(apps);
        }
        Ok(items)
    }

    /// To provoke collisions, an app sometimes copies a published name, with or without its prefix.
    fn generate_or_copy_name(
        &self,
        input: &mut Unstructured<'_>,
        items: &[PublishedItem],
    ) -> Result<String> {
        if items.is_empty() || !input.ratio(1, 3)? {
            return (self.generate_name)(input);
        }
        let published = &input.choose(items)?.published;
        if input.arbitrary()?
            && let Some((_, unprefixed)) = published.split_once('_')
        {
            return Ok(unprefixed.to_owned());
        }
        Ok(published.clone())
    }

    /// Publishes `apps`, and asserts that the results are distinct and independent of order.
    fn publish_and_verify(&self, mut apps: [DeclaredNames<'_>; 3]) -> Vec<PublishedItem> {
        let published_by_app = (self.publish_all)(&apps);
        let published_names = published_by_app.concat();
        let distinct_names: HashSet<_> = published_names.iter().collect();
        assert_eq!(
            distinct_names.len(),
            published_names.len(),
            "{apps:?} gives {published_names:?}"
        );

        let mut items = Vec::new();
        for (app, app_published_names) in apps.iter().zip(published_by_app) {
            for (declared, published) in app.names.iter().zip(app_published_names) {
                items.push(PublishedItem {
                    app: app.app.to_owned(),
                    declared: declared.to_string(),
                    published,
                });
            }
        }

        apps.reverse();
        for app in &mut apps {
            app.names.reverse();
        }
        let reversed_names = (self.publish_all)(&apps).concat();
        assert!(
            reversed_names.iter().rev().eq(&published_names),
            "the result for {apps:?} depends on order"
        );
        items
    }
}
