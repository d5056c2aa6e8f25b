//! The syntax of OAuth scopes, and their hierarchy.

use anyhow::ensure;

/// The scope that grants access to a tenant's admin API.
pub const ADMIN_SCOPE: &str = "admin";
/// The scope that grants a caller of the default tenant access to `/metrics`.
pub const METRICS_SCOPE: &str = "metrics";

/// The scopes that OpenID Connect defines. An issuer grants them for an ordinary login, so `email`
/// is no consent to `email:send`.
const OPENID_SCOPES: [&str; 6] = [
    "openid",
    "profile",
    "email",
    "address",
    "phone",
    "offline_access",
];

/// Validates that `scope` is a single OAuth scope token (RFC 6749, section 3.3), which can be
/// written into a `WWW-Authenticate` challenge without escaping.
///
/// # Errors
///
/// Fails if `scope` is empty, or contains `"`, `\` or anything but visible ASCII characters.
pub fn validate_scope(scope: &str) -> anyhow::Result<()> {
    let is_allowed = |byte: u8| byte.is_ascii_graphic() && byte != b'"' && byte != b'\\';
    ensure!(
        !scope.is_empty() && scope.bytes().all(is_allowed),
        "{scope:?} is not a scope; write one word, like notes:write"
    );
    Ok(())
}

/// Validates that `scope` is a scope that an MCP client may be asked to obtain.
///
/// A client requests whichever scopes a challenge names. If these could include a host scope, a
/// user who consents to the use of one tool would give the client control of the tenant.
///
/// # Errors
///
/// Fails if `scope` does not pass [`validate_scope`], or if [`is_host_scope`] is true for it.
pub fn validate_app_scope(scope: &str) -> anyhow::Result<()> {
    validate_scope(scope)?;
    ensure!(
        !is_host_scope(scope),
        "the scope {scope:?} is reserved, because it grants access to the host itself; \
         use another, like notes:{scope}"
    );
    Ok(())
}

/// Returns whether the host itself grants access to a caller who has `scope`.
pub fn is_host_scope(scope: &str) -> bool {
    scope == ADMIN_SCOPE || scope == METRICS_SCOPE
}

/// Returns whether `granted` is `required` or one of its ancestors: `files` covers `files:read`.
/// A scope of OpenID Connect covers only itself.
pub(super) fn covers_scope(granted: &str, required: &str) -> bool {
    match required.strip_prefix(granted) {
        Some("") => true,
        Some(suffix) => suffix.starts_with(':') && !OPENID_SCOPES.contains(&granted),
        None => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scope_covers_its_descendants() {
        assert!(covers_scope("files", "files"));
        assert!(covers_scope("files", "files:read:own"));
        assert!(!covers_scope("files", "filesystem"));
        assert!(!covers_scope("files:read", "files"));
    }

    #[test]
    fn openid_scope_covers_only_itself() {
        for scope in OPENID_SCOPES {
            let child_scope = format!("{scope}:write");
            assert!(covers_scope(scope, scope));
            assert!(!covers_scope(scope, &child_scope));
            assert!(covers_scope(&child_scope, &format!("{child_scope}:own")));
        }
    }

    #[test]
    fn no_valid_app_scope_covers_a_host_scope() {
        for host_scope in [ADMIN_SCOPE, METRICS_SCOPE] {
            assert!(validate_app_scope(host_scope).is_err());
            for scope in [format!("{host_scope}:read"), format!("notes:{host_scope}")] {
                assert!(validate_app_scope(&scope).is_ok());
                assert!(!covers_scope(&scope, host_scope));
            }
        }
    }
}
