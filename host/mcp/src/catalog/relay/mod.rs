//! Builds the relay page, which is served instead of a view when apps share an endpoint.
//!
//! The page contains the app's unmodified HTML in an iframe. `relay.js` forwards messages between
//! that iframe and the MCP host, and maps the app's declared names to the published ones and back.

use serde::Serialize;
use wasmpane_model::AppName;

/// The `_meta` key in which the relay names its app in each request. The server rejects a request
/// whose target belongs to a different app.
pub const APP_META_KEY: &str = "dev.wasmpane/app";

const RELAY_SCRIPT: &str = include_str!("relay.js");

const PAGE_HEAD: &str = "<!doctype html><html><head><meta charset='utf-8'>\
    <meta name='viewport' content='width=device-width, initial-scale=1'>\
    <meta name='color-scheme' content='light dark'>\
    <style>html,body,iframe{display:block;width:100%;height:100%;\
    margin:0;padding:0;border:0;background:none}</style>\
    </head><body>";

/// The iframe's `allow` attribute. The iframe gets these features only if the MCP host granted
/// them to the relay page. Other features depend on the origin.
const DELEGATED_FEATURES: &str = "autoplay *; clipboard-write *; fullscreen *";

/// The sandbox tokens of a view that requests none.
const DEFAULT_SANDBOX_TOKENS: [&str; 2] = ["allow-scripts", "allow-forms"];

/// The sandbox tokens that neither give a view an origin nor let it escape its iframe.
const ALLOWED_SANDBOX_TOKENS: [&str; 8] = [
    "allow-scripts",
    "allow-forms",
    "allow-modals",
    "allow-popups",
    "allow-downloads",
    "allow-pointer-lock",
    "allow-orientation-lock",
    "allow-presentation",
];

/// The bytes that are escaped in an attribute value, with their character references.
///
/// Attributes are single-quoted because JavaScript bundles contain many double quotes. `<` is valid
/// in an attribute, but some MCP hosts search a page for a tag and insert their own markup there,
/// which would terminate the attribute.
const ATTRIBUTE_ESCAPES: [(u8, &str); 3] = [(b'&', "&amp;"), (b'\'', "&#39;"), (b'<', "&lt;")];

/// The name mappings of one app, as `relay.js` reads them. Each pair is (declared, published).
#[derive(Clone, Debug, Serialize)]
pub struct RelayNames {
    /// The app that the view belongs to.
    pub app: AppName,
    /// Tool names.
    pub tools: Vec<(String, String)>,
    /// Prompt names.
    pub prompts: Vec<(String, String)>,
    /// URIs of views and other resources.
    pub resources: Vec<(String, String)>,
    /// URI templates.
    pub templates: Vec<RelayTemplate>,
}

/// A URI template, and the mapping of the URIs that match it.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RelayTemplate {
    /// The template as the app declares it.
    pub own: String,
    /// The template as the endpoint lists it.
    pub published: String,
    /// An anchored regular expression, valid in JavaScript, that matches the expansions of `own`.
    pub pattern: String,
    /// The literal prefix of `own`.
    pub own_prefix: String,
    /// The literal prefix of `published`, which replaces `own_prefix` in a published URI.
    pub published_prefix: String,
}

/// Wraps `html` in a relay page that confines the view to its own app.
///
/// Those of `requested_tokens` that would let the view escape its sandbox are omitted.
pub fn wrap_confined_view(
    html: &str,
    names: &RelayNames,
    requested_tokens: Option<&[String]>,
) -> String {
    let tokens: Vec<&str> = match requested_tokens {
        None | Some([]) => DEFAULT_SANDBOX_TOKENS.into(),
        Some(requested_tokens) => ALLOWED_SANDBOX_TOKENS
            .into_iter()
            .filter(|allowed| requested_tokens.iter().any(|token| token == allowed))
            .collect(),
    };
    build_page(html, names, Some(&tokens))
}

/// Wraps `html` in a relay page that only maps names. The view keeps its origin and can reach every
/// app on the endpoint.
pub fn wrap_trusted_view(html: &str, names: &RelayNames) -> String {
    build_page(html, names, None)
}

/// Builds the relay page. If `sandbox_tokens` is `None`, the iframe has no `sandbox` attribute.
fn build_page(html: &str, names: &RelayNames, sandbox_tokens: Option<&[&str]>) -> String {
    // The relay prepends a script to the view. A byte order mark after that script would be parsed
    // as text, which would close the view's `<head>`.
    let html = html.strip_prefix('\u{feff}').unwrap_or(html);

    // A view without scripts sends no messages, and its MCP host may not run the relay script
    // either, so its iframe is static markup.
    let allows_scripts = sandbox_tokens.is_none_or(|tokens| tokens.contains(&"allow-scripts"));

    let mut prefix = String::from(PAGE_HEAD);
    if allows_scripts {
        let names_json = serde_json::to_string(names).expect("`RelayNames` contains only strings");
        prefix.push_str("<template id='wasmpane-view' data-names='");
        push_escaped(&mut prefix, &names_json);
        prefix.push_str("'>");
    }
    let sandbox_attribute = match sandbox_tokens {
        Some(tokens) => format!(" sandbox='{}'", tokens.join(" ")),
        None => String::new(),
    };
    prefix.push_str(&format!(
        "<iframe title='{}' allow='{DELEGATED_FEATURES}'{sandbox_attribute} srcdoc='",
        names.app
    ));

    let suffix_parts: &[&str] = if allows_scripts {
        &[
            "'></iframe></template><script>",
            RELAY_SCRIPT,
            "</script></body></html>",
        ]
    } else {
        &["'></iframe></body></html>"]
    };
    let suffix_length: usize = suffix_parts.iter().map(|part| part.len()).sum();

    // A view can be megabytes long, so the page is allocated once, with its exact size.
    let mut page = String::with_capacity(prefix.len() + measure_escaped(html) + suffix_length);
    page.push_str(&prefix);
    push_escaped(&mut page, html);
    page.extend(suffix_parts.iter().copied());
    page
}

/// Returns the number of bytes that [`push_escaped`] appends for `text`.
fn measure_escaped(text: &str) -> usize {
    let mut length = text.len();
    for (byte, reference) in ATTRIBUTE_ESCAPES {
        length += memchr::memchr_iter(byte, text.as_bytes()).count() * (reference.len() - 1);
    }
    length
}

/// Appends `text` to `output`, escaped for a single-quoted attribute value.
fn push_escaped(output: &mut String, text: &str) {
    let [first, second, third] = ATTRIBUTE_ESCAPES.map(|(byte, _)| byte);
    let bytes = text.as_bytes();
    let mut copied_length = 0;
    for offset in memchr::memchr3_iter(first, second, third, bytes) {
        output.push_str(&text[copied_length..offset]);
        for (byte, reference) in ATTRIBUTE_ESCAPES {
            if byte == bytes[offset] {
                output.push_str(reference);
            }
        }
        copied_length = offset + 1;
    }
    output.push_str(&text[copied_length..]);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_names(uri: &str) -> RelayNames {
        RelayNames {
            app: "notes".parse().unwrap(),
            tools: vec![],
            prompts: vec![],
            resources: vec![(uri.into(), uri.into())],
            templates: vec![],
        }
    }

    fn wrap_with_tokens(html: &str, tokens: &[&str]) -> String {
        let tokens: Vec<String> = tokens.iter().map(|token| token.to_string()).collect();
        wrap_confined_view(html, &create_names(""), Some(&tokens))
    }

    fn get_attribute<'a>(page: &'a str, name: &str) -> Option<&'a str> {
        let (_, rest) = page.split_once(&format!(" {name}='"))?;
        rest.split('\'').next()
    }

    fn decode_attribute(page: &str, name: &str) -> String {
        get_attribute(page, name)
            .unwrap()
            .replace("&lt;", "<")
            .replace("&#39;", "'")
            .replace("&amp;", "&")
    }

    fn count_delimiters(page: &str) -> usize {
        page.matches(['<', '\'']).count()
    }

    #[test]
    fn html_and_names_cannot_terminate_their_attributes() {
        let fragments = [
            "'",
            "\"",
            "<",
            ">",
            "&",
            "&#39;",
            "&lt;",
            "</script>",
            "</template>",
            "<!--",
            "\\",
            "é",
            "\0",
        ];
        let empty_page = wrap_confined_view("", &create_names(""), None);
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..300 {
            let text: String = (0..random.usize(..12))
                .map(|_| fragments[random.usize(..fragments.len())])
                .collect();
            let page = wrap_confined_view(&text, &create_names(&text), None);
            assert_eq!(
                count_delimiters(&page),
                count_delimiters(&empty_page),
                "{text:?}"
            );
            assert_eq!(decode_attribute(&page, "srcdoc"), text);
            let names: serde_json::Value =
                serde_json::from_str(&decode_attribute(&page, "data-names")).unwrap();
            assert_eq!(names["resources"][0][0], text);
            assert_eq!(page.capacity(), page.len(), "the page is allocated once");
        }
    }

    #[test]
    fn tokens_that_allow_a_sandbox_escape_are_omitted() {
        let requested_tokens = [
            "allow-same-origin",
            "allow-scripts",
            "allow-top-navigation",
            "allow-modals",
            "' onload='",
        ];
        let page = wrap_with_tokens("", &requested_tokens);
        assert_eq!(
            get_attribute(&page, "sandbox"),
            Some("allow-scripts allow-modals")
        );
    }

    #[test]
    fn only_a_trusted_view_has_no_sandbox_attribute() {
        let page = wrap_trusted_view("", &create_names(""));
        assert_eq!(get_attribute(&page, "sandbox"), None);

        let page = wrap_with_tokens("", &[]);
        assert_eq!(
            get_attribute(&page, "sandbox"),
            Some("allow-scripts allow-forms")
        );

        let page = wrap_with_tokens("", &["allow-same-origin"]);
        assert_eq!(get_attribute(&page, "sandbox"), Some(""));
    }

    #[test]
    fn a_view_without_scripts_renders_without_the_relay_script() {
        let page = wrap_with_tokens("hello", &["allow-forms"]);
        assert!(page.contains("<body><iframe"), "{page}");
        assert!(!page.contains("<script"), "{page}");
    }

    #[test]
    fn the_relay_script_can_be_inlined_and_uses_the_meta_key() {
        for markup in ["<script", "</script", "<!--"] {
            assert!(!RELAY_SCRIPT.contains(markup), "{markup}");
        }
        assert!(RELAY_SCRIPT.contains(&format!("{APP_META_KEY:?}")));
    }
}
