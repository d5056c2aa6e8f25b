//! Tests of deployments, their versions and their quotas.

use bytesize::ByteSize;
use wasmpane_model::{Digest, TenantQuotas, services::ComponentStore};

use crate::{
    rejection::StoreRejection,
    tests::support::{
        ACTOR, TestDatabase, deploy_component, get_tenant_id, parse_name, save_record,
        test_on_both_databases,
    },
};

test_on_both_databases!(
    recent_versions_are_retained_within_quotas,
    a_stale_update_does_not_undo_a_removal,
);

async fn recent_versions_are_retained_within_quotas(database: &TestDatabase) {
    let store = database.open_store_with_tenants().await;
    let quotas = TenantQuotas {
        apps: Some(1),
        bytes: Some(ByteSize(10)),
        ..TenantQuotas::default()
    };
    deploy_component(&store, "b", "notes", "v1", &quotas)
        .await
        .unwrap();
    for wasm in ["v1", "v2", "v3", "v4", "v5", "v6"] {
        deploy_component(&store, "a", "notes", wasm, &quotas)
            .await
            .unwrap();
    }
    let mut stale = deploy_component(&store, "a", "notes", "v7", &quotas)
        .await
        .unwrap();

    let components = store.components();
    assert!(
        components
            .load_component(&Digest::compute("v2"))
            .await
            .is_err()
    );
    let shared = components.load_component(&Digest::compute("v1")).await;
    assert_eq!(shared.unwrap(), b"v1", "the other tenant still uses it");

    assert_eq!(stale.roll_back(None).ok(), Some(6));
    assert_eq!(stale.roll_back(None).ok(), Some(5));
    assert_eq!(stale.roll_back(Some(7)).ok(), Some(7));
    assert_eq!(stale.roll_back(Some(2)).ok(), None);

    save_record(&store, "a", &stale, &quotas).await.unwrap();
    let error = save_record(&store, "a", &stale, &quotas).await.unwrap_err();
    assert!(matches!(error.downcast(), Ok(StoreRejection::Conflict(_))));
    for (name, wasm) in [("second", "v1"), ("notes", "eleven bytes")] {
        let error = deploy_component(&store, "a", name, wasm, &quotas)
            .await
            .unwrap_err();
        assert!(matches!(error.downcast(), Ok(StoreRejection::OverQuota(_))));
    }
    let audit_entries = store
        .audit_log()
        .list_entries(&parse_name("a"), None)
        .await
        .unwrap();
    assert_eq!(audit_entries.len(), 9, "a rejected update is not audited");
}

async fn a_stale_update_does_not_undo_a_removal(database: &TestDatabase) {
    let store = database.open_store_with_tenants().await;
    let deployments = store.deployments();
    let tenant = parse_name("a");
    let quotas = TenantQuotas::DEFAULTS;

    deploy_component(&store, "a", "notes", "old", &quotas)
        .await
        .unwrap();
    let stale = deployments
        .list_deployments(&tenant)
        .await
        .unwrap()
        .remove(0);
    deployments
        .remove_deployment(&tenant, get_tenant_id("a"), &stale.name, ACTOR)
        .await
        .unwrap();
    deploy_component(&store, "a", "notes", "new", &quotas)
        .await
        .unwrap();

    let error = save_record(&store, "a", &stale, &quotas).await.unwrap_err();
    assert!(matches!(error.downcast(), Ok(StoreRejection::Conflict(_))));
}
