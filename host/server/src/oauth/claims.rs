//! Validates the claims of a signed token: its issuer, lifetime, type, subject, tenant and
//! audience. This reads no clock and performs no I/O.

use std::time::{Duration, SystemTime};

use serde_json::Value;
use wasmpane_model::{AppName, IssuerUrl, Subject, TenantName};

use crate::{
    config::AuthSettings,
    oauth::{
        resource_urls::ResourceUrls,
        token::{SignedToken, TokenError},
        token_type::{TokenType, detect_token_type},
    },
};

/// How far an issuer's clock may be ahead of ours. No token is accepted past its expiry.
const CLOCK_SKEW_SECONDS: f64 = 60.0;

const WRONG_ISSUER: TokenError = TokenError::Invalid("it is not from this endpoint's issuer");
const NO_EXPIRY: TokenError = TokenError::Invalid("it has no expiry");
const EXPIRED: TokenError = TokenError::Invalid("it has expired");
const NOT_YET_VALID: TokenError = TokenError::Invalid("it is not valid yet");
const ID_TOKEN: TokenError = TokenError::Invalid("it is an ID token; send an access token");
const POSSIBLE_ID_TOKEN: TokenError = TokenError::Invalid(
    "it may be an ID token; send an access token that has a scope or the type at+jwt",
);
const NO_SUBJECT: TokenError = TokenError::Invalid("it names no subject");
const WRONG_TENANT: TokenError = TokenError::Invalid("its subject is not a member of this tenant");
const WRONG_AUDIENCE: TokenError = TokenError::Invalid("its audience is not this endpoint");

/// Validates tokens for one tenant.
pub(crate) struct ClaimsValidator<'a> {
    /// The tenant's own issuer, or else the server's.
    pub issuer: &'a IssuerUrl,
    pub tenant: &'a TenantName,
    pub resource_urls: &'a ResourceUrls,
    pub settings: &'a AuthSettings,
}

/// The claims of a valid token.
pub(crate) struct VerifiedToken {
    pub subject: Subject,
    /// The apps whose own endpoints are its audience. `None` if it is valid for the whole tenant.
    pub audience_apps: Option<Vec<AppName>>,
    pub remaining_lifetime: Duration,
    /// Whether only its issuer identifies its tenant. The token is then valid only if no other
    /// tenant has that issuer, which the caller must check.
    pub requires_exclusive_issuer: bool,
}

impl ClaimsValidator<'_> {
    /// Validates that `token` is an access token for this tenant at the time `now`.
    pub fn validate_token(
        &self,
        token: &SignedToken,
        now: SystemTime,
    ) -> Result<VerifiedToken, TokenError> {
        let claims = &token.claims;
        if claims["iss"] != **self.issuer {
            return Err(WRONG_ISSUER);
        }
        let remaining_lifetime = read_remaining_lifetime(claims, now)?;
        let token_type = detect_token_type(token);
        if token_type == TokenType::Id {
            return Err(ID_TOKEN);
        }
        let subject = self.read_subject(claims)?;
        let tenant_claim = &claims[&self.settings.tenant_claim];
        self.validate_tenant_claim(tenant_claim)?;
        Ok(VerifiedToken {
            subject,
            audience_apps: self.read_audience_apps(claims, &token_type)?,
            remaining_lifetime,
            requires_exclusive_issuer: tenant_claim.is_null() && !self.is_server_issuer(),
        })
    }

    /// Whether the issuer is the one in `auth.issuer`, which all tenants share.
    fn is_server_issuer(&self) -> bool {
        self.settings.issuer.as_ref() == Some(self.issuer)
    }

    fn read_subject(&self, claims: &Value) -> Result<Subject, TokenError> {
        let name = claims["sub"]
            .as_str()
            .filter(|name| Subject::validate_name(name).is_ok())
            .ok_or(NO_SUBJECT)?;
        let scopes = iterate_strings(&claims["scope"])
            .chain(iterate_strings(&claims["scp"]))
            .flat_map(str::split_whitespace);
        Ok(Subject {
            issuer: self.issuer.to_string(),
            name: name.into(),
            scopes: scopes.map(Into::into).collect(),
        })
    }

    /// Any user of a shared issuer can request a token for any audience, so only the tenant claim
    /// proves membership.
    fn validate_tenant_claim(&self, tenant_claim: &Value) -> Result<(), TokenError> {
        let is_member = match tenant_claim {
            Value::Null => !self.is_server_issuer() || self.tenant.is_default_tenant(),
            tenants => iterate_strings(tenants).any(|tenant| tenant == &**self.tenant),
        };
        if is_member { Ok(()) } else { Err(WRONG_TENANT) }
    }

    /// Returns the value of [`VerifiedToken::audience_apps`].
    fn read_audience_apps(
        &self,
        claims: &Value,
        token_type: &TokenType,
    ) -> Result<Option<Vec<AppName>>, TokenError> {
        let mut apps = Vec::new();
        let mut has_configured_audience = false;
        for audience in iterate_strings(&claims["aud"]) {
            has_configured_audience |=
                self.is_server_issuer() && self.settings.audience.as_deref() == Some(audience);
            if let Some(endpoint) = self.resource_urls.parse_audience(audience)
                && endpoint.belongs_to_tenant(self.tenant)
            {
                match endpoint.app {
                    Some(app) => apps.push(app),
                    None => return Ok(None),
                }
            }
        }
        // `auth.audience` may be a client ID, which is also the audience of that client's ID
        // tokens.
        if has_configured_audience && *token_type == TokenType::Access {
            Ok(None)
        } else if !apps.is_empty() {
            Ok(Some(apps))
        } else if has_configured_audience {
            Err(POSSIBLE_ID_TOKEN)
        } else {
            Err(WRONG_AUDIENCE)
        }
    }
}

/// Returns the time from `now` until `exp`. Only `nbf` has a leeway, of [`CLOCK_SKEW_SECONDS`].
fn read_remaining_lifetime(claims: &Value, now: SystemTime) -> Result<Duration, TokenError> {
    let since_epoch = now.duration_since(SystemTime::UNIX_EPOCH);
    let now_seconds = since_epoch.unwrap_or_default().as_secs_f64();
    let expiry = claims["exp"].as_f64().ok_or(NO_EXPIRY)?;
    if expiry <= now_seconds {
        return Err(EXPIRED);
    }
    if !claims["nbf"].is_null() {
        let not_before = claims["nbf"].as_f64().ok_or(TokenError::MALFORMED)?;
        if not_before > now_seconds + CLOCK_SKEW_SECONDS {
            return Err(NOT_YET_VALID);
        }
    }
    Duration::try_from_secs_f64(expiry - now_seconds).map_err(|_| TokenError::MALFORMED)
}

/// Iterates over a claim that is one string or an array of strings.
fn iterate_strings(claim: &Value) -> impl Iterator<Item = &str> {
    let values = match claim {
        Value::Array(values) => values.as_slice(),
        value => std::slice::from_ref(value),
    };
    values.iter().filter_map(Value::as_str)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::endpoint::ServerAddress;

    const SERVER_ISSUER: &str = "https://login.example";
    const TENANT_ISSUER: &str = "https://login.acme.example";
    const CLIENT_ID: &str = "client-id";
    const NOW_SECONDS: u64 = 1000;

    /// Validates a token of `issuer` for the tenant `acme`, at [`NOW_SECONDS`]. It is valid unless
    /// `overrides` replaces some of its claims.
    fn validate_claims(issuer: &str, overrides: &Value) -> Result<VerifiedToken, TokenError> {
        let mut claims = json!({
            "iss": issuer,
            "sub": "ada",
            "aud": "https://apps.example/t/acme/mcp",
            "tenant": "acme",
            "iat": NOW_SECONDS,
            "exp": NOW_SECONDS + 3600,
        });
        for (name, value) in overrides.as_object().unwrap() {
            claims[name] = value.clone();
        }
        let token = SignedToken {
            header_type: None,
            claims,
        };
        let validator = ClaimsValidator {
            issuer: &issuer.parse().unwrap(),
            tenant: &"acme".parse().unwrap(),
            resource_urls: &ResourceUrls::new(&ServerAddress {
                listen_address: "127.0.0.1:1".parse().unwrap(),
                public_url: "https://apps.example".parse().ok(),
            }),
            settings: &AuthSettings {
                issuer: SERVER_ISSUER.parse().ok(),
                audience: Some(CLIENT_ID.into()),
                ..AuthSettings::default()
            },
        };
        let now = SystemTime::UNIX_EPOCH + Duration::from_secs(NOW_SECONDS);
        validator.validate_token(&token, now)
    }

    #[track_caller]
    fn assert_errors(issuer: &str, cases: &[(Value, Option<TokenError>)]) {
        for (overrides, expected) in cases {
            let error = validate_claims(issuer, overrides).err();
            assert_eq!(error, *expected, "{overrides}");
        }
    }

    #[test]
    fn clock_skew_applies_to_nbf_but_not_to_exp() {
        let cases = [
            (json!({"nbf": NOW_SECONDS + 60}), None),
            (json!({"nbf": NOW_SECONDS + 61}), Some(NOT_YET_VALID)),
            (json!({"nbf": "0"}), Some(TokenError::MALFORMED)),
            (json!({"exp": NOW_SECONDS + 1}), None),
            (json!({"exp": NOW_SECONDS}), Some(EXPIRED)),
            (json!({"exp": -1}), Some(EXPIRED)),
            (json!({"exp": null}), Some(NO_EXPIRY)),
            (json!({"exp": "9999"}), Some(NO_EXPIRY)),
            (json!({"exp": 1e300}), Some(TokenError::MALFORMED)),
        ];
        assert_errors(SERVER_ISSUER, &cases);
    }

    #[test]
    fn valid_token_yields_its_subject_scopes_and_lifetime() {
        let overrides = json!({"scope": "a b", "scp": ["c"]});
        let token = validate_claims(SERVER_ISSUER, &overrides).unwrap();
        assert_eq!(token.subject.issuer, SERVER_ISSUER);
        assert_eq!(token.subject.name, "ada");
        assert_eq!(token.subject.scopes, ["a", "b", "c"]);
        assert_eq!(token.remaining_lifetime, Duration::from_hours(1));
        assert_eq!(token.audience_apps, None);
    }

    #[test]
    fn issuer_and_subject_are_required() {
        let cases = [
            (json!({"iss": TENANT_ISSUER}), Some(WRONG_ISSUER)),
            (json!({"iss": [SERVER_ISSUER]}), Some(WRONG_ISSUER)),
            (json!({"sub": null}), Some(NO_SUBJECT)),
            (json!({"sub": "line\nbreak"}), Some(NO_SUBJECT)),
        ];
        assert_errors(SERVER_ISSUER, &cases);
    }

    #[test]
    fn tenant_claim_is_optional_only_for_an_exclusive_issuer() {
        let no_claim = json!({"tenant": null});
        let cases = [
            (json!({"tenant": ["globex", "acme"]}), None),
            (json!({"tenant": "globex"}), Some(WRONG_TENANT)),
            (json!({"tenant": []}), Some(WRONG_TENANT)),
        ];
        assert_errors(SERVER_ISSUER, &cases);
        assert_errors(TENANT_ISSUER, &cases);
        assert_errors(SERVER_ISSUER, &[(no_claim.clone(), Some(WRONG_TENANT))]);

        for (overrides, expected) in [(no_claim, true), (json!({}), false)] {
            let token = validate_claims(TENANT_ISSUER, &overrides).unwrap();
            assert_eq!(token.requires_exclusive_issuer, expected, "{overrides}");
        }
    }

    #[test]
    fn audience_selects_the_tenant_or_some_of_its_apps() {
        let app_url = "https://apps.example/t/acme/apps/notes/mcp";
        let token = validate_claims(SERVER_ISSUER, &json!({"aud": [app_url]})).unwrap();
        assert_eq!(token.audience_apps, Some(vec!["notes".parse().unwrap()]));

        let cases = [
            (json!({"aud": null}), Some(WRONG_AUDIENCE)),
            (
                json!({"aud": "https://apps.example/mcp"}),
                Some(WRONG_AUDIENCE),
            ),
            (
                json!({"aud": CLIENT_ID, "scope": "a"}),
                Some(WRONG_AUDIENCE),
            ),
        ];
        assert_errors(TENANT_ISSUER, &cases);
    }

    #[test]
    fn configured_audience_accepts_no_token_that_is_valid_as_an_id_token() {
        let cases = [
            (json!({"aud": CLIENT_ID, "scope": "a"}), None),
            (json!({"aud": CLIENT_ID}), Some(POSSIBLE_ID_TOKEN)),
            (json!({"aud": CLIENT_ID, "nonce": "n"}), Some(ID_TOKEN)),
            (json!({"nonce": "n"}), Some(ID_TOKEN)),
        ];
        assert_errors(SERVER_ISSUER, &cases);
    }
}
