//! The addresses of the server, and the validation of `Host` and `Origin` headers against them.
//!
//! That validation blocks requests from other sites' web pages, including DNS rebinding attacks.

use std::net::{IpAddr, SocketAddr};

use http::{HeaderMap, HeaderValue, header};
use url::Url;

/// Any of these headers shows that a request passed through a proxy.
const FORWARDING_HEADERS: [&str; 7] = [
    "forwarded",
    "via",
    "x-forwarded-for",
    "x-forwarded-host",
    "x-forwarded-proto",
    "x-real-ip",
    "cf-connecting-ip",
];

/// Where clients reach the server.
#[derive(Clone, Debug)]
pub struct ServerAddress {
    /// The address that the listener is bound to.
    pub listen_address: SocketAddr,
    /// The URL that clients use, if the server is behind a proxy.
    pub public_url: Option<Url>,
}

/// Why the `Host` or `Origin` header of a request was rejected.
#[derive(Debug, thiserror::Error)]
pub(crate) enum RequestSourceError {
    #[error(
        "the Host header is not one of this server's names; behind a proxy, start it with \
         --public-url"
    )]
    UnknownHost,
    #[error(
        "pages of this Origin may not call this server; the operator can list it in server.origins"
    )]
    ForbiddenOrigin,
}

impl ServerAddress {
    /// Whether clients on other machines can reach the server.
    pub fn is_remotely_reachable(&self) -> bool {
        !self.listen_address.ip().to_canonical().is_loopback() || self.public_url.is_some()
    }

    /// Whether the server is loopback-only and `headers` show no sign of a proxy.
    pub(crate) fn is_local_request(&self, headers: &HeaderMap) -> bool {
        !self.is_remotely_reachable()
            && !headers
                .keys()
                .any(|name| FORWARDING_HEADERS.contains(&name.as_str()))
    }

    /// Rejects a request that is addressed to another host or sent by another origin's page.
    ///
    /// `requires_credential` says whether the server authenticates every request, and
    /// `is_origin_allowed` whether the request's origin is listed in `server.origins`.
    pub(crate) fn validate_host_and_origin(
        &self,
        headers: &HeaderMap,
        requires_credential: bool,
        is_origin_allowed: bool,
    ) -> Result<(), RequestSourceError> {
        let host = headers
            .get(header::HOST)
            .and_then(|host| host.to_str().ok())
            .unwrap_or_default();
        let is_own_host = self.is_own_hostname(strip_port(host));
        // A page that uses DNS rebinding has no credential, so a public server that requires one
        // can accept any hostname.
        if !(is_own_host || (requires_credential && self.is_remotely_reachable())) {
            return Err(RequestSourceError::UnknownHost);
        }

        let Some(origin) = headers.get(header::ORIGIN) else {
            return Ok(());
        };
        let is_same_origin =
            is_own_host && origin.as_bytes().strip_prefix(b"http://") == Some(host.as_bytes());
        if is_origin_allowed || is_same_origin || self.is_public_origin(origin) {
            Ok(())
        } else {
            Err(RequestSourceError::ForbiddenOrigin)
        }
    }

    fn is_own_hostname(&self, hostname: &str) -> bool {
        // An IP address cannot be rebound. A server that is not on loopback may have any.
        let is_own_ip = |ip: IpAddr| {
            ip.is_loopback() || ip.is_unspecified() || !self.listen_address.ip().is_loopback()
        };
        let public_hostname = self.public_url.as_ref().and_then(Url::host_str);
        hostname
            .trim_matches(['[', ']'])
            .parse()
            .is_ok_and(is_own_ip)
            || hostname.eq_ignore_ascii_case("localhost")
            || public_hostname.is_some_and(|public| hostname.eq_ignore_ascii_case(public))
    }

    fn is_public_origin(&self, origin: &HeaderValue) -> bool {
        self.public_url
            .as_ref()
            .is_some_and(|url| *origin == url.origin().ascii_serialization())
    }
}

fn strip_port(host: &str) -> &str {
    match host.rsplit_once(':') {
        Some((hostname, port)) if port.parse::<u16>().is_ok() => hostname,
        _ => host,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_address(listen_address: &str, public_url: Option<&str>) -> ServerAddress {
        ServerAddress {
            listen_address: listen_address.parse().unwrap(),
            public_url: public_url.map(|url| url.parse().unwrap()),
        }
    }

    fn accepts_host(address: &ServerAddress, requires_credential: bool, host: &str) -> bool {
        let headers = HeaderMap::from_iter([(header::HOST, host.parse().unwrap())]);
        address
            .validate_host_and_origin(&headers, requires_credential, false)
            .is_ok()
    }

    #[test]
    fn loopback_server_accepts_only_loopback_hostnames() {
        let address = create_address("127.0.0.1:1", None);
        for (host, expected) in [
            ("LOCALHOST:1", true),
            ("[::1]:1", true),
            ("[::1]", true),
            ("localhost.example", false),
            ("192.0.2.1", false),
        ] {
            assert_eq!(accepts_host(&address, true, host), expected, "{host}");
        }
    }

    #[test]
    fn unauthenticated_server_rejects_hostnames_that_can_be_rebound() {
        let direct = create_address("0.0.0.0:1", None);
        let proxied = create_address("0.0.0.0:1", Some("https://mcp.example"));
        assert!(accepts_host(&direct, false, "192.0.2.1:1"));
        assert!(accepts_host(&proxied, false, "mcp.example"));
        assert!(!accepts_host(&direct, false, "rebound.example"));
        assert!(accepts_host(&direct, true, "service.example"));
    }
}
