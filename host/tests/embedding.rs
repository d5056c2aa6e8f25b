//! The library as an embedder uses it, with real apps from `make apps`.
//!
//! `#[tokio::test]` is a current-thread runtime, which is the most restrictive one.

use std::fs;
use std::path::{Path, PathBuf};

use axum::body::{Body, to_bytes};
use axum::http::{Request, StatusCode};
use serde_json::{Value, json};
use tempfile::TempDir;
use tower::ServiceExt;
use wasmpane::{Caller, Host, HostBuilder};

fn get_app_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("target/apps/{name}.wasm"))
}

fn create_builder(directory: &TempDir) -> HostBuilder {
    Host::builder().data_directory(directory.path().join("data"))
}

async fn build_host(directory: &TempDir, app: &str) -> Host {
    let builder = create_builder(directory).app(get_app_path(app));
    builder.build().await.unwrap()
}

/// Builds a host of one app, whose table in the configuration also has the line `setting`.
async fn build_configured_host(directory: &TempDir, app: &str, setting: &str) -> Host {
    let config_path = directory.path().join("wasmpane.toml");
    let config = format!("[apps.{app}]\npath = {:?}\n{setting}", get_app_path(app));
    fs::write(&config_path, config).unwrap();
    let builder = create_builder(directory).config_file(config_path);
    builder.build().await.unwrap()
}

fn create_user(name: &str, scopes: &[&str]) -> Caller {
    Caller::authenticated("test", name, scopes.iter().copied()).unwrap()
}

async fn call_for_text(host: &Host, caller: &Caller, tool: &str, arguments: Value) -> String {
    let client = host.client(caller.clone());
    let result = client.call_tool(tool, arguments).await.unwrap();
    result["content"][0]["text"].as_str().unwrap().into()
}

async fn post_tools_list(
    host: &Host,
    path: &str,
    caller: Option<Caller>,
    origin: Option<&str>,
) -> (StatusCode, Value) {
    let mut request = Request::post(path)
        .header("host", "service.example")
        .header("content-type", "application/json");
    if let Some(caller) = caller {
        request = request.extension(caller);
    }
    if let Some(origin) = origin {
        request = request.header("origin", origin);
    }
    let body = Body::from(r#"{"jsonrpc":"2.0","id":1,"method":"tools/list"}"#);
    let request = request.body(body).unwrap();
    let response = host.service().oneshot(request).await.unwrap();
    let status = response.status();
    let body = to_bytes(response.into_body(), usize::MAX).await.unwrap();
    (status, serde_json::from_slice(&body).unwrap())
}

#[tokio::test]
async fn callers_have_their_own_storage_and_instances() {
    let directory = TempDir::new().unwrap();
    let host = build_host(&directory, "probe").await;
    let first = create_user("first", &[]);
    let second = create_user("second", &[]);

    let entry = json!({ "bucket": "user", "key": "k", "value": "private" });
    assert_eq!(call_for_text(&host, &first, "put", entry).await, "stored");
    let key = json!({ "bucket": "user", "key": "k" });
    let own_value = call_for_text(&host, &first, "get", key.clone()).await;
    assert_eq!(own_value, "private");
    assert_eq!(
        call_for_text(&host, &second, "get", key).await,
        "no such key"
    );

    for (caller, expected) in [(&first, "1"), (&first, "2"), (&second, "1")] {
        let count = call_for_text(&host, caller, "count", json!({})).await;
        assert_eq!(count, expected);
    }
}

#[tokio::test]
async fn a_large_argument_is_validated_off_the_runtime_thread() {
    let directory = TempDir::new().unwrap();
    let host = build_host(&directory, "echo-rust").await;
    let text = "x".repeat(3 << 20);
    let echoed = call_for_text(&host, &Caller::Local, "echo", json!({ "text": text })).await;
    assert!(echoed == text);
}

#[tokio::test]
async fn a_spinning_call_does_not_block_the_runtime() {
    let directory = TempDir::new().unwrap();
    let host = build_configured_host(&directory, "probe", r#"limits.time = "2s""#).await;
    let mut spin = Box::pin(call_for_text(&host, &Caller::Local, "spin", json!({})));
    tokio::select! {
        biased;
        text = &mut spin => panic!("the spinning call ended first: {text}"),
        count = call_for_text(&host, &Caller::Local, "count", json!({})) => assert_eq!(count, "1"),
    }
    assert!(spin.await.contains("limits.time"));
}

#[tokio::test]
async fn scopes_apply_to_the_in_process_client() {
    let directory = TempDir::new().unwrap();
    let host = build_configured_host(&directory, "echo-rust", r#"scopes = ["echo"]"#).await;

    let unprivileged = host.client(create_user("user", &[]));
    assert_eq!(unprivileged.list_tools().await.unwrap(), [] as [Value; 0]);
    let arguments = json!({ "text": "hello" });
    let error = unprivileged.call_tool("echo", arguments.clone()).await;
    assert_eq!(error.unwrap_err().data, json!({ "scopes": ["echo"] }));

    let privileged = create_user("user", &["echo"]);
    let text = call_for_text(&host, &privileged, "echo", arguments).await;
    assert_eq!(text, "hello");
}

#[tokio::test]
async fn the_client_reports_malformed_params_and_does_not_panic() {
    let directory = TempDir::new().unwrap();
    let client = build_host(&directory, "echo-rust")
        .await
        .client(Caller::Local);
    for params in [json!([]), json!("text"), json!({ "_meta": 1 })] {
        assert!(client.send_request("tools/list", params).await.is_err());
    }
    let result = client.send_request("tools/list", Value::Null).await;
    assert_eq!(result.unwrap()["tools"][0]["name"], "echo");
}

#[tokio::test]
async fn the_service_serves_only_requests_with_a_caller() {
    let directory = TempDir::new().unwrap();
    let host = build_host(&directory, "echo-rust").await;
    let user = Some(create_user("user", &[]));

    for path in ["/", "/mcp", "/apps/echo-rust/mcp"] {
        let (status, body) = post_tools_list(&host, path, user.clone(), None).await;
        assert_eq!(status, StatusCode::OK, "{path}");
        assert_eq!(body["result"]["tools"][0]["name"], "echo");
    }
    for path in ["/t/other/mcp", "/apps/missing/mcp", "/metrics"] {
        let (status, _) = post_tools_list(&host, path, user.clone(), None).await;
        assert_eq!(status, StatusCode::NOT_FOUND, "{path}");
    }

    let (status, body) = post_tools_list(&host, "/", None, None).await;
    assert_eq!(status, StatusCode::INTERNAL_SERVER_ERROR);
    let message = body["error"]["message"].as_str().unwrap();
    assert!(message.contains("wasmpane::Caller"), "{message}");
}

#[tokio::test]
async fn the_service_rejects_pages_of_other_origins() {
    let directory = TempDir::new().unwrap();
    let server_table = "[server]\norigins = [\"https://listed.example\"]";
    let host = build_configured_host(&directory, "echo-rust", server_table).await;
    let user = create_user("user", &[]);

    for (caller, origin, expected) in [
        (&user, "https://listed.example", StatusCode::OK),
        (&user, "https://service.example", StatusCode::OK),
        (&user, "https://other.example", StatusCode::FORBIDDEN),
        (&user, "null", StatusCode::FORBIDDEN),
        // This is what a page looks like after DNS rebinding.
        (
            &Caller::Local,
            "http://service.example",
            StatusCode::FORBIDDEN,
        ),
    ] {
        let (status, _) = post_tools_list(&host, "/", Some(caller.clone()), Some(origin)).await;
        assert_eq!(status, expected, "{origin}");
    }
}

#[tokio::test]
async fn a_reload_serves_new_files_and_reports_invalid_ones() {
    let directory = TempDir::new().unwrap();
    let app_directory = directory.path().join("apps");
    fs::create_dir(&app_directory).unwrap();
    let builder = create_builder(&directory).app(&app_directory);
    let host = builder.build().await.unwrap();
    let client = host.client(Caller::Local);
    assert!(client.list_tools().await.unwrap().is_empty());

    fs::copy(get_app_path("echo-rust"), app_directory.join("echo.wasm")).unwrap();
    fs::write(app_directory.join("broken.wasm"), "text").unwrap();
    let errors = host.reload_apps().await;
    assert_eq!(errors.len(), 1);
    assert!(errors[0].to_string().contains("broken.wasm"));
    assert_eq!(client.list_tools().await.unwrap()[0]["name"], "echo");
}

#[tokio::test]
async fn build_errors_name_the_cause() {
    let error = Host::builder().build().await.unwrap_err();
    assert!(error.to_string().contains("data_directory"), "{error}");

    let directory = TempDir::new().unwrap();
    let builder = create_builder(&directory).app(directory.path().join("missing.wasm"));
    let error = builder.build().await.unwrap_err();
    assert!(error.to_string().contains("missing.wasm"), "{error}");
}
