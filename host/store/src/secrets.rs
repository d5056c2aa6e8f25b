//! Encrypts tenants' secrets with a key that is never in the database or its backups.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, bail, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use wasmpane_model::{AeadCipher, AppId, Digest, Secret, generate_random_bytes};

use crate::rejection::StoreRejection;

/// The variable through which operators set the key. The store only names it in messages.
pub(crate) const KEY_VARIABLE_NAME: &str = "WASMPANE_SECRET_KEY";
const KEY_FILE_NAME: &str = "secret.key";
const MIN_KEY_TEXT_BYTES: usize = 32;

/// The base64 ciphertext of a secret setting. It is bound to its tenant, app and setting name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EncryptedSecret(String);

impl EncryptedSecret {
    pub(crate) fn size_bytes(&self) -> usize {
        self.0.len()
    }
}

/// Finds the key of all stored secrets.
#[derive(Clone)]
pub struct SecretKeySource {
    configured_key: Option<Secret>,
    /// The directory of the SQLite database. Replicas on PostgreSQL share no directory.
    key_directory: Option<PathBuf>,
}

impl SecretKeySource {
    pub(crate) fn new(configured_key: Option<String>, key_directory: Option<&Path>) -> Self {
        Self {
            configured_key: configured_key.as_deref().map(Secret::new),
            key_directory: key_directory.map(Path::to_path_buf),
        }
    }

    /// Returns the cipher for the configured key. Without one, SQLite uses the file `secret.key`
    /// beside the database, and creates that file on first use.
    ///
    /// # Errors
    ///
    /// Fails with [`StoreRejection::Conflict`] if the key is shorter than 32 bytes, or if the
    /// backend is PostgreSQL and no key is configured.
    pub fn load_cipher(&self) -> anyhow::Result<SecretCipher> {
        let Some(key_text) = self.load_key_text()? else {
            bail!(StoreRejection::Conflict(format!(
                "secrets are disabled until the operator sets {KEY_VARIABLE_NAME} on every replica"
            )));
        };
        SecretCipher::from_key_text(key_text.expose_secret())
    }

    /// Returns `None` if the backend is PostgreSQL and no key is configured.
    pub(crate) fn load_key_text(&self) -> anyhow::Result<Option<Secret>> {
        if self.configured_key.is_some() {
            return Ok(self.configured_key.clone());
        }
        let Some(directory) = &self.key_directory else {
            return Ok(None);
        };
        let key_text = read_or_create_key_file(directory)
            .with_context(|| format!("cannot use {KEY_FILE_NAME}"))?;
        Ok(Some(Secret::new(&key_text)))
    }
}

fn read_or_create_key_file(directory: &Path) -> io::Result<String> {
    let path = directory.join(KEY_FILE_NAME);
    if !path.exists() {
        let mut file = NamedTempFile::new_in(directory)?;
        writeln!(file, "{}", hex::encode(generate_random_bytes::<32>()))?;
        file.as_file().sync_all()?;
        // If several processes race, one rename succeeds and all of them read that key below.
        let _ = file.persist_noclobber(&path);
        // The directory entry must be durable before anything that the key encrypts.
        #[cfg(unix)]
        fs::File::open(directory)?.sync_all()?;
    }
    fs::read_to_string(path)
}

/// Encrypts and decrypts secret settings with AES-256-GCM.
pub struct SecretCipher(AeadCipher);

impl SecretCipher {
    /// Derives the key as the SHA-256 digest of `key_text` without surrounding whitespace.
    pub(crate) fn from_key_text(key_text: &str) -> anyhow::Result<Self> {
        let key_text = key_text.trim();
        ensure!(
            key_text.len() >= MIN_KEY_TEXT_BYTES,
            StoreRejection::Conflict(format!(
                "{KEY_VARIABLE_NAME} is too short: it needs at least {MIN_KEY_TEXT_BYTES} bytes; \
                 generate one with `openssl rand -hex 32`"
            ))
        );
        let key = Digest::compute(key_text);
        Ok(Self(AeadCipher::new_aes_gcm(key.as_ref())?))
    }

    /// Encrypts `value` for the setting `name` of `app`.
    pub fn encrypt_secret(
        &self,
        app: &AppId,
        name: &str,
        value: &str,
    ) -> anyhow::Result<EncryptedSecret> {
        let associated_data = format_associated_data(app, name);
        let ciphertext = self.0.encrypt(&associated_data, value.into())?;
        Ok(EncryptedSecret(BASE64_STANDARD.encode(ciphertext)))
    }

    /// Decrypts the setting `name` of `app`.
    ///
    /// # Errors
    ///
    /// Fails if `secret` was modified, or was encrypted with another key or for another setting.
    pub fn decrypt_secret(
        &self,
        app: &AppId,
        name: &str,
        secret: &EncryptedSecret,
    ) -> anyhow::Result<Secret> {
        self.try_decrypt(&format_associated_data(app, name), secret)
            .with_context(|| {
                format!(
                    "the secret {name} was stored under another {KEY_VARIABLE_NAME}; set it again"
                )
            })
    }

    fn try_decrypt(&self, associated_data: &str, secret: &EncryptedSecret) -> Option<Secret> {
        let mut buffer = BASE64_STANDARD.decode(&secret.0).ok()?;
        let plaintext = self.0.decrypt_in_place(associated_data, &mut buffer)?;
        Some(Secret::new(str::from_utf8(plaintext).ok()?))
    }
}

/// Returns the AEAD associated data that binds a ciphertext to one setting of one app.
fn format_associated_data(app: &AppId, name: &str) -> String {
    format!("{}/{}/{name}", app.tenant, app.name)
}
