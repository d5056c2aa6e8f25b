//! A host leaves its process as it found it, and logs through the embedder's subscriber.
#![cfg(target_os = "linux")]

use std::fs::{self, File};
use std::path::Path;
use std::time::{Duration, Instant};

use serde_json::json;
use tempfile::TempDir;
use wasmpane::{Caller, Host};

/// The names of the threads that a host starts.
const HOST_THREAD_NAMES: [&str; 2] = ["long-calls", "ticker"];

fn list_host_threads() -> Vec<String> {
    let mut names = Vec::new();
    for task in fs::read_dir("/proc/self/task").unwrap() {
        // The thread may have ended since the directory was listed.
        let name = fs::read_to_string(task.unwrap().path().join("comm")).unwrap_or_default();
        if HOST_THREAD_NAMES.contains(&name.trim()) {
            names.push(name.trim().to_owned());
        }
    }
    names.sort();
    names.dedup();
    names
}

#[tokio::test]
async fn two_hosts_run_in_one_process_and_leave_nothing_behind() {
    let limits_before = fs::read_to_string("/proc/self/limits").unwrap();
    let directory = TempDir::new().unwrap();
    let log_path = directory.path().join("log");
    let subscriber = tracing_subscriber::fmt()
        .with_writer(File::create(&log_path).unwrap())
        .finish();

    let config_path = directory.path().join("wasmpane.toml");
    let app_path = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/apps/probe.wasm");
    let config = format!("limits.time = \"1s\"\n[apps.probe]\npath = {app_path:?}");
    fs::write(&config_path, config).unwrap();
    let mut hosts = Vec::new();
    for name in ["first", "second"] {
        let builder = Host::builder()
            .data_directory(directory.path().join(name))
            .config_file(&config_path);
        hosts.push(builder.build().await.unwrap());
    }

    // This fails if a host has installed a subscriber of its own.
    tracing::subscriber::set_global_default(subscriber).unwrap();
    for host in &hosts {
        let client = host.client(Caller::Local);
        let key = json!({ "bucket": "app", "key": "k" });
        let result = client.call_tool("get", key).await.unwrap();
        assert_eq!(result["isError"], true, "the hosts share no storage");
        for (tool, arguments) in [
            ("put", json!({ "bucket": "app", "key": "k", "value": "v" })),
            ("print", json!({ "text": "a line from the guest" })),
            ("spin", json!({})),
        ] {
            client.call_tool(tool, arguments).await.unwrap();
        }
    }
    let log = fs::read_to_string(&log_path).unwrap();
    assert_eq!(log.matches("a line from the guest").count(), 4, "{log}");
    assert_eq!(list_host_threads(), HOST_THREAD_NAMES);

    drop(hosts);
    let deadline = Instant::now() + Duration::from_secs(30);
    while !list_host_threads().is_empty() {
        assert!(Instant::now() < deadline, "{:?}", list_host_threads());
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    let limits_after = fs::read_to_string("/proc/self/limits").unwrap();
    assert_eq!(limits_after, limits_before);
}
