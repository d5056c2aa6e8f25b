//! API keys. A key has 256 random bits, so its unsalted SHA-256 hash is safe to store and fast to
//! look up.

use std::sync::Arc;

use anyhow::ensure;
use serde::{Deserialize, Serialize};
use wasmpane_model::{Digest, Secret, Subject, TenantName, generate_random_bytes, validate_scope};

use crate::{
    audit_log::AuditLog,
    changes::TenantChange,
    database::{LazyDatabase, SqlStatement},
    rejection::StoreRejection,
    tenants::ensure_tenant_exists,
    timestamp::Timestamp,
};

/// How many leading hexadecimal digits of a key's hash form its identifier.
const KEY_ID_LENGTH: usize = 12;

/// The metadata of an API key. The key itself is never stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ApiKey {
    /// The first 12 hexadecimal digits of the key's hash.
    pub id: String,
    /// The name of the subject that the key authenticates.
    pub subject: String,
    /// The scopes that the key grants.
    pub scopes: Vec<String>,
    /// When the key was created.
    pub created: Timestamp,
}

impl ApiKey {
    /// The prefix of every key, by which people and secret scanners recognize one.
    pub const PREFIX: &str = "wpk_";
}

impl From<ApiKey> for Subject {
    /// All keys have the same issuer, so a subject keeps its data when its key is replaced.
    fn from(key: ApiKey) -> Self {
        Self {
            issuer: Self::API_KEY_ISSUER.into(),
            name: key.subject,
            scopes: key.scopes,
        }
    }
}

/// The API keys of all tenants.
pub struct ApiKeyRepository {
    database: Arc<LazyDatabase>,
    audit_log: AuditLog,
}

impl ApiKeyRepository {
    pub(crate) fn new(database: Arc<LazyDatabase>, audit_log: AuditLog) -> Self {
        Self {
            database,
            audit_log,
        }
    }

    /// Creates a key for `subject` and returns its text, which cannot be retrieved later.
    ///
    /// # Errors
    ///
    /// Fails if `subject` or one of `scopes` is invalid, and with [`StoreRejection::NotFound`] if
    /// `tenant` does not exist.
    pub async fn add_key(
        &self,
        tenant: &TenantName,
        subject: &str,
        scopes: &[String],
        actor: &str,
    ) -> anyhow::Result<Secret> {
        Subject::validate_name(subject)?;
        for scope in scopes {
            ensure!(
                !scope.contains([',', ' ']),
                "{scope:?} is not a scope; give each one, such as `notes:write`, its own --scope"
            );
            validate_scope(scope)?;
        }

        let random_digits = hex::encode(generate_random_bytes::<32>());
        let key_text = format!("{}{random_digits}", ApiKey::PREFIX);
        let hash = Digest::compute(&key_text).to_string();
        let id = &hash[..KEY_ID_LENGTH];
        let metadata = ApiKey {
            id: id.into(),
            subject: subject.into(),
            scopes: scopes.into(),
            created: Timestamp::now(),
        };

        let action = format!("add key {id} for {subject:?} with scopes {scopes:?}");
        let mut transaction = self
            .audit_log
            .begin_transaction(tenant, actor, &action, TenantChange::Access)
            .await?;
        if !tenant.is_default_tenant() {
            ensure_tenant_exists(&mut transaction, tenant).await?;
        }
        SqlStatement::new("INSERT INTO api_keys VALUES ($1, $2, $3)")
            .bind_text(&hash)
            .bind_text(tenant)
            .bind_text(&serde_json::to_string(&metadata)?)
            .execute(&mut transaction)
            .await?;
        transaction.commit().await?;
        Ok(Secret::new(&key_text))
    }

    /// Returns the key of `tenant` whose text has the digest `hash`.
    pub async fn find_key(
        &self,
        tenant: &TenantName,
        hash: &Digest,
    ) -> anyhow::Result<Option<ApiKey>> {
        if !self.database.is_created() {
            return Ok(None);
        }
        let sql = "SELECT json FROM api_keys WHERE hash = $1 AND tenant = $2";
        let mut keys = SqlStatement::new(sql)
            .bind_text(&hash.to_string())
            .bind_text(tenant)
            .fetch_json(&mut self.database.acquire_reader().await?)
            .await?;
        Ok(keys.pop())
    }

    /// Returns whether `tenant` has at least one key.
    pub async fn has_keys(&self, tenant: &TenantName) -> anyhow::Result<bool> {
        if !self.database.is_created() {
            return Ok(false);
        }
        SqlStatement::new("SELECT 1 FROM api_keys WHERE tenant = $1 LIMIT 1")
            .bind_text(tenant)
            .has_rows(&mut self.database.acquire_reader().await?)
            .await
    }

    /// Returns all keys of `tenant`, oldest first.
    pub async fn list_keys(&self, tenant: &TenantName) -> anyhow::Result<Vec<ApiKey>> {
        if !self.database.is_created() {
            return Ok(Vec::new());
        }
        let mut keys = SqlStatement::new("SELECT json FROM api_keys WHERE tenant = $1")
            .bind_text(tenant)
            .fetch_json::<ApiKey>(&mut self.database.acquire_reader().await?)
            .await?;
        keys.sort_by_key(|key| key.created.as_unix_millis());
        Ok(keys)
    }

    /// Deletes the key that `id_or_key` identifies: either its [`ApiKey::id`] or its full text.
    ///
    /// # Errors
    ///
    /// Fails with [`StoreRejection::NotFound`] if `tenant` has no such key.
    pub async fn revoke_key(
        &self,
        tenant: &TenantName,
        id_or_key: &str,
        actor: &str,
    ) -> anyhow::Result<()> {
        let hash = Digest::compute(id_or_key).to_string();
        let id = if id_or_key.starts_with(ApiKey::PREFIX) {
            &hash[..KEY_ID_LENGTH]
        } else {
            id_or_key
        };
        let action = format!("revoke key {id}");
        let mut transaction = self
            .audit_log
            .begin_transaction(tenant, actor, &action, TenantChange::Access)
            .await?;
        let sql = "DELETE FROM api_keys
                   WHERE tenant = $1 AND substr(hash, 1, CAST($2 AS INTEGER)) = $3";
        let deleted_count = SqlStatement::new(sql)
            .bind_text(tenant)
            .bind_integer(KEY_ID_LENGTH as i64)
            .bind_text(id)
            .execute(&mut transaction)
            .await?;
        ensure!(
            deleted_count > 0,
            StoreRejection::NotFound(format!(
                "{tenant} has no key {id:?}; see `wasmpane key list --tenant {tenant}`"
            ))
        );
        transaction.commit().await
    }
}
