//! Temporary databases and helpers that the store's tests share.

use std::{
    io::{BufRead, BufReader},
    path::Path,
    process::{Child, Command, Stdio},
};

use tempfile::TempDir;
use wasmpane_model::{AppId, TenantId, TenantQuotas, ValidatedName, services::BucketId};

use crate::{
    database::{LazyDatabase, PostgresLimits, SqlStatement},
    deployments::{Deployment, DeploymentUpdate},
    store::{Store, StoreOptions},
    tenants::TenantRecord,
};

pub(super) const ACTOR: &str = "test";

const POSTGRES_SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/support/postgres");

/// A temporary database. Each store that is opened on it represents one process.
pub(super) struct TestDatabase {
    url: Option<String>,
    postgres_process: Option<Child>,
    directory: TempDir,
}

impl TestDatabase {
    pub(super) fn create_sqlite() -> Self {
        // The path has characters that are special in a URL.
        let directory = TempDir::with_prefix("a b?c%20#").unwrap();
        Self {
            url: None,
            postgres_process: None,
            directory,
        }
    }

    pub(super) fn start_postgres() -> Self {
        let directory = TempDir::new().unwrap();
        let mut process = Command::new(POSTGRES_SCRIPT)
            .arg(directory.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut output_lines = BufReader::new(process.stdout.take().unwrap()).lines();
        let url = output_lines.next().expect("PostgreSQL did not start");
        Self {
            url: Some(url.unwrap()),
            postgres_process: Some(process),
            directory,
        }
    }

    pub(super) fn directory(&self) -> &Path {
        self.directory.path()
    }

    pub(super) fn open_store(&self) -> Store {
        let mut options = StoreOptions::new(self.directory());
        options.database_url = self.url.clone();
        Store::open(options).unwrap()
    }

    /// Opens a store and adds the tenants `a` and `b`.
    pub(super) async fn open_store_with_tenants(&self) -> Store {
        let store = self.open_store();
        for name in ["a", "b"] {
            store
                .tenants()
                .add_tenant(&parse_name(name), &TenantRecord::default(), ACTOR)
                .await
                .unwrap();
        }
        store
    }

    pub(super) fn open_database(&self) -> LazyDatabase {
        let limits = PostgresLimits::default();
        LazyDatabase::new(self.directory(), self.url.as_deref(), limits).unwrap()
    }

    /// Returns the result of `sql`, which selects one integer.
    pub(super) async fn select_integer(&self, sql: &'static str) -> i64 {
        let database = self.open_database();
        let mut transaction = database.begin_transaction().await.unwrap();
        let row: anyhow::Result<(i64,)> = SqlStatement::new(sql).fetch_one(&mut transaction).await;
        transaction.commit().await.unwrap();
        row.unwrap().0
    }

    /// Runs and commits `statement` without going through a repository.
    pub(super) async fn execute_statement(&self, statement: SqlStatement<'_>) {
        let database = self.open_database();
        let mut transaction = database.begin_transaction().await.unwrap();
        statement.execute(&mut transaction).await.unwrap();
        transaction.commit().await.unwrap();
    }
}

impl Drop for TestDatabase {
    fn drop(&mut self) {
        if let Some(process) = &mut self.postgres_process {
            // `wait` closes the script's standard input, which stops the server.
            let _ = process.wait();
        }
    }
}

pub(super) fn parse_name(name: &str) -> ValidatedName {
    name.parse().unwrap()
}

/// Returns the ID that [`TestDatabase::open_store_with_tenants`] gives to `tenant`.
pub(super) fn get_tenant_id(tenant: &str) -> TenantId {
    match tenant {
        "a" => TenantId(1),
        "b" => TenantId(2),
        _ => TenantId::default(),
    }
}

pub(crate) fn build_app_id(tenant: &str, name: &str, source: &str) -> AppId {
    AppId {
        tenant: parse_name(tenant),
        tenant_id: get_tenant_id(tenant),
        name: parse_name(name),
        source: source.into(),
    }
}

/// Returns the shared bucket of `app`, with a quota that no test reaches.
pub(super) fn build_app_bucket(app: &AppId) -> BucketId<'_> {
    BucketId {
        app,
        user: None,
        quota_bytes: 64 << 20,
    }
}

/// Deploys `wasm` as the next version of the app `name`. Returns the saved record.
pub(super) async fn deploy_component(
    store: &Store,
    tenant: &str,
    name: &str,
    wasm: &str,
    quotas: &TenantQuotas,
) -> anyhow::Result<Deployment> {
    let tenant = parse_name(tenant);
    let deployments = store.deployments().list_deployments(&tenant).await?;
    let mut deployment = deployments
        .into_iter()
        .find(|deployment| &*deployment.name == name)
        .unwrap_or_else(|| Deployment::new(parse_name(name)));
    let component = store.components().stage_component(wasm.into());
    deployment.add_version(&component);
    let update = DeploymentUpdate {
        tenant: &tenant,
        tenant_id: get_tenant_id(&tenant),
        may_adopt_data: false,
        deployment: &deployment,
        component: Some(&component),
        quotas,
        actor: ACTOR,
        action: "deploy",
    };
    store.deployments().save_deployment(update).await
}

/// Saves `deployment` without a new component.
pub(super) async fn save_record(
    store: &Store,
    tenant: &str,
    deployment: &Deployment,
    quotas: &TenantQuotas,
) -> anyhow::Result<()> {
    let update = DeploymentUpdate {
        tenant: &parse_name(tenant),
        tenant_id: get_tenant_id(tenant),
        may_adopt_data: false,
        deployment,
        component: None,
        quotas,
        actor: ACTOR,
        action: "configure",
    };
    store.deployments().save_deployment(update).await?;
    Ok(())
}

/// Defines a test on SQLite and a test on PostgreSQL for each named `async fn(&TestDatabase)`.
macro_rules! test_on_both_databases {
    ($($test:ident),* $(,)?) => {
        $(mod $test {
            use crate::tests::support::TestDatabase;

            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn on_sqlite() {
                super::$test(&TestDatabase::create_sqlite()).await;
            }

            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            #[cfg_attr(not(feature = "postgres"), ignore = "needs the feature `postgres`")]
            async fn on_postgres() {
                super::$test(&TestDatabase::start_postgres()).await;
            }
        })*
    };
}
pub(super) use test_on_both_databases;
