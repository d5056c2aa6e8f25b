//! Tests of opening, migrating and committing to the database.

use futures_util::future::join_all;
use wasmpane_model::services::KeyValueStore;

use crate::{
    database::SqlStatement,
    store::{Store, StoreOptions},
    tests::support::{TestDatabase, build_app_bucket, build_app_id},
};

#[tokio::test]
async fn reads_create_no_files() {
    let database = TestDatabase::create_sqlite();
    let store = database.open_store();
    let app = build_app_id("a", "notes", "here");
    let bucket = build_app_bucket(&app);
    assert_eq!(store.app_data().list_apps(&app.tenant).await.unwrap(), []);
    assert_eq!(store.key_values().get_value(&bucket, "k").await, Ok(None));
    store
        .changes()
        .create_reader()
        .poll_changes()
        .await
        .unwrap();
    assert_eq!(database.directory().read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn the_schema_of_a_newer_release_is_rejected() {
    let database = TestDatabase::create_sqlite();
    let statement = SqlStatement::new("INSERT INTO migrations VALUES (1000)");
    database.execute_statement(statement).await;
    let provider = database.open_store().to_state_key_provider();
    let error = provider.load_state_key().await.unwrap_err();
    assert!(format!("{error:#}").contains("a newer wasmpane"));
}

#[test]
fn a_postgres_url_requires_the_cargo_feature() {
    let mut options = StoreOptions::new("unused");
    options.database_url = Some("postgres://localhost/unused".into());
    let error = Store::open(options).err();
    if cfg!(feature = "postgres") {
        assert!(error.is_none());
    } else {
        assert!(error.unwrap().to_string().contains("feature `postgres`"));
    }
}

#[tokio::test]
async fn sqlite_flushes_each_commit_to_the_disk() {
    const SYNCHRONOUS_FULL: i64 = 2;
    let database = TestDatabase::create_sqlite();
    assert_eq!(
        database.select_integer("PRAGMA synchronous").await,
        SYNCHRONOUS_FULL
    );
}

/// Counts the frames of SQLite's write-ahead log that end a transaction.
fn count_commits(database: &TestDatabase) -> usize {
    const LOG_HEADER_BYTES: usize = 32;
    const FRAME_BYTES: usize = 24 + 4096;
    let log = std::fs::read(database.directory().join("wasmpane.db-wal")).unwrap();
    let frames = log[LOG_HEADER_BYTES..].chunks(FRAME_BYTES);
    frames.filter(|frame| frame[4..8] != [0; 4]).count()
}

#[tokio::test]
async fn concurrent_writes_of_different_apps_share_one_sqlite_commit() {
    let database = TestDatabase::create_sqlite();
    let store = database.open_store_with_tenants().await;
    let apps: Vec<_> = (0..20)
        .map(|index| build_app_id(["a", "b"][index % 2], &format!("app-{index}"), "upload"))
        .collect();
    let buckets: Vec<_> = apps.iter().map(build_app_bucket).collect();
    let initial_count = count_commits(&database);

    // The runtime has one thread, so all writes are queued before the commit task runs.
    let writes = buckets
        .iter()
        .map(|bucket| store.key_values().set_value(bucket, "k", Some(vec![1])));
    assert!(join_all(writes).await.iter().all(Result::is_ok));
    assert_eq!(count_commits(&database), initial_count + 1);
}
