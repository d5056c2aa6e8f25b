//! Decides whether a client would load a URL that a view references.

use serde::Deserialize;
use serde_json::Value;
use url::Url;
use wasmpane_model::{CSP_LISTS, Origin};

use super::url_scanner::{CspCategory, UrlReference};

/// Returns the URL of the view's first `<base>` element, if that URL is absolute.
pub(super) fn find_base_url(references: &[UrlReference]) -> Option<Url> {
    let base = references
        .iter()
        .find(|reference| reference.category == CspCategory::Base)?;
    resolve_url(&base.url, None).ok()
}

/// Returns the reason why a client would not load `reference` and the fix, or `None` if it would.
/// `csp` is the view's `_meta.ui.csp`.
pub(super) fn explain_load_failure(
    reference: &UrlReference,
    base_url: Option<&Url>,
    csp: &Value,
) -> Option<String> {
    let url = &reference.url;
    if url.is_empty() || url.starts_with('#') {
        return None;
    }
    if reference.category == CspCategory::Object {
        return Some(format!(
            "clients block <object> and <embed>; show {url:?} in an <img> or an <iframe>"
        ));
    }
    let Ok(absolute_url) = resolve_url(url, base_url) else {
        return explain_relative_url(reference);
    };
    if absolute_url.scheme() == "file" {
        return Some(format!(
            "{url:?} can never load, as it is a local file; inline it or use an https URL"
        ));
    }
    let origin = Origin::from_url(&absolute_url)?;
    let list_key = CSP_LISTS[reference.category as usize].meta_key;
    let allowed_origins = Vec::<Origin>::deserialize(&csp[list_key]).unwrap_or_default();
    if allowed_origins
        .iter()
        .any(|allowed| allowed.covers_origin(&origin))
    {
        return None;
    }
    Some(format!(
        "its CSP blocks {url:?}; add \"{origin}\" to {list_key}"
    ))
}

fn explain_relative_url(reference: &UrlReference) -> Option<String> {
    let url = &reference.url;
    if url.rsplit('/').next() == Some("wasmpane.js") {
        let tag = r#"<script src="wasmpane.js"></script>"#;
        return Some(format!(
            "the view helper is inlined only for the exact tag {tag}"
        ));
    }
    if reference.category == CspCategory::Base {
        return None;
    }
    Some(format!(
        "{url:?} can never load, as a view has no base URL; inline it or use a full URL"
    ))
}

/// Clients show views on https pages, so a scheme-relative URL such as `//cdn.example.com/x`
/// resolves even without a `base_url`.
fn resolve_url(url: &str, base_url: Option<&Url>) -> Result<Url, url::ParseError> {
    if url.starts_with("//") && base_url.is_none() {
        Url::parse(&format!("https:{url}"))
    } else {
        Url::options().base_url(base_url).parse(url)
    }
}
