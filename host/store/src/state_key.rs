//! The key that encrypts the state that clients carry from one request to the next.

use std::sync::Arc;

use async_trait::async_trait;
use wasmpane_model::{Digest, generate_random_bytes, services::StateKeyProvider};

use crate::{
    database::{LazyDatabase, SqlStatement},
    secrets::{KEY_VARIABLE_NAME, SecretKeySource},
};

/// Separates this key from any other that is derived from the secret key.
const DERIVATION_LABEL: &[u8] = b"wasmpane request state key\0";

/// Derives the key from the secret key and a stored salt. Every replica gets the same key, and the
/// database and its backups do not reveal it.
pub(crate) struct StateKeyRepository {
    database: Arc<LazyDatabase>,
    secret_keys: SecretKeySource,
}

impl StateKeyRepository {
    pub(crate) fn new(database: Arc<LazyDatabase>, secret_keys: SecretKeySource) -> Self {
        Self {
            database,
            secret_keys,
        }
    }

    /// Generates the salt on first use.
    async fn load_salt(&self) -> anyhow::Result<Vec<u8>> {
        // On a conflict, the no-op update makes `RETURNING` yield the existing salt.
        let sql = "INSERT INTO state_key_salts VALUES (1, $1)
                   ON CONFLICT (id) DO UPDATE SET salt = state_key_salts.salt RETURNING salt";
        let candidate_salt = generate_random_bytes::<32>();
        let mut transaction = self.database.begin_transaction().await?;
        let (salt,) = SqlStatement::new(sql)
            .bind_bytes(&candidate_salt)
            .fetch_one(&mut transaction)
            .await?;
        transaction.commit().await?;
        Ok(salt)
    }
}

#[async_trait]
impl StateKeyProvider for StateKeyRepository {
    async fn load_state_key(&self) -> anyhow::Result<[u8; 32]> {
        let mut key_material = [DERIVATION_LABEL, &self.load_salt().await?].concat();
        match self.secret_keys.load_key_text()? {
            Some(key_text) => key_material.extend(key_text.expose_secret().trim().as_bytes()),
            // Replicas without a secret key share nothing but the database.
            None => tracing::warn!(
                "whoever can read the database can forge request state and session IDs; set \
                 {KEY_VARIABLE_NAME} on every replica"
            ),
        }
        Ok(Digest::compute(key_material).as_ref().try_into()?)
    }
}
