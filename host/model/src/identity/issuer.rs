//! The URL that identifies an OAuth authorization server.

use std::{ops::Deref, str::FromStr};

use anyhow::ensure;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::network::is_loopback_url;

const MAX_ISSUER_BYTES: usize = 512;

/// An issuer's URL, exactly as it appears in the `iss` claim of its tokens.
///
/// It is not normalized, because a trailing slash is significant.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct IssuerUrl(String);

impl IssuerUrl {
    /// Returns whether keys fetched from `url` are protected against modification in transit:
    /// it uses HTTPS, or HTTP to a loopback host.
    pub fn is_secure(url: &Url) -> bool {
        url.scheme() == "https" || (url.scheme() == "http" && is_loopback_url(url))
    }
}

impl FromStr for IssuerUrl {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let is_valid = text.len() <= MAX_ISSUER_BYTES
            && !text.contains(['?', '#', '@', ' '])
            && Url::parse(text).is_ok_and(|url| Self::is_secure(&url));
        ensure!(
            is_valid,
            "{text:?} is not an issuer; write its https URL as the `iss` claim has it, \
             like https://login.example.com"
        );
        Ok(Self(text.into()))
    }
}

impl TryFrom<String> for IssuerUrl {
    type Error = anyhow::Error;

    fn try_from(text: String) -> anyhow::Result<Self> {
        text.parse()
    }
}

impl Deref for IssuerUrl {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn accepts_plain_http_only_for_loopback() {
        for text in [
            "https://login.example.com/realm/",
            "http://127.0.0.1:9000",
            "http://localhost",
        ] {
            assert_eq!(&*text.parse::<IssuerUrl>().unwrap(), text);
        }
        for text in [
            "http://login.example.com",
            "login.example.com",
            "https://a.com?x",
            "https://u@a.com",
        ] {
            assert!(text.parse::<IssuerUrl>().is_err(), "{text}");
        }
    }
}
