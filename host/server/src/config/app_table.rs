//! An `[apps.NAME]` table: an app's location, grants, settings and limits.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use wasmpane_mcp::catalog::{AppConfig, AppLocation, TrustedKeys};
use wasmpane_model::{AppGrants, AppLimits, DirectoryGrant, Secret, SettingValue, TenantId};

use super::paths::{canonicalize_existing_prefix, canonicalize_parent};
use super::registry::{OCI_SCHEME, parse_registry_app, read_trusted_keys};
use super::table::TableReader;

/// Reads the app tables of one configuration file.
pub(super) struct AppTableReader<'a> {
    /// The absolute path of the file. Relative paths in it are resolved against its directory.
    pub(super) config_path: &'a Path,
    pub(super) data_directory: &'a Path,
    pub(super) default_limits: AppLimits,
}

impl AppTableReader<'_> {
    /// Reads the table of the app called `name`. Returns `None` if its name is invalid.
    ///
    /// With an invalid `path`, the location is empty. An invalid file is used only to revoke
    /// access, for which the other keys suffice.
    pub(super) fn read_app(&self, name: &str, table: &mut TableReader<'_>) -> Option<AppConfig> {
        let name = table
            .diagnostics_mut()
            .record_error(format_args!("apps.{name}"), name.parse());
        let location = table
            .read_value::<String>("path")
            .context(r#"it is missing; add one like `path = "app.wasm"`"#)
            .and_then(|path| self.parse_location(&path));
        let location = table.record_error("path", location);

        let trusted_keys = self.read_public_key(table);
        if trusted_keys.is_some() && matches!(location, Some(AppLocation::File(_))) {
            table.reject_key(
                "public_key",
                "a file has no signature; make `path` an oci:// reference, or remove this key",
            );
        }

        // Every key is read before an early return, so that all errors are reported together.
        let allow = table.read_table("allow", |table| self.read_grants(table));
        let settings = table.read_table("settings", read_settings);
        let limits = table.read_table("limits", |table| read_limits(table, self.default_limits));
        let prefix = table.read_value("prefix").unwrap_or(false);
        let view = table.read_value("view").unwrap_or_default();
        let scopes = table.read_scopes("scopes");
        Some(AppConfig {
            tenant_id: TenantId::default(),
            name: name?,
            source: self.config_path.to_string_lossy().into(),
            location: location.unwrap_or(AppLocation::File(PathBuf::new())),
            trusted_keys,
            allow,
            settings,
            limits,
            prefix,
            view,
            scopes,
        })
    }

    /// Reads the PEM file that the key `public_key` of `table` names.
    pub(super) fn read_public_key(&self, table: &mut TableReader<'_>) -> Option<TrustedKeys> {
        let path: PathBuf = table.read_value("public_key")?;
        table.record_error("public_key", read_trusted_keys(&self.resolve_path(path)))
    }

    fn resolve_path(&self, path: impl AsRef<Path>) -> PathBuf {
        let directory = self.config_path.parent().unwrap_or(self.config_path);
        directory.join(path)
    }

    fn parse_location(&self, path: &str) -> anyhow::Result<AppLocation> {
        if path.starts_with(OCI_SCHEME) {
            return Ok(parse_registry_app(path)?.location);
        }
        canonicalize_parent(&self.resolve_path(path)).map(AppLocation::File)
    }

    fn read_grants(&self, table: &mut TableReader<'_>) -> AppGrants {
        let http = table.read_list("http");
        let private = table.read_exact_origins("private");
        let view = table.read_list("view");
        let dirs = table
            .read_list("dirs")
            .into_iter()
            .filter_map(|grant| table.record_error("dirs", self.validate_directory_grant(grant)))
            .collect();
        AppGrants {
            http,
            public_only: Vec::new(),
            private,
            view,
            dirs,
        }
    }

    /// Returns `grant` with a canonical host path. Fails if the directory would expose the
    /// configuration file or the data directory to the app.
    fn validate_directory_grant(&self, grant: DirectoryGrant) -> anyhow::Result<DirectoryGrant> {
        const HINT: &str = "grant a directory that holds only the app's files";

        let path = self.resolve_path(&grant.host);
        let host = path.canonicalize().ok().filter(|host| host.is_dir());
        let host = host.with_context(|| {
            format!(
                "{} is not a directory; create it or correct the path",
                path.display()
            )
        })?;
        ensure!(
            grant.guest.starts_with('/'),
            "`guest` must be the absolute path that the app declares, like /data"
        );

        let contains_config = self.config_path.starts_with(&host)
            || self.config_path.canonicalize()?.starts_with(&host);
        ensure!(
            !contains_config,
            "{} holds this configuration; {HINT}",
            host.display()
        );

        let data_directory = canonicalize_existing_prefix(self.data_directory)?;
        ensure!(
            !data_directory.starts_with(&host) && !host.starts_with(&data_directory),
            "{} overlaps wasmpane's data directory; {HINT}",
            host.display()
        );
        Ok(DirectoryGrant { host, ..grant })
    }
}

/// Returns `limits`, with each key that `table` sets overwritten.
pub(super) fn read_limits(table: &mut TableReader<'_>, mut limits: AppLimits) -> AppLimits {
    table.read_duration("time", &mut limits.time);
    table.read_size("memory", &mut limits.memory);
    table.read_size("reply", &mut limits.reply);
    table.read_size("component", &mut limits.component);
    table.read_size("storage", &mut limits.storage);
    table.read_size("files", &mut limits.files);
    table.read_count("concurrency", 1, &mut limits.concurrency);
    table.read_count("queue", 0, &mut limits.queue);
    table.read_duration("idle", &mut limits.idle);
    limits
}

fn read_settings(table: &mut TableReader<'_>) -> BTreeMap<String, SettingValue> {
    let mut settings = BTreeMap::new();
    for name in table.list_unread_keys() {
        if let Some(value) = read_setting(table, &name) {
            settings.insert(name, value);
        }
    }
    settings
}

/// Reads a literal value, or `{ env = "VARIABLE" }`. A value from the environment is a secret.
fn read_setting(table: &mut TableReader<'_>, name: &str) -> Option<SettingValue> {
    if !table.is_table(name) {
        return table.read_scalar_as_text(name).map(SettingValue::Plain);
    }
    let Some(variable) = table.read_table(name, |source| source.read_value::<String>("env")) else {
        table.reject_key(name, r#"write a value, or { env = "VARIABLE" }"#);
        return None;
    };
    let Ok(value) = env::var(&variable) else {
        table.reject_key(
            name,
            format_args!("the environment variable {variable} is not set; set it"),
        );
        return None;
    };
    Some(SettingValue::Secret(Secret::new(&value)))
}
