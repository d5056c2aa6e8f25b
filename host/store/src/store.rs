//! Builds the repositories on one database, and gives access to them.

use std::{fmt, path::PathBuf, sync::Arc};

use wasmpane_model::services::{ComponentStore, KeyValueStore, StateKeyProvider};

use crate::{
    api_keys::ApiKeyRepository,
    app_data::AppDataRepository,
    app_logs::AppLogRepository,
    audit_log::AuditLog,
    changes::ChangeFeed,
    components::ComponentRepository,
    database::{LazyDatabase, PostgresLimits},
    deployments::DeploymentRepository,
    key_values::KeyValueRepository,
    secrets::SecretKeySource,
    state_key::StateKeyRepository,
    tenants::TenantRepository,
    usage::UsageRepository,
};

/// The parameters of [`Store::open`].
#[derive(Clone)]
pub struct StoreOptions {
    /// The directory of the SQLite database and its `secret.key`. Unused with `database_url`.
    pub data_directory: PathBuf,
    /// A PostgreSQL URL. `None` selects SQLite.
    pub database_url: Option<String>,
    /// The limits of the connections to `database_url`.
    pub postgres_limits: PostgresLimits,
    /// The text, at least 32 bytes long, from which the keys of tenants' secrets and of request
    /// state are derived. With `None`, SQLite uses the file `secret.key`, and PostgreSQL rejects
    /// secrets.
    pub secret_key: Option<String>,
}

impl StoreOptions {
    /// Returns the options for an SQLite database in `data_directory`.
    pub fn new(data_directory: impl Into<PathBuf>) -> Self {
        Self {
            data_directory: data_directory.into(),
            database_url: None,
            postgres_limits: PostgresLimits::default(),
            secret_key: None,
        }
    }
}

impl fmt::Debug for StoreOptions {
    /// Omits `database_url` and `secret_key`, which hold credentials.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("StoreOptions")
            .field("data_directory", &self.data_directory)
            .finish_non_exhaustive()
    }
}

/// A handle to the database. Clones are cheap and share their connections.
#[derive(Clone)]
pub struct Store(Arc<StoreRepositories>);

struct StoreRepositories {
    api_keys: ApiKeyRepository,
    app_data: AppDataRepository,
    app_logs: AppLogRepository,
    audit_log: AuditLog,
    changes: ChangeFeed,
    components: Arc<ComponentRepository>,
    deployments: DeploymentRepository,
    key_values: Arc<KeyValueRepository>,
    secret_keys: SecretKeySource,
    state_key: Arc<StateKeyRepository>,
    tenants: TenantRepository,
    usage: UsageRepository,
}

impl Store {
    /// Creates a handle. The first operation on it opens and migrates the database.
    ///
    /// # Errors
    ///
    /// Fails if `options.database_url` is not a supported PostgreSQL URL, or if it is set and the
    /// cargo feature `postgres` is disabled.
    pub fn open(options: StoreOptions) -> anyhow::Result<Self> {
        let database_url = options.database_url.as_deref();
        let database = Arc::new(LazyDatabase::new(
            &options.data_directory,
            database_url,
            options.postgres_limits,
        )?);
        let secret_keys = SecretKeySource::new(options.secret_key, database.get_sqlite_directory());
        let changes = ChangeFeed::new(database.clone());
        let audit_log = AuditLog::new(database.clone(), changes.clone());
        Ok(Self(Arc::new(StoreRepositories {
            api_keys: ApiKeyRepository::new(database.clone(), audit_log.clone()),
            app_data: AppDataRepository::new(database.clone(), audit_log.clone()),
            app_logs: AppLogRepository::new(database.clone()),
            components: Arc::new(ComponentRepository::new(database.clone())),
            deployments: DeploymentRepository::new(database.clone(), audit_log.clone()),
            key_values: Arc::new(KeyValueRepository::new(database.clone())),
            state_key: Arc::new(StateKeyRepository::new(
                database.clone(),
                secret_keys.clone(),
            )),
            tenants: TenantRepository::new(database.clone(), audit_log.clone()),
            usage: UsageRepository::new(database),
            audit_log,
            changes,
            secret_keys,
        })))
    }

    /// The API keys of all tenants.
    pub fn api_keys(&self) -> &ApiKeyRepository {
        &self.0.api_keys
    }

    /// Bulk operations on all the data of an app.
    pub fn app_data(&self) -> &AppDataRepository {
        &self.0.app_data
    }

    /// The latest log lines of deployed apps.
    pub fn app_logs(&self) -> &AppLogRepository {
        &self.0.app_logs
    }

    /// The record of administrative actions.
    pub fn audit_log(&self) -> &AuditLog {
        &self.0.audit_log
    }

    /// The notifications between the processes that share the database.
    pub fn changes(&self) -> &ChangeFeed {
        &self.0.changes
    }

    /// The bytes of deployed components.
    pub fn components(&self) -> &ComponentRepository {
        &self.0.components
    }

    /// The apps that tenants have deployed.
    pub fn deployments(&self) -> &DeploymentRepository {
        &self.0.deployments
    }

    /// The entries that apps read and write.
    pub fn key_values(&self) -> &KeyValueRepository {
        &self.0.key_values
    }

    /// The source of the key that encrypts tenants' secrets.
    pub fn secret_keys(&self) -> &SecretKeySource {
        &self.0.secret_keys
    }

    /// The tenants other than the default tenant.
    pub fn tenants(&self) -> &TenantRepository {
        &self.0.tenants
    }

    /// The daily usage totals.
    pub fn usage(&self) -> &UsageRepository {
        &self.0.usage
    }

    /// Returns [`Self::key_values`] as the trait object that the runtime uses.
    pub fn to_key_value_store(&self) -> Arc<dyn KeyValueStore> {
        self.0.key_values.clone()
    }

    /// Returns [`Self::components`] as the trait object that the runtime uses.
    pub fn to_component_store(&self) -> Arc<dyn ComponentStore> {
        self.0.components.clone()
    }

    /// Returns the provider of the key that encrypts MCP request state.
    pub fn to_state_key_provider(&self) -> Arc<dyn StateKeyProvider> {
        self.0.state_key.clone()
    }
}
