//! Selects the keys of a JWK set (RFC 7517) that can verify the signature of a token.

use jsonwebtoken::{
    Algorithm, AlgorithmFamily, DecodingKey, Header,
    jwk::{Jwk, PublicKeyUse},
};
use serde::Deserialize;
use serde_json::value::RawValue;

/// A JWK set whose keys are not parsed yet, so that a malformed key does not invalidate the others.
#[derive(Deserialize)]
pub(super) struct RawKeySet {
    keys: Vec<Box<RawValue>>,
}

impl RawKeySet {
    /// Skips each key that is malformed, or that [`VerificationKey::from_jwk`] rejects.
    pub fn parse_usable_keys(&self) -> Vec<VerificationKey> {
        self.keys
            .iter()
            .filter_map(|json| serde_json::from_str(json.get()).ok())
            .filter_map(|jwk| VerificationKey::from_jwk(&jwk))
            .collect()
    }
}

/// One of an issuer's public signing keys.
pub(super) struct VerificationKey {
    key_id: Option<String>,
    /// The only algorithm that the key may be used with, if the issuer names one.
    algorithm: Option<Algorithm>,
    pub decoding_key: DecodingKey,
}

impl VerificationKey {
    /// Returns `None` for a key of an unknown type, a key that is not for signatures, and a
    /// symmetric key: anyone could sign with a secret that is published.
    pub fn from_jwk(jwk: &Jwk) -> Option<Self> {
        if !matches!(
            jwk.common.public_key_use,
            None | Some(PublicKeyUse::Signature)
        ) {
            return None;
        }
        let decoding_key = DecodingKey::from_jwk(jwk).ok()?;
        if decoding_key.family() == AlgorithmFamily::Hmac {
            return None;
        }
        Some(Self {
            key_id: jwk.common.key_id.clone(),
            algorithm: jwk
                .common
                .key_algorithm
                .and_then(|algorithm| algorithm.try_into().ok()),
            decoding_key,
        })
    }

    /// Whether this key may have signed a token with `header`.
    pub fn matches_header(&self, header: &Header) -> bool {
        (header.kid.is_none() || header.kid == self.key_id)
            && self.decoding_key.family() == header.alg.family()
            && self
                .algorithm
                .is_none_or(|algorithm| algorithm == header.alg)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn unusable_keys_do_not_hide_usable_ones() {
        let key_set = json!({"keys": [
            {"kid": "unknown-type", "kty": "AKP", "alg": "ML-DSA-44", "pub": "AQAB"},
            {"kid": "unknown-curve", "kty": "OKP", "crv": "X25519", "x": "AQAB"},
            {"kid": "symmetric", "kty": "oct", "k": "AQAB"},
            {"kid": "encryption", "kty": "RSA", "use": "enc", "n": "AQAB", "e": "AQAB"},
            {"kid": "incomplete", "kty": "RSA"},
            {"kid": "wrong-member-type", "kty": "RSA", "n": "AQAB", "e": "AQAB", "x5c": "AQAB"},
            {"kid": 7, "kty": "RSA", "n": "AQAB", "e": "AQAB"},
            "not an object",
            null,
            {"kid": "usable", "kty": "RSA", "use": "sig", "n": "AQAB", "e": "AQAB"},
        ]});
        let key_set: RawKeySet = serde_json::from_str(&key_set.to_string()).unwrap();
        let keys = key_set.parse_usable_keys().into_iter();
        let key_ids: Vec<_> = keys.filter_map(|key| key.key_id).collect();
        assert_eq!(key_ids, ["usable"]);
    }
}
