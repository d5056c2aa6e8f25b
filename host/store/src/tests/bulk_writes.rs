//! Tests of the operations that write in chunks, including their interruption by a crash.

use wasmpane_model::{
    AppId, Digest, TenantQuotas,
    services::{BucketId, ComponentStore, KeyValueStore},
};

use crate::{
    database::SqlStatement,
    export_format::ExportedEntry,
    garbage::{MAX_CHUNK_BYTES, MAX_CHUNK_ROWS, StagedRowSet, collect_garbage},
    import::stage_entries,
    store::Store,
    tests::support::{
        ACTOR, TestDatabase, build_app_bucket, build_app_id, deploy_component, parse_name,
        test_on_both_databases,
    },
};

test_on_both_databases!(
    any_operation_completes_a_published_import,
    an_unpublished_import_is_invisible_and_expires,
    removing_a_tenant_deletes_every_chunk,
);

const ENTRY_COUNT: usize = MAX_CHUNK_ROWS + 100;
const COUNT_BULK_ROWS: &str = "
    SELECT (SELECT count(*) FROM entries) + (SELECT count(*) FROM user_buckets)
      + (SELECT count(*) FROM import_entries) + (SELECT count(*) FROM component_chunks)
      + (SELECT count(*) FROM garbage)";

/// Returns entries of one user with the keys `000`, `001`, ... and the value `new`.
fn build_entries() -> Vec<ExportedEntry> {
    let build_entry = |index| ExportedEntry {
        owner: "key#é".into(),
        key: format!("{index:03}"),
        value: b"new".into(),
    };
    (0..ENTRY_COUNT).map(build_entry).collect()
}

fn build_user_bucket(app: &AppId) -> BucketId<'_> {
    BucketId {
        user: Some("key#é"),
        ..build_app_bucket(app)
    }
}

/// Leaves the state of an importer that crashed immediately after publishing.
async fn publish_without_merging(database: &TestDatabase, store: &Store, app: &AppId) {
    let staged = StagedRowSet::begin_staging(&database.open_database()).await;
    store
        .app_data()
        .publish_import(app, &staged.unwrap(), build_entries(), ACTOR)
        .await
        .unwrap();
}

async fn any_operation_completes_a_published_import(database: &TestDatabase) {
    let store = database.open_store_with_tenants().await;
    let key_values = store.key_values();
    let app = build_app_id("a", "notes", "upload");
    let bucket = build_user_bucket(&app);
    for key in ["599", "kept"] {
        let result = key_values
            .set_value(&bucket, key, Some(b"older".into()))
            .await;
        assert_eq!(result, Ok(()));
    }

    publish_without_merging(database, &store, &app).await;
    assert_eq!(
        key_values.get_value(&bucket, "599").await,
        Ok(Some(b"new".into()))
    );

    publish_without_merging(database, &store, &app).await;
    let page = key_values.scan_entries(&bucket, "", None, 1000).await;
    assert_eq!(page.unwrap().len(), ENTRY_COUNT + 1);

    publish_without_merging(database, &store, &app).await;
    let mut export = Vec::new();
    store
        .app_data()
        .export_data(&app, &mut export)
        .await
        .unwrap();
    assert_eq!(
        str::from_utf8(&export).unwrap().lines().count(),
        ENTRY_COUNT + 1
    );

    publish_without_merging(database, &store, &app).await;
    key_values.set_value(&bucket, "599", None).await.unwrap();
    assert_eq!(key_values.get_value(&bucket, "599").await, Ok(None));

    let sql = "SELECT CAST(sum(32 + octet_length(owner) + length(key) + length(value)) AS BIGINT)
               FROM entries";
    let actual_bytes = database.select_integer(sql).await;
    for sql in [
        "SELECT bytes FROM namespaces",
        "SELECT bytes FROM user_buckets",
    ] {
        assert_eq!(database.select_integer(sql).await, actual_bytes);
    }
}

async fn an_unpublished_import_is_invisible_and_expires(database: &TestDatabase) {
    let store = database.open_store_with_tenants().await;
    let connections = database.open_database();
    let staged = StagedRowSet::begin_staging(&connections).await.unwrap();
    stage_entries(&connections, &staged, build_entries())
        .await
        .unwrap();
    assert_eq!(
        store.app_data().list_apps(&parse_name("a")).await.unwrap(),
        []
    );
    collect_garbage(&connections).await;
    assert_eq!(
        database.select_integer(COUNT_BULK_ROWS).await,
        ENTRY_COUNT as i64 + 1
    );

    let expire = SqlStatement::new("UPDATE garbage SET expires = 1");
    database.execute_statement(expire).await;
    collect_garbage(&connections).await;
    assert_eq!(database.select_integer(COUNT_BULK_ROWS).await, 0);
    let mut transaction = connections.begin_transaction().await.unwrap();
    assert!(staged.publish_rows(&mut transaction).await.is_err());
}

async fn removing_a_tenant_deletes_every_chunk(database: &TestDatabase) {
    let store = database.open_store_with_tenants().await;
    let wasm = "seven b".repeat(MAX_CHUNK_BYTES / 3);
    for name in ["notes", "copy"] {
        deploy_component(&store, "a", name, &wasm, &TenantQuotas::DEFAULTS)
            .await
            .unwrap();
    }
    let loaded = store
        .components()
        .load_component(&Digest::compute(&wasm))
        .await;
    assert!(loaded.unwrap() == wasm.as_bytes());

    let app = build_app_id("a", "notes", "upload");
    publish_without_merging(database, &store, &app).await;
    store
        .key_values()
        .get_value(&build_user_bucket(&app), "000")
        .await
        .unwrap();
    publish_without_merging(database, &store, &app).await;

    store
        .tenants()
        .remove_tenant(&app.tenant, ACTOR)
        .await
        .unwrap();
    assert_eq!(database.select_integer(COUNT_BULK_ROWS).await, 0);
}
