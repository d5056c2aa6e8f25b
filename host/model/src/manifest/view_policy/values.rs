//! The keys of a view policy, and parsers for the values that they allow.

use anyhow::{bail, ensure};
use serde_json::Value;

use crate::{json::JsonObject, manifest::raw::RawPermissions, network::Origin};

/// The names of one list of CSP origins.
#[derive(Clone, Copy, Debug)]
pub struct CspListKeys {
    /// The key in `_meta.ui.csp`.
    pub meta_key: &'static str,
    /// The key in `_meta["openai/widgetCSP"]`.
    pub openai_key: &'static str,
    /// The key in the configuration file.
    pub config_key: &'static str,
}

/// The lists of origins from which clients build a view's Content Security Policy.
pub const CSP_LISTS: [CspListKeys; 4] = [
    CspListKeys {
        meta_key: "connectDomains",
        openai_key: "connect_domains",
        config_key: "connect",
    },
    CspListKeys {
        meta_key: "resourceDomains",
        openai_key: "resource_domains",
        config_key: "resource",
    },
    CspListKeys {
        meta_key: "frameDomains",
        openai_key: "frame_domains",
        config_key: "frame",
    },
    CspListKeys {
        meta_key: "baseUriDomains",
        openai_key: "base_uri_domains",
        config_key: "base_uri",
    },
];

const DISPLAY_MODES: [&str; 3] = ["inline", "fullscreen", "pip"];
const SANDBOX_TOKENS: [&str; 14] = [
    "allow-downloads",
    "allow-forms",
    "allow-modals",
    "allow-orientation-lock",
    "allow-pointer-lock",
    "allow-popups",
    "allow-popups-to-escape-sandbox",
    "allow-presentation",
    "allow-same-origin",
    "allow-scripts",
    "allow-storage-access-by-user-activation",
    "allow-top-navigation",
    "allow-top-navigation-by-user-activation",
    "allow-top-navigation-to-custom-protocols",
];

/// Returns the permissions that either `typed` or the `_meta.ui.permissions` object `from_meta`
/// requests, or `None` if both are absent.
pub(super) fn merge_permissions(
    typed: Option<RawPermissions>,
    from_meta: Option<JsonObject>,
) -> Option<Vec<&'static str>> {
    if typed.is_none() && from_meta.is_none() {
        return None;
    }
    let typed = typed.unwrap_or_default();
    let from_meta = from_meta.unwrap_or_default();
    let mut permissions = Vec::new();
    for (name, is_requested) in [
        ("camera", typed.camera),
        ("microphone", typed.microphone),
        ("geolocation", typed.geolocation),
        ("clipboardWrite", typed.clipboard_write),
    ] {
        if is_requested || from_meta.get(name).is_some_and(Value::is_object) {
            permissions.push(name);
        }
    }
    Some(permissions)
}

pub(super) fn parse_csp_origin(text: &str) -> anyhow::Result<Origin> {
    match text.parse()? {
        Origin::Any => {
            bail!("\"*\" would disable the policy; name each origin, like https://*.example.com")
        }
        origin => Ok(origin),
    }
}

pub(super) fn parse_sandbox_token(text: &str) -> anyhow::Result<String> {
    ensure!(
        SANDBOX_TOKENS.contains(&text),
        "{text:?} is not a sandbox token; use one such as allow-scripts"
    );
    Ok(text.into())
}

pub(super) fn parse_display_mode(text: &str) -> anyhow::Result<String> {
    ensure!(
        DISPLAY_MODES.contains(&text),
        "{text:?} is not a display mode; use inline, fullscreen or pip"
    );
    Ok(text.into())
}

/// Accepts a host name or an origin and returns it unchanged, because the format depends on the
/// client.
pub(super) fn parse_domain(text: &str) -> anyhow::Result<String> {
    let origin: anyhow::Result<Origin> = if text.contains("://") {
        text.parse()
    } else {
        format!("https://{text}").parse()
    };
    ensure!(
        origin.is_ok_and(|origin| origin.exact_host().is_some()),
        "{text:?} is not a domain; write it like app.example.com"
    );
    Ok(text.into())
}
