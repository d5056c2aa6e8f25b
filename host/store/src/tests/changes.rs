//! Tests of the change feed.

use crate::{
    changes::{ChangeRecord, PollResult, TenantChange},
    database::SqlStatement,
    tests::support::{ACTOR, TestDatabase, get_tenant_id, parse_name, test_on_both_databases},
};

test_on_both_databases!(other_processes_receive_committed_changes);

async fn other_processes_receive_committed_changes(database: &TestDatabase) {
    let store = database.open_store_with_tenants().await;
    let tenant = parse_name("a");
    let mut own_reader = store.changes().create_reader();
    let mut other_reader = database.open_store().changes().create_reader();
    assert_eq!(
        own_reader.poll_changes().await.unwrap(),
        PollResult::Unknown
    );
    assert_eq!(
        other_reader.poll_changes().await.unwrap(),
        PollResult::Unknown
    );

    let resource_change = ChangeRecord {
        tenant: tenant.clone(),
        change: TenantChange::Resource(parse_name("notes"), "notes://\0".into()),
    };
    let access_change = ChangeRecord {
        tenant: tenant.clone(),
        change: TenantChange::Access,
    };
    store
        .changes()
        .publish_changes(std::slice::from_ref(&resource_change))
        .await
        .unwrap();
    store
        .deployments()
        .remove_deployment(&tenant, get_tenant_id("a"), &parse_name("missing"), ACTOR)
        .await
        .unwrap_err();
    store
        .api_keys()
        .add_key(&tenant, "one", &[], ACTOR)
        .await
        .unwrap();

    let expected = PollResult::Changes(vec![resource_change, access_change]);
    assert_eq!(other_reader.poll_changes().await.unwrap(), expected);
    let no_changes = PollResult::Changes(Vec::new());
    assert_eq!(other_reader.poll_changes().await.unwrap(), no_changes);
    assert_eq!(own_reader.poll_changes().await.unwrap(), no_changes);

    // The reader is first far behind, and then ahead, as after a restore from a backup.
    for offset in [1_000_000, -500] {
        let statement = SqlStatement::new("UPDATE feed SET last = last + $1").bind_integer(offset);
        database.execute_statement(statement).await;
        assert_eq!(
            other_reader.poll_changes().await.unwrap(),
            PollResult::Unknown
        );
    }
}
