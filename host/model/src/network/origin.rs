//! Origins and origin patterns, as apps declare them and operators grant them.

use std::{fmt, str::FromStr};

use anyhow::Context;
use serde::{Deserialize, Serialize};
use url::{Host, Url};

use super::address::is_public_address;

/// The maximum length of a DNS name.
const MAX_DOMAIN_BYTES: usize = 253;
/// Allows for the longest DNS name in any script, with a scheme and a port.
const MAX_ORIGIN_BYTES: usize = 4 * MAX_DOMAIN_BYTES;
const SUPPORTED_SCHEMES: [&str; 4] = ["http", "https", "ws", "wss"];
const PRIVATE_TOP_LEVEL_DOMAINS: [&str; 7] = [
    "arpa",
    "corp",
    "home",
    "internal",
    "lan",
    "local",
    "localhost",
];

/// An origin or a pattern of origins: `https://example.com`, `https://*.example.com:8443` or `*`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Origin {
    /// Every origin.
    Any,
    /// One scheme and port, on one host or on all of its subdomains.
    Site {
        /// `http`, `https`, `ws` or `wss`.
        scheme: String,
        /// The host, normalized as in a URL.
        host: Host,
        /// Whether this matches the subdomains of `host` instead of `host` itself.
        subdomains: bool,
        /// The port, or `None` for the scheme's default.
        port: Option<u16>,
    },
}

impl Origin {
    /// Returns the origin of `url`, or `None` if it has no host.
    pub fn from_url(url: &Url) -> Option<Self> {
        Some(Self::Site {
            scheme: url.scheme().into(),
            host: url.host()?.to_owned(),
            subdomains: false,
            port: url.port(),
        })
    }

    /// Returns whether this pattern matches every origin that `other` matches.
    pub fn covers_origin(&self, other: &Self) -> bool {
        let Self::Site {
            scheme,
            host,
            subdomains,
            port,
        } = self
        else {
            return true;
        };
        let Self::Site {
            scheme: other_scheme,
            host: other_host,
            subdomains: other_subdomains,
            port: other_port,
        } = other
        else {
            return false;
        };
        let is_same_pattern = host == other_host && subdomains == other_subdomains;
        let covers_host = is_same_pattern || (*subdomains && is_subdomain(other_host, host));
        scheme == other_scheme && port == other_port && covers_host
    }

    /// Returns whether this names exactly one host, by a non-public address, a single-label name
    /// or a name under a private top-level domain. Makes no DNS query.
    pub fn is_private_host(&self) -> bool {
        match self.exact_host() {
            Some(Host::Ipv4(address)) => !is_public_address((*address).into()),
            Some(Host::Ipv6(address)) => !is_public_address((*address).into()),
            Some(Host::Domain(name)) => match name.trim_end_matches('.').rsplit_once('.') {
                Some((_, last_label)) => PRIVATE_TOP_LEVEL_DOMAINS.contains(&last_label),
                None => true,
            },
            None => false,
        }
    }

    /// Returns whether the host is an IP literal or `localhost`, whose address no DNS record can
    /// change.
    pub fn has_fixed_address(&self) -> bool {
        match self.exact_host() {
            Some(Host::Ipv4(_) | Host::Ipv6(_)) => true,
            Some(Host::Domain(name)) => name == "localhost",
            None => false,
        }
    }

    /// Returns the host, or `None` if this is a wildcard pattern.
    pub fn exact_host(&self) -> Option<&Host> {
        match self {
            Self::Site {
                host,
                subdomains: false,
                ..
            } => Some(host),
            _ => None,
        }
    }
}

fn is_subdomain(host: &Host, parent: &Host) -> bool {
    let (Host::Domain(name), Host::Domain(parent_name)) = (host, parent) else {
        return false;
    };
    name.strip_suffix(parent_name)
        .is_some_and(|prefix| prefix.ends_with('.'))
}

/// Parses `scheme://[*.]host[:port][/]`.
fn parse_site(text: &str) -> Option<Origin> {
    let is_allowed = |c: char| c.is_alphanumeric() || "-._:/*[]".contains(c);
    if text.len() > MAX_ORIGIN_BYTES || !text.chars().all(is_allowed) {
        return None;
    }
    let (scheme, remainder) = text.split_once("://")?;
    let (subdomains, authority) = match remainder.strip_prefix("*.") {
        Some(authority) => (true, authority),
        None => (false, remainder),
    };
    let is_supported = SUPPORTED_SCHEMES
        .iter()
        .any(|supported| scheme.eq_ignore_ascii_case(supported));
    let has_path = authority
        .strip_suffix('/')
        .unwrap_or(authority)
        .contains('/');
    if !is_supported || has_path {
        return None;
    }

    let url = Url::parse(&format!("{scheme}://{authority}")).ok()?;
    let is_valid_host = match url.domain() {
        Some(name) => is_valid_domain(name),
        // An IP address has no subdomains.
        None => !subdomains,
    };
    if !is_valid_host {
        return None;
    }
    Some(Origin::Site {
        scheme: url.scheme().into(),
        host: url.host()?.to_owned(),
        subdomains,
        port: url.port(),
    })
}

/// Validates a domain `name` after normalization. A CSP is built by joining origins, and
/// normalization maps some Unicode digits to CSP punctuation: U+1F102 becomes `1,`.
fn is_valid_domain(name: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-._".contains(&byte);
    name.len() <= MAX_DOMAIN_BYTES && name.bytes().all(is_allowed)
}

impl FromStr for Origin {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        if text == "*" {
            return Ok(Self::Any);
        }
        parse_site(text).with_context(|| {
            format!(
                "{text:?} is not an origin; write it like https://example.com or \
                 https://*.example.com"
            )
        })
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::Site {
            scheme,
            host,
            subdomains,
            port,
        } = self
        else {
            return f.write_str("*");
        };
        let wildcard = if *subdomains { "*." } else { "" };
        write!(f, "{scheme}://{wildcard}{host}")?;
        if let Some(port) = port {
            write!(f, ":{port}")?;
        }
        Ok(())
    }
}

impl TryFrom<String> for Origin {
    type Error = anyhow::Error;

    fn try_from(text: String) -> anyhow::Result<Self> {
        text.parse()
    }
}

impl From<Origin> for String {
    fn from(origin: Origin) -> Self {
        origin.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_origin(text: &str) -> Origin {
        text.parse().unwrap()
    }

    #[test]
    fn rejects_text_that_could_change_a_csp() {
        for text in [
            "",
            "a.com",
            "https://a.com; x",
            "https://a.com/p",
            "'self'",
            "ftp://a.com",
            "https://*",
            "https://u@a.com",
            "https:*://..",
            "https://a\u{1f102}b.com",
            &format!("https://{}com", "a.".repeat(126)),
        ] {
            assert!(text.parse::<Origin>().is_err(), "{text}");
        }
    }

    #[test]
    fn trailing_dot_does_not_make_a_host_public() {
        assert!(parse_origin("http://localhost.").is_private_host());
        assert!(parse_origin("http://db.internal.").is_private_host());
        assert!(!parse_origin("https://example.com.").is_private_host());
    }

    #[test]
    fn normalizes_case_port_and_slash() {
        assert_eq!(
            parse_origin("HTTPS://Example.COM:443/").to_string(),
            "https://example.com"
        );
    }

    #[test]
    fn wildcard_covers_only_subdomains() {
        let wildcard = parse_origin("https://*.a.com");
        assert!(wildcard.covers_origin(&parse_origin("https://x.y.a.com")));
        assert!(wildcard.covers_origin(&parse_origin("https://*.x.a.com")));
        assert!(parse_origin("*").covers_origin(&parse_origin("http://b.org")));
        for other in [
            "https://a.com",
            "https://xa.com",
            "http://x.a.com",
            "https://x.a.com:444",
            "*",
        ] {
            assert!(!wildcard.covers_origin(&parse_origin(other)), "{other}");
        }
        assert!(!parse_origin("https://a.com").covers_origin(&wildcard));
    }
}
