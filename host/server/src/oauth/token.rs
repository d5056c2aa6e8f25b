//! Verifies the signature of a JWT, and parses its claims.

use std::sync::Arc;

use jsonwebtoken::{AlgorithmFamily, DecodingKey, Header, Validation, errors::ErrorKind};
use serde_json::{Value, value::RawValue};
use wasmpane_model::json;

use crate::oauth::key_cache::IssuerKeyCache;

const MAX_TOKEN_BYTES: usize = 16 << 10;

/// A token whose signature is valid, and whose claims are not validated yet.
pub(crate) struct SignedToken {
    /// The `typ` of its header.
    pub(super) header_type: Option<String>,
    /// A JSON object.
    pub(super) claims: Value,
}

/// Why a token was not accepted.
#[derive(Debug, PartialEq)]
pub(crate) enum TokenError {
    /// The reason is shown to the token's holder.
    Invalid(&'static str),
    /// No cached key matches the token, and the issuer's keys cannot be fetched.
    IssuerUnavailable,
}

impl TokenError {
    pub(super) const MALFORMED: Self =
        Self::Invalid("it is not a JWT that was signed with a private key");
    const WRONG_SIGNATURE: Self = Self::Invalid("it was not signed by this endpoint's issuer");
}

/// Verifies that one of `issuer_keys` signed `token`. Waits for the issuer if they are not cached.
pub(crate) async fn verify_signature(
    token: &str,
    issuer_keys: &Arc<IssuerKeyCache>,
) -> Result<SignedToken, TokenError> {
    let header = decode_header(token)?;
    let keys = issuer_keys.find_candidate_keys(&header).await;
    let claims = decode_claims(token, &header, &keys.ok_or(TokenError::IssuerUnavailable)?)?;
    Ok(SignedToken {
        header_type: header.typ,
        claims,
    })
}

/// Rejects an oversized token, an HMAC algorithm and any critical extension, since none is
/// supported.
fn decode_header(token: &str) -> Result<Header, TokenError> {
    if token.len() > MAX_TOKEN_BYTES {
        return Err(TokenError::MALFORMED);
    }
    let header = jsonwebtoken::decode_header(token).map_err(|_| TokenError::MALFORMED)?;
    if header.alg.family() == AlgorithmFamily::Hmac || header.crit.is_some() {
        return Err(TokenError::MALFORMED);
    }
    Ok(header)
}

/// Returns the claims object if one of `keys` signed `token`. The claims are not parsed until the
/// signature is verified.
fn decode_claims(token: &str, header: &Header, keys: &[DecodingKey]) -> Result<Value, TokenError> {
    // `ClaimsValidator` validates every claim, at a time that its caller supplies.
    let mut validation = Validation::new(header.alg);
    validation.required_spec_claims.clear();
    validation.validate_exp = false;
    validation.validate_aud = false;

    for key in keys {
        match jsonwebtoken::decode::<Box<RawValue>>(token, key, &validation) {
            Ok(decoded) => return parse_claims(&decoded.claims),
            Err(error) if matches!(error.kind(), ErrorKind::Json(_)) => {
                return Err(TokenError::MALFORMED);
            }
            // The signature does not match this key.
            Err(_) => {}
        }
    }
    Err(TokenError::WRONG_SIGNATURE)
}

/// Uses the strict JSON parser, which rejects duplicate claims.
fn parse_claims(claims: &RawValue) -> Result<Value, TokenError> {
    json::parse_object("the token", Some(claims.get()))
        .map(Value::Object)
        .map_err(|_| TokenError::MALFORMED)
}

#[cfg(test)]
mod tests {
    use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
    use base64::prelude::*;

    use super::*;

    const HEADER: &str = r#"{"alg":"EdDSA"}"#;
    const CLAIMS: &str = r#"{"sub":"ada"}"#;

    fn sign_token(key_pair: &Ed25519KeyPair, header: &str, claims: &str) -> String {
        let message = [header, claims]
            .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part))
            .join(".");
        let signature = BASE64_URL_SAFE_NO_PAD.encode(key_pair.sign(message.as_bytes()));
        format!("{message}.{signature}")
    }

    /// Verifies `token` with a wrong key, followed by the public key of `key_pair`.
    fn decode_token(key_pair: &Ed25519KeyPair, token: &str) -> Result<Value, TokenError> {
        let other_key_pair = Ed25519KeyPair::generate().unwrap();
        let keys = [&other_key_pair, key_pair]
            .map(|pair| DecodingKey::from_ed_der(pair.public_key().as_ref()));
        decode_claims(token, &decode_header(token)?, &keys)
    }

    #[test]
    fn signature_must_match_the_claims_and_one_of_the_keys() {
        let key_pair = Ed25519KeyPair::generate().unwrap();
        let token = sign_token(&key_pair, HEADER, CLAIMS);
        assert_eq!(decode_token(&key_pair, &token).unwrap()["sub"], "ada");

        let modified_token = token.replace(
            &BASE64_URL_SAFE_NO_PAD.encode(CLAIMS),
            &BASE64_URL_SAFE_NO_PAD.encode(r#"{"sub":"bob"}"#),
        );
        let foreign_token = sign_token(&Ed25519KeyPair::generate().unwrap(), HEADER, CLAIMS);
        for token in [modified_token, foreign_token] {
            assert_eq!(
                decode_token(&key_pair, &token),
                Err(TokenError::WRONG_SIGNATURE)
            );
        }
    }

    #[test]
    fn malformed_tokens_are_rejected() {
        let key_pair = Ed25519KeyPair::generate().unwrap();
        let oversized_claims = format!(r#"{{"x":"{}"}}"#, "x".repeat(MAX_TOKEN_BYTES));
        for (header, claims) in [
            (r#"{"alg":"none"}"#, CLAIMS),
            (r#"{"alg":"HS256"}"#, CLAIMS),
            (r#"{"alg":"EdDSA","crit":["b64"],"b64":true}"#, CLAIMS),
            (HEADER, r#"{"tenant":"a","tenant":"b"}"#),
            (HEADER, "[]"),
            (HEADER, &oversized_claims),
        ] {
            assert_eq!(
                decode_token(&key_pair, &sign_token(&key_pair, header, claims)),
                Err(TokenError::MALFORMED),
                "{header} {claims:.40}"
            );
        }
    }
}
