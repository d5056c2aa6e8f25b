//! Authenticated encryption that binds each ciphertext to a purpose.

use aws_lc_rs::aead::{AES_256_GCM, AES_256_GCM_SIV, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};

/// A key for authenticated encryption with associated data (AEAD).
///
/// An encrypted message consists of a random nonce, the ciphertext and the authentication tag.
pub struct AeadCipher(RandomizedNonceKey);

impl AeadCipher {
    /// Creates an AES-256-GCM cipher. Fails unless `key` has 32 bytes.
    pub fn new_aes_gcm(key: &[u8]) -> anyhow::Result<Self> {
        Ok(Self(RandomizedNonceKey::new(&AES_256_GCM, key)?))
    }

    /// Creates an AES-256-GCM-SIV cipher, which tolerates a repeated nonce. Fails unless `key` has
    /// 32 bytes.
    pub fn new_aes_gcm_siv(key: &[u8]) -> anyhow::Result<Self> {
        Ok(Self(RandomizedNonceKey::new(&AES_256_GCM_SIV, key)?))
    }

    /// Encrypts `plaintext`. `purpose` is the associated data, so decryption requires the same one.
    pub fn encrypt(&self, purpose: &str, plaintext: Vec<u8>) -> anyhow::Result<Vec<u8>> {
        let mut buffer = plaintext;
        let nonce = self
            .0
            .seal_in_place_append_tag(Aad::from(purpose), &mut buffer)?;
        Ok([nonce.as_ref().as_slice(), &buffer].concat())
    }

    /// Decrypts `message` within its own buffer, and returns the plaintext.
    ///
    /// Returns `None` if `message` was modified, or was encrypted with another key or `purpose`.
    pub fn decrypt_in_place<'a>(&self, purpose: &str, message: &'a mut [u8]) -> Option<&'a [u8]> {
        let (nonce, ciphertext) = message.split_first_chunk_mut::<NONCE_LEN>()?;
        let plaintext = self
            .0
            .open_in_place(Nonce::from(&*nonce), Aad::from(purpose), ciphertext)
            .ok()?;
        Some(plaintext)
    }
}
