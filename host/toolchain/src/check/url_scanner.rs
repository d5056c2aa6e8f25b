//! Finds the URLs that a view's HTML loads, and the part of the CSP that governs each.

use std::{cell::RefCell, sync::LazyLock};

use lol_html::{
    RewriteStrSettings, element,
    html_content::{Element, TextChunk},
    text,
};
use regex::Regex;

/// The part of a view's CSP that governs a load. The first four variants are in the order of
/// [`wasmpane_model::CSP_LISTS`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum CspCategory {
    Connect,
    Resource,
    Frame,
    Base,
    /// Plug-in content, which no declaration can allow.
    Object,
}

/// One occurrence of a URL in a view.
#[derive(Debug, PartialEq)]
pub(super) struct UrlReference {
    /// As written, without surrounding whitespace.
    pub(super) url: String,
    pub(super) category: CspCategory,
    /// A script might never execute the code that loads the URL.
    pub(super) is_in_script: bool,
    /// The position in the HTML of the URL, or of the element that has it in an attribute.
    pub(super) byte_offset: usize,
}

const LOADING_LINKS: &str =
    "link[rel~=stylesheet i], link[rel~=preload i], link[rel~=modulepreload i]";
const EXECUTABLE_SCRIPTS: &str = "script:not([type*=json]):not([type*=template])";

/// The selector, name and category of each attribute that contains URLs.
const URL_ATTRIBUTES: &[(&str, &str, CspCategory)] = &[
    (
        "script, img, source, video, audio, track, input",
        "src",
        CspCategory::Resource,
    ),
    ("img, source", "srcset", CspCategory::Resource),
    ("video", "poster", CspCategory::Resource),
    (LOADING_LINKS, "href", CspCategory::Resource),
    ("image, use", "href", CspCategory::Resource),
    ("iframe", "src", CspCategory::Frame),
    ("base", "href", CspCategory::Base),
    ("object", "data", CspCategory::Object),
    ("embed", "src", CspCategory::Object),
    ("[style]", "style", CspCategory::Resource),
];

/// The selector, URL pattern and category of each kind of element text that contains URLs.
static URL_TEXTS: [(&str, &LazyLock<Regex>, CspCategory); 4] = [
    ("style", &CSS_URLS, CspCategory::Resource),
    (
        "script[type=importmap]",
        &IMPORT_MAP_URLS,
        CspCategory::Resource,
    ),
    (EXECUTABLE_SCRIPTS, &IMPORT_URLS, CspCategory::Resource),
    (EXECUTABLE_SCRIPTS, &CONNECTION_URLS, CspCategory::Connect),
];

// In each pattern, the capture group that participates in a match is a URL. An alternative without
// a group consumes text that must be skipped, such as a comment.
static CSS_URLS: LazyLock<Regex> = LazyLock::new(|| {
    compile_pattern(concat!(
        r"(?is)/\*.*?(?:\*/|$)|@namespace[^;]*",
        r#"|(?:url\(\s*|@import\s*)(?:"([^"]*)"|'([^']*)')"#,
        r"|url\(\s*([^\s)]+)",
    ))
});
static SRCSET_URLS: LazyLock<Regex> =
    LazyLock::new(|| compile_pattern(r"(\S*[^\s,])(?:,\s|\s[^,]*,?|,?$)"));
static IMPORT_MAP_URLS: LazyLock<Regex> =
    LazyLock::new(|| compile_pattern(r#":\s*"(https?://[^"]+)"#));
static IMPORT_URLS: LazyLock<Regex> = LazyLock::new(|| {
    compile_pattern(concat!(
        r"(?m)^\s*//.*",
        r#"|\b(?:from|import)\s*\(?\s*["']((?:https?://|\.{1,2}/)[^"'\s]+)["']"#,
    ))
});
static CONNECTION_URLS: LazyLock<Regex> = LazyLock::new(|| {
    compile_pattern(concat!(
        r"(?m)^\s*//.*",
        r#"|\b(?:fetch|WebSocket|EventSource)\(\s*["'`]([\w./][^"'`$\s?]*)["'`?]"#,
    ))
});

fn compile_pattern(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the URL patterns are valid")
}

fn match_urls<'a>(pattern: &'a Regex, text: &'a str) -> impl Iterator<Item = regex::Match<'a>> {
    pattern
        .captures_iter(text)
        .filter_map(|groups| groups.iter().skip(1).flatten().next())
}

/// Returns every URL that `html` loads, sorted by `byte_offset`.
pub(super) fn find_url_references(html: &str) -> anyhow::Result<Vec<UrlReference>> {
    let references = &RefCell::new(Vec::new());
    let mut settings = RewriteStrSettings::new().with_strict(false);
    for &(selector, attribute, category) in URL_ATTRIBUTES {
        settings = settings.append_element_content_handler(element!(selector, move |element| {
            scan_attribute(element, attribute, category, &mut references.borrow_mut());
            Ok(())
        }));
    }
    for (selector, pattern, category) in URL_TEXTS {
        let mut scanner = TextScanner {
            pattern,
            category,
            is_script: selector != "style",
            buffer: String::new(),
            start_offset: 0,
        };
        settings = settings.append_element_content_handler(text!(selector, move |chunk| {
            scanner.scan_chunk(chunk, &mut references.borrow_mut());
            Ok(())
        }));
    }
    lol_html::rewrite_str(html, settings)?;

    let mut references = references.take();
    references.sort_by_key(|reference| reference.byte_offset);
    Ok(references)
}

fn scan_attribute(
    element: &Element,
    attribute: &str,
    category: CspCategory,
    references: &mut Vec<UrlReference>,
) {
    let Some(mut value) = element.get_attribute(attribute) else {
        return;
    };
    let urls = match attribute {
        "srcset" => match_urls(&SRCSET_URLS, &value)
            .map(|url| url.as_str())
            .collect(),
        "style" => {
            value = value.replace("&quot;", "\"");
            match_urls(&CSS_URLS, &value)
                .map(|url| url.as_str())
                .collect()
        }
        _ => vec![value.as_str()],
    };
    for url in urls {
        references.push(UrlReference {
            url: url.trim().to_owned(),
            category,
            is_in_script: false,
            byte_offset: element.source_location().bytes().start,
        });
    }
}

/// Buffers an element's text, which the parser delivers in chunks, and searches it when complete.
struct TextScanner {
    pattern: &'static LazyLock<Regex>,
    category: CspCategory,
    is_script: bool,
    buffer: String,
    /// The position of `buffer` in the HTML, in bytes.
    start_offset: usize,
}

impl TextScanner {
    fn scan_chunk(&mut self, chunk: &TextChunk, references: &mut Vec<UrlReference>) {
        if self.buffer.is_empty() {
            self.start_offset = chunk.source_location().bytes().start;
        }
        self.buffer.push_str(chunk.as_str());
        if !chunk.last_in_text_node() {
            return;
        }
        for url in match_urls(self.pattern, &self.buffer) {
            references.push(UrlReference {
                url: url.as_str().trim().to_owned(),
                category: self.category,
                is_in_script: self.is_script,
                byte_offset: self.start_offset + url.start(),
            });
        }
        self.buffer.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find_urls(html: &str) -> Vec<String> {
        find_url_references(html)
            .unwrap()
            .into_iter()
            .map(|reference| reference.url)
            .collect()
    }

    #[test]
    fn finds_urls_in_attributes_regardless_of_case_and_quoting() {
        let html = "<IMG SRC=a.png srcset='b.png, c,1.png 2x,d.png 3x'>
            <link href=' e.css ' REL='Alternate Stylesheet'>";
        assert_eq!(
            find_urls(html),
            ["a.png", "b.png", "c,1.png", "d.png", "e.css"]
        );
    }

    #[test]
    fn finds_urls_in_styles() {
        let html = r#"
            <style>@import "a.css"; p { background: URL( b.png ), url('c (1).png') }</style>
            <p style="background: url(&quot;d.png&quot;)">"#;
        assert_eq!(find_urls(html), ["a.css", "b.png", "c (1).png", "d.png"]);
    }

    #[test]
    fn finds_literal_urls_in_scripts() {
        let html = r#"<script type=module>import a from "https://a.test/a.js"; import("./b.js");
            fetch(`https://c.test/q?id=${id}`); new WebSocket('wss://d.test');
            fetch(`https://${host}/x`)</script>"#;
        let expected = [
            "https://a.test/a.js",
            "./b.js",
            "https://c.test/q",
            "wss://d.test",
        ];
        assert_eq!(find_urls(html), expected);
    }

    #[test]
    fn ignores_urls_that_are_never_loaded() {
        let html = r#"<!-- <img src=a.png> --><a href="https://b.test">url(c.png)</a>
            <link rel=icon href=d.ico>
            <style>/* url(e.png) */</style><script>
            // fetch("https://f.test")
            tag = "<img src=g.png>"</script>
            <script type="application/json">"fetch('https://h.test')"</script>"#;
        assert_eq!(find_urls(html), [""; 0]);
    }
}
