//! Tests of app storage.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use wasmpane_model::{
    AppId,
    services::{BucketId, KeyValueStore, StorageError},
};

use crate::{
    store::Store,
    tests::support::{ACTOR, TestDatabase, build_app_bucket, build_app_id, test_on_both_databases},
};

test_on_both_databases!(
    a_bucket_behaves_as_a_sorted_map,
    pages_and_keys_are_bounded,
    buckets_share_only_the_quota,
    concurrent_processes_lose_no_increment,
    data_survives_export_import_and_move,
);

/// Returns up to two characters that SQL or a collation might treat specially.
fn generate_key(random: &mut fastrand::Rng) -> String {
    let characters = ['a', 'B', '\0', '%', '_', '\'', 'é', '\u{10ffff}'];
    let length = random.usize(..3);
    (0..length)
        .map(|_| random.choice(characters).unwrap())
        .collect()
}

fn generate_value(random: &mut fastrand::Rng) -> Option<Vec<u8>> {
    if random.u8(..4) == 0 {
        return None;
    }
    Some(vec![0xff; random.usize(..3)])
}

async fn a_bucket_behaves_as_a_sorted_map(database: &TestDatabase) {
    let store = database.open_store_with_tenants().await;
    let key_values = store.key_values();
    let app = build_app_id("a", "notes", "here");
    let bucket = build_app_bucket(&app);
    let mut model = BTreeMap::<String, Vec<u8>>::new();
    let mut random = fastrand::Rng::with_seed(7);

    for _ in 0..400 {
        let key = generate_key(&mut random);
        let cursor = generate_key(&mut random);
        let value = generate_value(&mut random);
        let expected_value = generate_value(&mut random);
        let is_written = if random.bool() {
            key_values
                .set_value(&bucket, &key, value.clone())
                .await
                .unwrap();
            true
        } else {
            let is_match = model.get(&key) == expected_value.as_ref();
            let result = key_values
                .swap_value(&bucket, &key, expected_value, value.clone())
                .await;
            assert_eq!(result, Ok(is_match));
            is_match
        };
        if is_written {
            match value {
                Some(value) => model.insert(key.clone(), value),
                None => model.remove(&key),
            };
        }
        let stored_value = key_values.get_value(&bucket, &key).await.unwrap();
        assert_eq!(stored_value.as_ref(), model.get(&key));

        let prefix: String = key.chars().take(1).collect();
        let after = random.bool().then_some(cursor.as_str());
        let expected_page: Vec<_> = model
            .clone()
            .into_iter()
            .filter(|(key, _)| key.starts_with(&prefix) && Some(key.as_str()) > after)
            .take(3)
            .collect();
        let page = key_values.scan_entries(&bucket, &prefix, after, 3).await;
        assert_eq!(page.unwrap(), expected_page);
    }

    for key in model.keys() {
        key_values.set_value(&bucket, key, None).await.unwrap();
    }
    let apps_with_data = store.app_data().list_apps(&app.tenant).await.unwrap();
    assert_eq!(apps_with_data, [], "the recorded size returns to zero");
}

async fn pages_and_keys_are_bounded(database: &TestDatabase) {
    let key_values = database
        .open_store_with_tenants()
        .await
        .to_key_value_store();
    let app = build_app_id("a", "notes", "here");
    let bucket = build_app_bucket(&app);
    for key in ["1", "2", "3"] {
        key_values
            .set_value(&bucket, key, Some(vec![0; 3 << 20]))
            .await
            .unwrap();
    }
    let page = key_values.scan_entries(&bucket, "", None, u32::MAX).await;
    assert_eq!(page.unwrap().len(), 2, "a page is bounded in bytes");

    let long_key = "k".repeat(1025);
    let result = key_values.set_value(&bucket, &long_key, Some(vec![])).await;
    assert!(matches!(result, Err(StorageError::Unavailable(_))));
}

async fn buckets_share_only_the_quota(database: &TestDatabase) {
    let key_values = database
        .open_store_with_tenants()
        .await
        .to_key_value_store();
    let app = build_app_id("a", "notes", "here");
    let first_bucket = BucketId {
        app: &app,
        user: Some("key#1"),
        quota_bytes: 1000,
    };
    key_values
        .set_value(&first_bucket, "k", Some(vec![1; 600]))
        .await
        .unwrap();

    for user in [None, Some("key#2")] {
        let bucket = BucketId {
            user,
            ..first_bucket
        };
        let page = key_values.scan_entries(&bucket, "", None, 10).await;
        assert_eq!(page, Ok(vec![]));
        let result = key_values.set_value(&bucket, "k", Some(vec![2; 600])).await;
        assert_eq!(result, Err(StorageError::AppQuotaExceeded));
    }
    for other_app in [
        build_app_id("b", "notes", "here"),
        build_app_id("a", "other", "here"),
        build_app_id("a", "notes", "there"),
    ] {
        let bucket = BucketId {
            app: &other_app,
            ..first_bucket
        };
        assert_eq!(key_values.get_value(&bucket, "k").await, Ok(None));
        key_values
            .set_value(&bucket, "k", Some(vec![2; 600]))
            .await
            .unwrap();
    }
    let value = key_values.get_value(&first_bucket, "k").await;
    assert_eq!(value, Ok(Some(vec![1; 600])));

    let lowered_bucket = BucketId {
        quota_bytes: 10,
        ..first_bucket
    };
    let shrink_result = key_values
        .set_value(&lowered_bucket, "k", Some(vec![1; 500]))
        .await;
    assert_eq!(shrink_result, Ok(()));
    let grow_result = key_values
        .set_value(&lowered_bucket, "k", Some(vec![1; 501]))
        .await;
    assert_eq!(grow_result, Err(StorageError::AppQuotaExceeded));
}

async fn load_state_key(store: &Store) -> [u8; 32] {
    store
        .to_state_key_provider()
        .load_state_key()
        .await
        .unwrap()
}

async fn increment_counter(store: &Store, bucket: &BucketId<'_>) {
    let key_values = store.key_values();
    loop {
        let old_value = key_values.get_value(bucket, "n").await.unwrap();
        let count = old_value.as_ref().map_or(0, |value| value[0]);
        let is_swapped = key_values
            .swap_value(bucket, "n", old_value, Some(vec![count + 1]))
            .await
            .unwrap();
        if is_swapped {
            return;
        }
    }
}

async fn concurrent_processes_lose_no_increment(database: &TestDatabase) {
    // The first operations race to migrate the database and to generate the state key.
    let stores: Vec<Store> = (0..4).map(|_| database.open_store()).collect();
    let state_keys = join_all(stores.iter().map(load_state_key)).await;
    assert!(state_keys.iter().all(|key| *key == state_keys[0]));

    let app = build_app_id("default", "counter", "here");
    let bucket = build_app_bucket(&app);
    let writers = stores.iter().cycle().take(60);
    join_all(writers.map(|store| increment_counter(store, &bucket))).await;
    let key_values = database.open_store().to_key_value_store();
    assert_eq!(key_values.get_value(&bucket, "n").await, Ok(Some(vec![60])));
}

async fn export_to_string(store: &Store, app: &AppId) -> String {
    let mut output = Vec::new();
    store
        .app_data()
        .export_data(app, &mut output)
        .await
        .unwrap();
    String::from_utf8(output).unwrap()
}

async fn data_survives_export_import_and_move(database: &TestDatabase) {
    let store = database.open_store_with_tenants().await;
    let key_values = store.key_values();
    let app_data = store.app_data();
    let original = build_app_id("a", "notes", "original");
    let imported = build_app_id("a", "notes", "imported");
    let moved = build_app_id("a", "notes", "moved");
    let app_bucket = build_app_bucket(&original);
    let user_bucket = BucketId {
        user: Some("local"),
        ..app_bucket
    };
    key_values
        .set_value(&app_bucket, "text", Some("é\n".into()))
        .await
        .unwrap();
    key_values
        .set_value(&user_bucket, "bytes", Some(vec![0, 255]))
        .await
        .unwrap();

    let export = export_to_string(&store, &original).await;
    let entry_count = app_data
        .import_data(&imported, export.as_bytes(), ACTOR)
        .await
        .unwrap();
    assert_eq!(entry_count, 2);

    let error = app_data
        .move_data(&original, &imported, ACTOR)
        .await
        .unwrap_err();
    assert!(error.to_string().contains("has data already"));
    app_data.move_data(&imported, &moved, ACTOR).await.unwrap();
    let sizes = app_data.list_sizes(&original.tenant).await.unwrap();
    let apps: Vec<&AppId> = sizes.iter().map(|size| &size.app).collect();
    assert_eq!(apps, [&moved, &original]);
    assert_eq!(sizes[0].size_bytes, sizes[1].size_bytes);

    app_data.delete_data(&original, ACTOR).await.unwrap();
    assert_eq!(export_to_string(&store, &original).await, "");
    assert_eq!(export_to_string(&store, &imported).await, "");
    assert_eq!(export_to_string(&store, &moved).await, export);
}
