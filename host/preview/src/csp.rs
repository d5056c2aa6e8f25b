//! The Content Security Policy that MCP Apps specifies for a view, and hints for its violations.

use std::fmt;

use serde::Deserialize;
use url::Url;
use wasmpane_model::Origin;

/// A view's `_meta.ui.csp`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct DeclaredCsp {
    connect_domains: Vec<Origin>,
    resource_domains: Vec<Origin>,
    frame_domains: Vec<Origin>,
    base_uri_domains: Vec<Origin>,
}

/// Returns the specification's sample policy, which is stricter if `declared` is `None`.
pub(crate) fn build_csp_header(declared: Option<&DeclaredCsp>) -> String {
    let empty_csp = DeclaredCsp::default();
    let csp = declared.unwrap_or(&empty_csp);
    let self_if_declared = if declared.is_some() {
        "'self'"
    } else {
        "'none'"
    };
    let frame_keywords = if csp.frame_domains.is_empty() {
        "'none'"
    } else {
        ""
    };
    let base_keywords = if csp.base_uri_domains.is_empty() {
        "'self'"
    } else {
        ""
    };
    let directives = [
        format_directive("default-src", "'none'", &[]),
        format_directive("object-src", "'none'", &[]),
        format_directive(
            "script-src",
            "'self' 'unsafe-inline'",
            &csp.resource_domains,
        ),
        format_directive("style-src", "'self' 'unsafe-inline'", &csp.resource_domains),
        format_directive("img-src", "'self' data:", &csp.resource_domains),
        format_directive("media-src", "'self' data:", &csp.resource_domains),
        format_directive("font-src", self_if_declared, &csp.resource_domains),
        format_directive("connect-src", self_if_declared, &csp.connect_domains),
        format_directive("frame-src", frame_keywords, &csp.frame_domains),
        format_directive("base-uri", base_keywords, &csp.base_uri_domains),
    ];
    directives.join("; ")
}

fn format_directive(name: &str, fixed_sources: &str, origins: &[Origin]) -> String {
    let mut tokens = vec![name.to_owned()];
    tokens.extend(fixed_sources.split_whitespace().map(String::from));
    tokens.extend(origins.iter().map(Origin::to_string));
    tokens.join(" ")
}

/// A browser's report of a load that the policy blocked.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct CspViolation {
    effective_directive: String,
    /// A URL, a scheme such as `data`, or `eval`.
    blocked_uri: String,
}

impl CspViolation {
    /// Returns a sentence that tells the author which declaration would allow the load, if any.
    pub(crate) fn suggest_fix(&self) -> String {
        let list_key = match self.effective_directive.split('-').next() {
            Some("connect") => Some("connectDomains"),
            Some("script" | "style" | "img" | "media" | "font") => Some("resourceDomains"),
            Some("frame") => Some("frameDomains"),
            Some("base") => Some("baseUriDomains"),
            _ => None,
        };
        if let Some(list_key) = list_key
            && let Ok(url) = Url::parse(&self.blocked_uri)
            && let Some(origin) = Origin::from_url(&url)
        {
            return format!("Add {origin} to the view's _meta.ui.csp.{list_key}.");
        }
        "No declaration allows this in MCP Apps, so the view cannot use it.".into()
    }
}

impl fmt::Display for CspViolation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Escaped and truncated, because a view can forge a report and this goes to a terminal.
        let blocked_uri = self.blocked_uri.escape_debug().to_string();
        let directive = self.effective_directive.escape_debug().to_string();
        write!(
            formatter,
            "the view's policy blocked {blocked_uri:.200} ({directive:.20})"
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_has_directive(header: &str, expected: &str) {
        assert!(
            header.split("; ").any(|actual| actual == expected),
            "{expected} in {header}"
        );
    }

    fn suggest_fix_for(directive: &str, blocked_uri: &str) -> String {
        let violation = CspViolation {
            effective_directive: directive.into(),
            blocked_uri: blocked_uri.into(),
        };
        violation.suggest_fix()
    }

    #[test]
    fn a_view_without_a_declaration_has_no_network_access() {
        let header = build_csp_header(None);
        assert_has_directive(&header, "default-src 'none'");
        assert_has_directive(&header, "connect-src 'none'");
        assert_has_directive(&header, "frame-src 'none'");
        assert_has_directive(&header, "base-uri 'self'");
    }

    #[test]
    fn each_list_extends_only_its_own_directives() {
        let csp = r#"{
            "connectDomains": ["wss://api.test"],
            "resourceDomains": ["https://*.cdn.test"],
            "frameDomains": ["https://embed.test"]
        }"#;
        let header = build_csp_header(Some(&serde_json::from_str(csp).unwrap()));
        assert_has_directive(&header, "connect-src 'self' wss://api.test");
        assert_has_directive(&header, "font-src 'self' https://*.cdn.test");
        assert_has_directive(&header, "frame-src https://embed.test");
    }

    #[test]
    fn the_hint_names_the_origin_and_its_list() {
        assert_eq!(
            suggest_fix_for("script-src-elem", "https://cdn.test/lib.js?v=1"),
            "Add https://cdn.test to the view's _meta.ui.csp.resourceDomains."
        );
        assert!(suggest_fix_for("script-src", "eval").starts_with("No declaration"));
        let worker_hint = suggest_fix_for("worker-src", "https://cdn.test/worker.js");
        assert!(worker_hint.starts_with("No declaration"));
    }
}
