//! Distinguishes access tokens from the ID tokens that the same issuer signs with the same keys.
//!
//! An ID token proves a login to a client, and authorizes nothing. RFC 9068 gives access tokens a
//! type of their own, but many issuers do not follow it, so the claims must often decide.

use crate::oauth::token::SignedToken;

const ACCESS_TOKEN_HEADER_TYPES: [&str; 2] = ["at+jwt", "application/at+jwt"];
/// The claims that OpenID Connect defines only for ID tokens.
const ID_TOKEN_CLAIMS: [&str; 3] = ["nonce", "at_hash", "c_hash"];
/// The claims that only access tokens have: the granted scopes, and the claims of Entra ID and
/// Auth0 for a token that has none.
const ACCESS_TOKEN_CLAIMS: [&str; 5] = ["scope", "scp", "azpacr", "appidacr", "gty"];

#[derive(Debug, PartialEq)]
pub(super) enum TokenType {
    Access,
    Id,
    /// Valid as either type. It is an ID token if its audience is a client ID.
    Ambiguous,
}

pub(super) fn detect_token_type(token: &SignedToken) -> TokenType {
    let claims = &token.claims;
    let has_any_claim = |names: &[&str]| names.iter().any(|name| claims.get(name).is_some());
    let header_type = token.header_type.as_deref().unwrap_or_default();
    let has_access_header = ACCESS_TOKEN_HEADER_TYPES
        .iter()
        .any(|access_type| header_type.eq_ignore_ascii_case(access_type));

    // Cognito states the type in `token_use`, and Keycloak in `typ`.
    if has_access_header || claims["token_use"] == "access" || claims["typ"] == "Bearer" {
        return TokenType::Access;
    }
    if claims["token_use"] == "id" || claims["typ"] == "ID" || has_any_claim(&ID_TOKEN_CLAIMS) {
        return TokenType::Id;
    }
    // OpenID Connect requires `iat` in every ID token.
    if has_any_claim(&ACCESS_TOKEN_CLAIMS) || claims.get("iat").is_none() {
        return TokenType::Access;
    }
    TokenType::Ambiguous
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn declared_type_takes_precedence_over_other_claims() {
        for (header_type, mut claims, expected) in [
            ("at+jwt", json!({"nonce": "n"}), TokenType::Access),
            ("application/AT+JWT", json!({}), TokenType::Access),
            (
                "JWT",
                json!({"typ": "Bearer", "nonce": "n"}),
                TokenType::Access,
            ),
            ("JWT", json!({"token_use": "access"}), TokenType::Access),
            ("JWT", json!({"scp": "notes"}), TokenType::Access),
            ("JWT", json!({"azpacr": "1"}), TokenType::Access),
            ("JWT", json!({"typ": "ID", "scope": "notes"}), TokenType::Id),
            ("JWT", json!({"token_use": "id"}), TokenType::Id),
            (
                "JWT",
                json!({"nonce": "n", "scope": "notes"}),
                TokenType::Id,
            ),
            ("JWT", json!({"at_hash": "h"}), TokenType::Id),
            ("JWT", json!({"roles": ["editor"]}), TokenType::Ambiguous),
        ] {
            claims["iat"] = json!(1);
            let token = SignedToken {
                header_type: Some(header_type.into()),
                claims,
            };
            assert_eq!(detect_token_type(&token), expected, "{}", token.claims);
        }
    }
}
