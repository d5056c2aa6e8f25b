//! Tests of usage totals, app logs and the audit log.

use wasmpane_model::TenantQuotas;

use crate::{
    app_logs::LogLine,
    audit_log::MAX_ADMINISTRATOR_ENTRIES,
    database::SqlStatement,
    deployments::Deployment,
    tests::support::{
        ACTOR, TestDatabase, get_tenant_id, parse_name, save_record, test_on_both_databases,
    },
    timestamp::Timestamp,
    usage::UsageRecord,
};

test_on_both_databases!(
    usage_accumulates,
    logs_retain_the_latest_lines,
    the_audit_log_is_bounded
);

fn build_usage(tenant: &str, day: &str, calls: i64) -> UsageRecord {
    UsageRecord {
        tenant: tenant.into(),
        day: day.into(),
        app: "notes".into(),
        calls,
        cpu_micros: calls * 10,
    }
}

async fn usage_accumulates(database: &TestDatabase) {
    let store = database.open_store_with_tenants().await;
    let usage = store.usage();
    let first_batch = [
        build_usage("a", "2027-01-31", 1),
        build_usage("a", "2027-02-01", 2),
    ];
    let second_batch = [
        build_usage("a", "2027-01-31", 4),
        build_usage("b", "2027-01-31", 8),
    ];
    usage.add_usage(&first_batch).await.unwrap();
    usage.add_usage(&second_batch).await.unwrap();

    let january = usage
        .list_usage(Some(&parse_name("a")), "2027-01")
        .await
        .unwrap();
    assert_eq!(january, [build_usage("a", "2027-01-31", 5)]);
    assert_eq!(usage.list_usage(None, "").await.unwrap().len(), 3);
}

async fn logs_retain_the_latest_lines(database: &TestDatabase) {
    let store = database.open_store_with_tenants().await;
    let app_logs = store.app_logs();
    let deployment = Deployment::new(parse_name("notes"));
    save_record(&store, "a", &deployment, &TenantQuotas::DEFAULTS)
        .await
        .unwrap();

    let lines: Vec<LogLine> = (0..LogLine::MAX_RETAINED + 5)
        .map(|index| LogLine {
            time: Timestamp::now(),
            level: "info".into(),
            message: format!("{index}\0"),
        })
        .collect();
    for tenant in ["a", "b"] {
        app_logs
            .append_lines(tenant, "notes", &lines)
            .await
            .unwrap();
    }
    assert_eq!(app_logs.list_lines("a", "notes").await.unwrap(), lines[5..]);
    assert_eq!(app_logs.list_lines("b", "notes").await.unwrap(), []);

    store
        .deployments()
        .remove_deployment(
            &parse_name("a"),
            get_tenant_id("a"),
            &deployment.name,
            ACTOR,
        )
        .await
        .unwrap();
    assert_eq!(app_logs.list_lines("a", "notes").await.unwrap(), []);
}

async fn the_audit_log_is_bounded(database: &TestDatabase) {
    let store = database.open_store_with_tenants().await;
    // The operator's entry is the oldest.
    let sql = "WITH RECURSIVE numbers (number) AS
                 (SELECT 1 UNION ALL SELECT number + 1 FROM numbers WHERE number < $1)
               INSERT INTO audit SELECT 'a', -number, 0,
                 CASE WHEN number = $1 THEN 'operator' ELSE 'test' END, '' FROM numbers";
    let statement = SqlStatement::new(sql).bind_integer(MAX_ADMINISTRATOR_ENTRIES + 10);
    database.execute_statement(statement).await;

    let tenant = parse_name("a");
    let scopes = vec!["scope".to_owned(); 1000];
    let api_keys = store.api_keys();
    api_keys
        .add_key(&tenant, "one", &scopes, ACTOR)
        .await
        .unwrap();

    let sql = "SELECT count(*) FROM audit WHERE tenant = 'a' AND actor = 'test'";
    assert_eq!(
        database.select_integer(sql).await,
        MAX_ADMINISTRATOR_ENTRIES
    );
    let sql = "SELECT count(*) FROM audit WHERE actor = 'operator'";
    assert_eq!(database.select_integer(sql).await, 1);
    let entries = store.audit_log().list_entries(&tenant, None).await.unwrap();
    assert_eq!(entries[0].action.len(), 1024);
}
