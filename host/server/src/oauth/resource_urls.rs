//! The URLs of the endpoints, which clients request tokens for and tokens name as their audience.

use http::{HeaderMap, header};

use crate::endpoint::{EndpointPath, ServerAddress};

/// An endpoint's protected-resource metadata is at this path followed by its own (RFC 9728).
pub(crate) const RESOURCE_METADATA_PATH: &str = "/.well-known/oauth-protected-resource";

/// The base URLs that precede an endpoint's path.
///
/// They are never derived from a request. Otherwise a token that was issued for another server
/// would be accepted if it was sent with that server's `Host` header.
pub(crate) struct ResourceUrls {
    /// Not empty. The first is the canonical one.
    base_urls: Vec<String>,
    /// The path of the base URLs, with no trailing slash. A proxy removes it from each request.
    path_prefix: String,
}

impl ResourceUrls {
    pub fn new(address: &ServerAddress) -> Self {
        let mut base_urls = Vec::new();
        let mut path_prefix = "";
        if let Some(url) = &address.public_url {
            let path = url.path().trim_end_matches('/');
            path_prefix = path.strip_suffix("/mcp").unwrap_or(path);
            base_urls.push(url.origin().ascii_serialization() + path_prefix);
        } else {
            base_urls.push(format!("http://{}", address.listen_address));
            if !address.is_remotely_reachable() {
                base_urls.push(format!(
                    "http://localhost:{}",
                    address.listen_address.port()
                ));
            }
        }
        Self {
            base_urls,
            path_prefix: path_prefix.into(),
        }
    }

    /// Returns the base URL that matches the `Host` header, or else the canonical one.
    pub fn select_base_url(&self, headers: &HeaderMap) -> &str {
        let host = headers
            .get(header::HOST)
            .and_then(|host| host.to_str().ok());
        self.base_urls
            .iter()
            .find(|base_url| base_url.strip_prefix("http://") == host)
            .unwrap_or(&self.base_urls[0])
    }

    /// Returns the endpoint whose metadata is at `url_path`.
    ///
    /// RFC 9728 inserts [`RESOURCE_METADATA_PATH`] between the host and the resource's whole path,
    /// which includes the public URL's. The URL in a challenge arrives without that prefix.
    pub fn parse_metadata_path(&self, url_path: &str) -> Option<EndpointPath> {
        let resource_path = url_path.strip_prefix(RESOURCE_METADATA_PATH)?;
        if resource_path.is_empty() {
            return Some(EndpointPath::default());
        }
        resource_path
            .strip_prefix(&self.path_prefix)
            .and_then(EndpointPath::parse)
            .or_else(|| EndpointPath::parse(resource_path))
    }

    /// Returns the endpoint that `audience` names, if it is on this server.
    pub(super) fn parse_audience(&self, audience: &str) -> Option<EndpointPath> {
        self.base_urls
            .iter()
            .find_map(|base_url| EndpointPath::parse(audience.strip_prefix(base_url)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn audience_must_be_under_the_public_url() {
        for public_url in [
            "https://a.example/x",
            "https://a.example:443/x/",
            "https://a.example/x/mcp",
        ] {
            let urls = ResourceUrls::new(&ServerAddress {
                listen_address: "127.0.0.1:1".parse().unwrap(),
                public_url: public_url.parse().ok(),
            });
            let parse_path = |audience| urls.parse_audience(audience).map(|path| path.to_string());
            assert_eq!(
                parse_path("https://a.example/x/t/b/mcp/").as_deref(),
                Some("/t/b/mcp")
            );
            for audience in [
                "https://a.example/mcp",
                "https://a.example/xy/mcp",
                "http://127.0.0.1:1/mcp",
            ] {
                assert_eq!(parse_path(audience), None, "{audience}");
            }
        }
    }
}
