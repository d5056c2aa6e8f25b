//! Decides which origins an app may reach. A denial names the configuration that would allow it.

use url::{Host, Url};
use wasmpane_model::{AppId, AppName, Origin, is_public_address};

use crate::network::error::OutboundError;
use crate::setup::AppPermissions;

pub(super) struct NetworkPolicy {
    app: AppName,
    declared_origins: Vec<Origin>,
    granted_origins: Vec<Origin>,
    /// The exact origins that may be reached at a loopback or private address.
    unrestricted_origins: Vec<Origin>,
    /// Whether the app's grants are a tenant's, who cannot allow private addresses.
    is_tenant_app: bool,
}

/// The addresses that a request may connect to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum AddressScope {
    PublicOnly,
    /// The operator allowed private addresses for this exact origin.
    Unrestricted,
}

impl NetworkPolicy {
    pub(super) fn new(app: &AppId, permissions: &AppPermissions) -> Self {
        let declared = permissions.declared.http.iter();
        Self {
            app: app.name.clone(),
            declared_origins: declared.filter_map(|origin| origin.parse().ok()).collect(),
            granted_origins: permissions.granted.http.clone(),
            unrestricted_origins: permissions.granted.list_unrestricted_origins(),
            is_tenant_app: !app.tenant.is_default_tenant(),
        }
    }

    /// Checks that the origin of `url` is both declared and granted. An IP literal is checked here;
    /// the resolver checks the addresses of a name.
    pub(super) fn check_url(&self, url: &Url) -> Result<AddressScope, OutboundError> {
        let origin = match Origin::from_url(url) {
            Some(origin) if matches!(url.scheme(), "http" | "https") => origin,
            _ => {
                let reason = "only http and https URLs can be fetched";
                return Err(OutboundError::Denied(reason.into()));
            }
        };
        if !is_covered(&origin, &self.declared_origins) {
            return Err(OutboundError::Denied(format!(
                "{origin} is not declared by the app; its author must add it to the app's `http` \
                 list, and then {}",
                self.format_grant_hint(url)
            )));
        }
        if !is_covered(&origin, &self.granted_origins) {
            return Err(OutboundError::Denied(format!(
                "{origin} is not granted; to allow it, {}",
                self.format_grant_hint(url)
            )));
        }
        if self.unrestricted_origins.contains(&origin) {
            return Ok(AddressScope::Unrestricted);
        }
        if has_private_ip_literal(url) {
            return Err(self.deny_private_address(url));
        }
        Ok(AddressScope::PublicOnly)
    }

    /// Returns the error for a granted `url` whose address is not public.
    pub(super) fn deny_private_address(&self, url: &Url) -> OutboundError {
        let origin = url.origin().ascii_serialization();
        let reason = if self.is_tenant_app {
            format!(
                "{origin} is a private address, which only the operator can open to tenants, \
                 in tenants.private_origins"
            )
        } else if Origin::from_url(url).is_some_and(|origin| origin.has_fixed_address()) {
            format!(
                "{origin} is a loopback or private address, which no wildcard grants; \
                 to allow it, {}",
                self.format_grant_hint(url)
            )
        } else {
            format!(
                "{origin} resolves to a loopback or private address; if you trust the DNS records \
                 of that name, add allow.private = [{origin:?}] under [apps.{}]",
                self.app
            )
        };
        OutboundError::Denied(reason)
    }

    fn format_grant_hint(&self, url: &Url) -> String {
        let origin = url.origin().ascii_serialization();
        format!("add allow.http = [{origin:?}] under [apps.{}]", self.app)
    }
}

fn is_covered(origin: &Origin, patterns: &[Origin]) -> bool {
    patterns.iter().any(|pattern| pattern.covers_origin(origin))
}

fn has_private_ip_literal(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => !is_public_address(address.into()),
        Some(Host::Ipv6(address)) => !is_public_address(address.into()),
        Some(Host::Domain(_)) | None => false,
    }
}

#[cfg(test)]
mod tests {
    use wasmpane_model::{TenantId, TenantName};

    use super::*;

    fn create_policy(declared: &str, granted: &str, private: &[&str]) -> NetworkPolicy {
        let app = AppId {
            tenant: TenantName::default_tenant(),
            tenant_id: TenantId::default(),
            name: "demo".parse().unwrap(),
            source: "demo.wasm".into(),
        };
        let mut permissions = AppPermissions::default();
        permissions.declared.http = vec![declared.into()];
        permissions.granted.http = vec![granted.parse().unwrap()];
        permissions.granted.private = private.iter().map(|text| text.parse().unwrap()).collect();
        NetworkPolicy::new(&app, &permissions)
    }

    fn check_url(declared: &str, granted: &str, url: &str) -> Result<AddressScope, String> {
        let policy = create_policy(declared, granted, &[]);
        match policy.check_url(&url.parse().unwrap()) {
            Ok(scope) => Ok(scope),
            Err(OutboundError::Denied(message) | OutboundError::Failed(message)) => Err(message),
        }
    }

    #[test]
    fn an_origin_must_be_both_declared_and_granted() {
        let url = "https://api.example.com/path?key=1";
        assert_eq!(
            check_url("https://*.example.com", "*", url),
            Ok(AddressScope::PublicOnly)
        );
        let message = check_url("https://example.com", "*", url).unwrap_err();
        assert!(message.contains("not declared"));
        assert_eq!(
            check_url("*", "http://api.example.com", url).unwrap_err(),
            "https://api.example.com is not granted; to allow it, \
             add allow.http = [\"https://api.example.com\"] under [apps.demo]"
        );
    }

    #[test]
    fn only_an_exact_grant_allows_a_private_host() {
        assert_eq!(
            check_url("*", "http://10.0.0.1", "http://10.0.0.1/"),
            Ok(AddressScope::Unrestricted)
        );
        assert!(check_url("http://10.0.0.1", "*", "http://10.0.0.1/").is_err());
        assert_eq!(
            check_url("http://a.example", "*", "http://a.example/"),
            Ok(AddressScope::PublicOnly)
        );
    }

    #[test]
    fn an_exact_grant_of_a_name_allows_only_public_addresses() {
        for origin in ["https://api.example.com", "http://db.internal", "http://db"] {
            assert_eq!(check_url("*", origin, origin), Ok(AddressScope::PublicOnly));
        }
        for origin in ["http://localhost:8080", "http://[::1]"] {
            assert_eq!(
                check_url("*", origin, origin),
                Ok(AddressScope::Unrestricted)
            );
        }
    }

    #[test]
    fn allow_private_applies_to_one_origin_and_grants_nothing() {
        let private = ["https://wiki.example.com", "https://example.org"];
        let policy = create_policy("*", "https://*.example.com", &private);
        let get_scope = |url: &str| policy.check_url(&url.parse().unwrap()).ok();
        assert_eq!(get_scope(private[0]), Some(AddressScope::Unrestricted));
        assert_eq!(
            get_scope("https://a.wiki.example.com"),
            Some(AddressScope::PublicOnly)
        );
        assert_eq!(get_scope(private[1]), None);
    }

    #[test]
    fn the_denial_of_a_name_suggests_allow_private() {
        let url = "http://db.internal/path".parse().unwrap();
        let denial = create_policy("*", "*", &[]).deny_private_address(&url);
        let hint = r#"allow.private = ["http://db.internal"] under [apps.demo]"#;
        assert!(matches!(denial, OutboundError::Denied(reason) if reason.ends_with(hint)));
    }

    #[test]
    fn a_wildcard_grant_denies_every_notation_of_loopback() {
        let hosts = [
            "127.1",
            "2130706433",
            "0x7f.0.0.1",
            "0177.0.0.1",
            "0",
            "[::1]",
            "[::ffff:127.0.0.1]",
            "a@127.0.0.1.",
        ];
        for host in hosts {
            let message = check_url("*", "*", &format!("http://{host}/")).unwrap_err();
            assert!(message.contains("private"), "{host}");
        }
    }

    #[test]
    fn other_schemes_are_denied() {
        let urls = [
            "file:///notes.txt",
            "ftp://example.com",
            "ws://example.com",
            "data:,x",
        ];
        for url in urls {
            assert!(check_url("*", "*", url).is_err(), "{url}");
        }
    }
}
