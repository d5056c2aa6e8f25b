//! Tests of reading a configuration, at the start and after a change.

use std::fs;
use std::time::Duration;

use tempfile::TempDir;
use wasmpane_mcp::catalog::{AppConfig, AppLocation, ViewMode};
use wasmpane_model::AppLimits;

use super::file::HostConfig;
use super::server::ServerSettings;
use super::sources::{ConfigSources, ReloadedConfig};

const TWO_APPS: &str = r#"
[apps.kept]
path = "kept.wasm"
allow.http = ["https://a.example", "https://b.example"]
scopes = ["read"]
settings.token = "secret"
view = "trusted"

[apps.removed]
path = "removed.wasm"
"#;

/// A configuration file beside the served directory `apps`.
struct ConfigFixture {
    directory: TempDir,
    sources: ConfigSources,
}

impl ConfigFixture {
    fn new() -> Self {
        let directory = TempDir::new().unwrap();
        fs::create_dir(directory.path().join("apps")).unwrap();
        let sources = ConfigSources {
            config_file: Some(directory.path().join("wasmpane.toml")),
            app_paths: vec![directory.path().join("apps")],
            data_directory: directory.path().join("data"),
            ..ConfigSources::default()
        };
        Self { directory, sources }
    }

    fn write_file(&self, name: &str, text: &str) {
        let path = self.directory.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn read_valid(&self, text: &str) -> HostConfig {
        self.write_file("wasmpane.toml", text);
        self.sources.read_config().unwrap()
    }

    fn read_error(&self, text: &str) -> String {
        self.write_file("wasmpane.toml", text);
        format!("{:#}", self.sources.read_config().unwrap_err())
    }

    fn reread_config(&self, previous: &HostConfig, text: &str) -> ReloadedConfig {
        self.write_file("wasmpane.toml", text);
        self.sources.reread_config(previous)
    }
}

fn list_names(config: &HostConfig) -> Vec<&str> {
    config.apps.iter().map(|app| &*app.name).collect()
}

fn list_origins(app: &AppConfig) -> Vec<String> {
    app.allow.http.iter().map(ToString::to_string).collect()
}

#[test]
fn an_empty_file_has_the_defaults() {
    let config = ConfigFixture::new().read_valid("");
    assert_eq!(config.server, ServerSettings::default());
    assert_eq!(config.shared.limits, AppLimits::default());
    assert!(config.apps.is_empty());
}

#[test]
fn an_app_inherits_the_limits_that_it_does_not_set() {
    let config = ConfigFixture::new().read_valid(
        r#"
        limits = { time = "2m", memory = "1MiB", request = 512 }
        apps.notes = { path = "notes.wasm", limits.memory = "2kB" }
        "#,
    );
    assert_eq!(config.server.request, 512);
    assert_eq!(config.shared.limits.memory, 1 << 20);
    assert_eq!(config.apps[0].limits.memory, 2000);
    assert_eq!(config.apps[0].limits.time, Duration::from_secs(120));
}

#[test]
fn one_error_names_every_invalid_key() {
    let error = ConfigFixture::new().read_error(
        r#"
        server = { connections = 0, memory = "0B", drain = 5, origins = ["*"], port = 1 }
        apps.Notes = { path = "notes.wasm" }
        apps.other = { scopes = "admin" }
        "#,
    );
    assert!(error.contains("has 8 problems"), "{error}");
    for key in [
        "server.connections",
        "server.memory",
        "server.drain",
        "server.origins",
        "server.port",
        "apps.Notes",
        "apps.other.path",
        "apps.other.scopes",
    ] {
        assert!(error.contains(&format!("- {key}: ")), "{key}: {error}");
    }
}

#[test]
fn a_syntax_error_gives_its_line_number_and_not_its_text() {
    let error = ConfigFixture::new().read_error("[vars]\ntoken = \"hunter2\n");
    assert!(error.contains("line 2"), "{error}");
    assert!(!error.contains("hunter2"), "{error}");
}

#[test]
fn a_file_in_the_configuration_keeps_its_name_in_a_served_directory() {
    let fixture = ConfigFixture::new();
    for name in ["apps/notes.wasm", "apps/My Clock.wasm", "apps/.hidden.wasm"] {
        fixture.write_file(name, "");
    }
    let config = fixture.read_valid(r#"apps.journal.path = "apps/notes.wasm""#);
    assert_eq!(list_names(&config), ["journal", "my-clock"]);

    let root = fixture.directory.path().canonicalize().unwrap();
    let journal = &config.apps[0];
    assert_eq!(
        journal.location,
        AppLocation::File(root.join("apps/notes.wasm"))
    );
    assert_eq!(
        *journal.source,
        *root.join("wasmpane.toml").to_string_lossy()
    );
    assert_eq!(*config.apps[1].source, *root.join("apps").to_string_lossy());
}

#[test]
fn a_directory_grant_must_not_expose_the_configuration_the_data_or_the_code() {
    let fixture = ConfigFixture::new();
    fixture.write_file("data/wasmpane.db", "");
    for (directory, expected) in [
        (".", "holds this configuration"),
        ("data", "overlaps wasmpane's data directory"),
        ("apps", "could replace the code"),
    ] {
        let error = fixture.read_error(&format!(
            r#"[apps.notes]
            path = "notes.wasm"
            allow.dirs = [{{ host = "{directory}", guest = "/data", writable = true }}]"#
        ));
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn an_invalid_file_revokes_and_removes_but_grants_nothing() {
    let changed_apps = r#"
[apps.kept]
path = "kept.wasm"
allow.http = ["https://b.example", "https://c.example"]
scopes = ["write"]

[apps.added]
path = "added.wasm"
"#;
    for invalid_part in [
        "[server]\nmistyped = 1\n",
        "[server]\nqueue = = 1\n",
        "[vars]\nname = \"unterminated\n",
        "[apps.other]\npath = \"missing/other.wasm\"\n",
    ] {
        for text in [
            format!("{invalid_part}{changed_apps}"),
            format!("{changed_apps}{invalid_part}"),
        ] {
            let fixture = ConfigFixture::new();
            let previous = fixture.read_valid(TWO_APPS);
            let ReloadedConfig { config, errors } = fixture.reread_config(&previous, &text);
            assert_eq!(errors.len(), 1, "{text}");
            assert_eq!(list_names(&config), ["kept"], "{text}");
            let app = &config.apps[0];
            assert_eq!(list_origins(app), ["https://b.example"], "{text}");
            assert_eq!(app.scopes, ["read", "write"]);
            assert_eq!(app.view, ViewMode::Confined);
            assert!(app.settings.is_empty());
        }
    }
}

#[test]
fn a_mistyped_key_does_not_lift_a_required_scope() {
    let fixture = ConfigFixture::new();
    let previous = fixture.read_valid(TWO_APPS);
    let reloaded = fixture.reread_config(&previous, &TWO_APPS.replace("scopes", "scope"));
    assert_eq!(reloaded.config.apps, previous.apps);
}

#[test]
fn an_unreadable_table_or_file_removes_no_app() {
    let fixture = ConfigFixture::new();
    let previous = fixture.read_valid(TWO_APPS);
    for text in [
        format!("[vars]\nname = \"\"\"\n{TWO_APPS}"),
        TWO_APPS.replace("kept.wasm", "missing/kept.wasm"),
        "this is not TOML".to_owned(),
    ] {
        let reloaded = fixture.reread_config(&previous, &text);
        assert_eq!(reloaded.errors.len(), 1, "{text}");
        assert_eq!(reloaded.config.apps, previous.apps, "{text}");
    }
    fs::remove_file(fixture.directory.path().join("wasmpane.toml")).unwrap();
    let reloaded = fixture.sources.reread_config(&previous);
    assert_eq!(reloaded.config.apps, previous.apps);
}

#[test]
fn a_file_with_an_invalid_name_fails_a_start_and_is_skipped_by_a_reload() {
    let fixture = ConfigFixture::new();
    let previous = fixture.read_valid(TWO_APPS);
    fixture.write_file(&format!("apps/{}.wasm", "x".repeat(49)), "");
    fixture.write_file("apps/added.wasm", "");
    assert!(fixture.read_error("").contains("rename the file"));

    let reloaded = fixture.reread_config(&previous, "");
    assert_eq!(reloaded.errors.len(), 1);
    assert_eq!(list_names(&reloaded.config), ["added"]);
}

#[test]
fn a_name_collision_keeps_the_served_app_and_applies_other_removals() {
    let fixture = ConfigFixture::new();
    fixture.write_file("apps/notes.wasm", "");
    let previous = fixture.read_valid(TWO_APPS);
    let reloaded = fixture.reread_config(&previous, r#"apps.notes.path = "other.wasm""#);
    assert!(format!("{:#}", reloaded.errors[0]).contains("would both be the app `notes`"));
    assert_eq!(reloaded.config.apps, previous.apps[1..2]);
}
