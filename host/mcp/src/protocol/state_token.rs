//! Encrypted tokens in which a client carries the server's state: `requestState` and session IDs.
//!
//! The client can neither read nor modify a token. All replicas share the key, so any of them can
//! decrypt it.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use base64::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::OnceCell;
use wasmpane_model::AeadCipher;
use wasmpane_model::services::StateKeyProvider;

use crate::encode::error::RpcError;

/// Encrypts and decrypts tokens. The plaintext is the JSON array `[expiry, value]`, with the expiry
/// in seconds since the Unix epoch.
pub(crate) struct StateTokenCodec {
    key_provider: Arc<dyn StateKeyProvider>,
    /// Loaded on first use. A failed load leaves the cell empty, so the next use retries.
    cipher: OnceCell<AeadCipher>,
}

impl StateTokenCodec {
    pub(crate) fn new(key_provider: Arc<dyn StateKeyProvider>) -> Self {
        Self {
            key_provider,
            cipher: OnceCell::new(),
        }
    }

    /// Encrypts `value` to a token that is valid only for the same `purpose`, and only for
    /// `lifetime`. Fails if the key cannot be loaded.
    pub(crate) async fn encrypt_token(
        &self,
        value: &impl Serialize,
        purpose: &str,
        lifetime: Duration,
    ) -> Result<String, RpcError> {
        let expiry = (get_unix_time() + lifetime).as_secs();
        let plaintext = serde_json::to_vec(&(expiry, value)).map_err(RpcError::internal_error)?;
        let cipher = self.get_cipher().await?;
        let ciphertext = cipher
            .encrypt(purpose, plaintext)
            .map_err(RpcError::internal_error)?;
        Ok(BASE64_URL_SAFE_NO_PAD.encode(ciphertext))
    }

    /// Returns the value in `token`, or `None` if the token was modified, has expired, or was
    /// encrypted for another `purpose`. Fails if the key cannot be loaded.
    pub(crate) async fn decrypt_token<T: DeserializeOwned>(
        &self,
        token: &str,
        purpose: &str,
    ) -> Result<Option<T>, RpcError> {
        let cipher = self.get_cipher().await?;
        Ok(decrypt_unexpired_value(cipher, token, purpose))
    }

    async fn get_cipher(&self) -> Result<&AeadCipher, RpcError> {
        let load_cipher = async || {
            let key = self.key_provider.load_state_key().await?;
            AeadCipher::new_aes_gcm_siv(&key)
        };
        self.cipher
            .get_or_try_init(load_cipher)
            .await
            .map_err(|error| {
                tracing::warn!(
                    target: "wasmpane::mcp",
                    "cannot load the key that encrypts request state: {error:#}"
                );
                RpcError::internal_error("the server's store is unavailable; try again")
            })
    }
}

fn decrypt_unexpired_value<T: DeserializeOwned>(
    cipher: &AeadCipher,
    token: &str,
    purpose: &str,
) -> Option<T> {
    let mut buffer = BASE64_URL_SAFE_NO_PAD.decode(token).ok()?;
    let plaintext = cipher.decrypt_in_place(purpose, &mut buffer)?;
    let (expiry, value): (u64, T) = serde_json::from_slice(plaintext).ok()?;
    (get_unix_time().as_secs() < expiry).then_some(value)
}

fn get_unix_time() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    struct FixedKeyProvider;

    #[async_trait::async_trait]
    impl StateKeyProvider for FixedKeyProvider {
        async fn load_state_key(&self) -> anyhow::Result<[u8; 32]> {
            Ok([1; 32])
        }
    }

    #[tokio::test]
    async fn decrypts_only_for_the_same_purpose_and_before_expiry() {
        let codec = StateTokenCodec::new(Arc::new(FixedKeyProvider));
        let valid = codec
            .encrypt_token(&7, "a", Duration::from_secs(600))
            .await
            .unwrap();
        let expired = codec.encrypt_token(&7, "a", Duration::ZERO).await.unwrap();
        assert_eq!(codec.decrypt_token(&valid, "a").await.unwrap(), Some(7));
        assert_eq!(codec.decrypt_token::<u8>(&valid, "b").await.unwrap(), None);
        assert_eq!(
            codec.decrypt_token::<u8>(&expired, "a").await.unwrap(),
            None
        );
    }
}
