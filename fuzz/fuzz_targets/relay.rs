//! Asserts that a view's HTML and names cannot escape their attributes in the relay page.
#![no_main]

use libfuzzer_sys::{
    arbitrary::{Result, Unstructured},
    fuzz_target,
};
use lol_html::{RewriteStrSettings, element};
use serde_json::{Value, json};
use wasmpane::toolchain::CompatibilityReport;
use wasmpane_fuzz::generate_text;
use wasmpane_mcp::catalog::relay::{RelayNames, wrap_confined_view, wrap_trusted_view};

const BYTE_ORDER_MARK: char = '\u{feff}';
const MARKUP_TOKENS: &[&str] = &[
    "'",
    "\"",
    "<",
    ">",
    "&",
    "&#39;",
    "&lt;",
    "&amp",
    "<!--",
    "-->",
    "<script>",
    "</script>",
    "</template>",
    "</iframe>",
    "<style>",
    "</style>",
    "<img src=",
    "<img srcset=",
    "<base href=",
    "https://a.test/",
    "url(",
    "/*",
    "fetch(",
    "\u{feff}",
    "\0",
    "\r",
    "\n",
    "é",
    "\\",
];
const SAFE_SANDBOX_TOKENS: [&str; 2] = ["allow-scripts", "allow-forms"];
/// The tokens that must never be applied to a confined view.
const UNSAFE_SANDBOX_TOKENS: [&str; 4] = [
    "allow-same-origin",
    "allow-top-navigation",
    "allow-popups-to-escape-sandbox",
    "'",
];
/// The only character references that the relay page may contain, without their leading `&`.
const CHARACTER_REFERENCES: [(&str, char); 3] = [("amp;", '&'), ("lt;", '<'), ("#39;", '\'')];

fuzz_target!(|bytes: &[u8]| {
    // An error means only that the input was too short.
    let _ = fuzz_relay_page(&mut Unstructured::new(bytes));
});

fn fuzz_relay_page(input: &mut Unstructured<'_>) -> Result<()> {
    let html = generate_text(input, MARKUP_TOKENS, 24)?;
    let names = build_relay_names(&generate_text(input, MARKUP_TOKENS, 6)?);
    let mut requested_tokens = Vec::new();
    for token in SAFE_SANDBOX_TOKENS.into_iter().chain(UNSAFE_SANDBOX_TOKENS) {
        if input.arbitrary()? {
            requested_tokens.push(token.to_owned());
        }
    }
    let is_trusted = input.ratio(1, 4)?;
    let build_page = |html: &str, names: &RelayNames| {
        let page = if is_trusted {
            wrap_trusted_view(html, names)
        } else {
            wrap_confined_view(html, names, Some(&requested_tokens))
        };
        ParsedPage::parse(&page)
    };

    let empty_page = build_page("", &build_relay_names(""));
    let page = build_page(&html, &names);
    assert_eq!(
        page.structure, empty_page.structure,
        "the input changed the page's structure"
    );

    let framed_html = page
        .decode_attribute("srcdoc")
        .expect("the view is in an iframe");
    assert_eq!(
        framed_html.trim_start_matches(BYTE_ORDER_MARK),
        html.trim_start_matches(BYTE_ORDER_MARK)
    );
    if let Some(names_json) = page.decode_attribute("data-names") {
        let actual_names: Value = serde_json::from_str(&names_json).expect("the names are JSON");
        assert_eq!(actual_names, json!(names));
    }
    let can_escape_sandbox = match page.decode_attribute("sandbox") {
        Some(tokens) => tokens
            .split(' ')
            .any(|token| UNSAFE_SANDBOX_TOKENS.contains(&token)),
        None => true,
    };
    assert_eq!(can_escape_sandbox, is_trusted);

    // `wasmpane check` parses the same HTML, and must produce a report for any input.
    CompatibilityReport::default()
        .check_view("ui://a/view", &json!({ "text": html }))
        .expect("any text parses as HTML");
    Ok(())
}

/// Returns the names of an app that has a tool, a prompt and a resource called `name`.
fn build_relay_names(name: &str) -> RelayNames {
    let mappings = vec![(name.to_owned(), format!("a_{name}"))];
    RelayNames {
        app: "a".parse().expect("the app name is valid"),
        tools: mappings.clone(),
        prompts: mappings.clone(),
        resources: mappings,
        templates: Vec::new(),
    }
}

#[derive(Default)]
struct ParsedPage {
    /// The names of all elements and attributes, in document order.
    structure: Vec<String>,
    /// The name and undecoded value of each attribute.
    attributes: Vec<(String, String)>,
}

impl ParsedPage {
    fn parse(html: &str) -> Self {
        let mut page = Self::default();
        let handler = element!("*", |element| {
            page.structure.push(element.tag_name());
            for attribute in element.attributes() {
                page.structure.push(attribute.name());
                page.attributes.push((attribute.name(), attribute.value()));
            }
            Ok(())
        });
        let settings = RewriteStrSettings::new().append_element_content_handler(handler);
        lol_html::rewrite_str(html, settings).expect("the page parses unambiguously");
        page
    }

    /// Returns the first attribute called `name`, and decodes its character references, which
    /// lol_html does not. Panics at any other `&`, since a browser might decode it.
    fn decode_attribute(&self, name: &str) -> Option<String> {
        let (_, value) = self.attributes.iter().find(|(key, _)| key == name)?;
        let mut segments = value.split('&');
        let mut decoded = segments.next()?.to_owned();
        for segment in segments {
            let (reference, character) = CHARACTER_REFERENCES
                .into_iter()
                .find(|(reference, _)| segment.starts_with(reference))
                .expect("every ampersand is escaped");
            decoded.push(character);
            decoded += &segment[reference.len()..];
        }
        Some(decoded)
    }
}
