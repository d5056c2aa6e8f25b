//! Tests of tenants and their API keys.

use wasmpane_model::{
    AppId, Digest, TenantQuotas,
    services::{ComponentStore, KeyValueStore},
};

use crate::{
    tenants::TenantRecord,
    tests::support::{
        ACTOR, TestDatabase, build_app_bucket, build_app_id, deploy_component, parse_name,
        test_on_both_databases,
    },
};

test_on_both_databases!(
    keys_are_scoped_to_their_tenant,
    an_issuer_is_shared_only_if_another_tenant_has_exactly_that_issuer,
    a_recreated_tenant_inherits_nothing,
);

async fn keys_are_scoped_to_their_tenant(database: &TestDatabase) {
    let store = database.open_store_with_tenants().await;
    let api_keys = store.api_keys();
    let tenant = parse_name("a");
    let other_tenant = parse_name("b");

    let key = api_keys.add_key(&tenant, "one", &[], ACTOR).await.unwrap();
    let key = key.expose_secret();
    let hash = Digest::compute(key);
    let metadata = api_keys.find_key(&tenant, &hash).await.unwrap().unwrap();
    assert_eq!(metadata.subject, "one");
    assert_eq!(api_keys.find_key(&other_tenant, &hash).await.unwrap(), None);
    assert!(api_keys.has_keys(&tenant).await.unwrap());
    assert!(!api_keys.has_keys(&other_tenant).await.unwrap());

    assert!(
        api_keys
            .revoke_key(&other_tenant, key, ACTOR)
            .await
            .is_err()
    );
    api_keys.revoke_key(&tenant, key, ACTOR).await.unwrap();
    assert_eq!(api_keys.find_key(&tenant, &hash).await.unwrap(), None);
}

async fn an_issuer_is_shared_only_if_another_tenant_has_exactly_that_issuer(
    database: &TestDatabase,
) {
    let store = database.open_store_with_tenants().await;
    let tenants = store.tenants();
    let record = TenantRecord {
        issuer: "https://login.example/realm".parse().ok(),
        ..TenantRecord::default()
    };
    tenants
        .update_tenant(&parse_name("a"), &record, ACTOR)
        .await
        .unwrap();

    for (issuer, name, expected) in [
        ("https://login.example/realm", "b", true),
        ("https://login.example/realm", "a", false),
        ("https://login.example/real", "b", false),
        ("https://login.example/real_", "b", false),
        ("https://login.example/REALM", "b", false),
    ] {
        let is_shared = tenants
            .is_issuer_shared(&issuer.parse().unwrap(), &parse_name(name))
            .await;
        assert_eq!(is_shared.unwrap(), expected, "{issuer} {name}");
    }
}

async fn a_recreated_tenant_inherits_nothing(database: &TestDatabase) {
    let store = database.open_store_with_tenants().await;
    let tenants = store.tenants();
    let api_keys = store.api_keys();
    let key_values = store.key_values();
    let tenant = parse_name("a");
    let app = build_app_id("a", "notes", "upload");
    let bucket = build_app_bucket(&app);

    let key = api_keys.add_key(&tenant, "two", &[], ACTOR).await.unwrap();
    deploy_component(&store, "a", "notes", "wasm", &TenantQuotas::DEFAULTS)
        .await
        .unwrap();
    key_values
        .set_value(&bucket, "k", Some(vec![1]))
        .await
        .unwrap();
    tenants.remove_tenant(&tenant, ACTOR).await.unwrap();
    assert_eq!(key_values.get_value(&bucket, "k").await, Ok(None));

    let late_value = Some(b"from a call that was still running".to_vec());
    let result = key_values.set_value(&bucket, "k", late_value.clone()).await;
    assert!(result.is_err());
    tenants
        .add_tenant(&tenant, &TenantRecord::default(), ACTOR)
        .await
        .unwrap();

    let creation = tenants.find_creation(&tenant).await.unwrap().unwrap();
    let audit_entries = store.audit_log().list_entries(&tenant, None).await.unwrap();
    assert_eq!(creation.id.0, audit_entries[0].number);
    let key_hash = Digest::compute(key.expose_secret());
    assert_eq!(api_keys.find_key(&tenant, &key_hash).await.unwrap(), None);
    assert_eq!(
        store.deployments().list_deployments(&tenant).await.unwrap(),
        []
    );

    let new_app = AppId {
        tenant_id: creation.id,
        ..app.clone()
    };
    let new_bucket = build_app_bucket(&new_app);
    assert_eq!(key_values.get_value(&new_bucket, "k").await, Ok(None));
    let result = key_values.set_value(&new_bucket, "k", Some(vec![2])).await;
    assert_eq!(result, Ok(()));
    assert!(
        key_values
            .set_value(&bucket, "k", late_value)
            .await
            .is_err()
    );
    assert!(store.app_data().delete_data(&app, ACTOR).await.is_err());
    assert_eq!(key_values.get_value(&bucket, "k").await, Ok(None));
    assert_eq!(
        key_values.scan_entries(&bucket, "", None, 1).await,
        Ok(vec![])
    );
    assert_eq!(
        key_values.get_value(&new_bucket, "k").await,
        Ok(Some(vec![2]))
    );

    let digest = Digest::compute("wasm");
    assert!(store.components().load_component(&digest).await.is_err());
}
