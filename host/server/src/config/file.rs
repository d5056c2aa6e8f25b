//! Parses a configuration file, and reads its top-level tables.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, anyhow};
use wasmpane_mcp::catalog::{AppConfig, SharedConfig, TrustedKeys};
use wasmpane_model::json::JsonObject;
use wasmpane_model::manifest::raw::RawViewPolicy;
use wasmpane_model::{
    AppLimits, CSP_LISTS, Diagnostics, PlaceholderResolver, ViewPolicy, decode_text_file,
    suggest_syntax_fix,
};

use super::app_table::{AppTableReader, read_limits};
use super::auth::AuthSettings;
use super::paths::canonicalize_parent;
use super::recovery::{mentions_app, recover_document};
use super::server::ServerSettings;
use super::table::TableReader;
use super::tenants::TenantSettings;

/// A validated configuration.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct HostConfig {
    /// The values that apply to every app.
    pub shared: Arc<SharedConfig>,
    /// The limits of the whole host.
    pub server: ServerSettings,
    /// The default tenant's apps.
    pub apps: Vec<AppConfig>,
    /// The keys of `registry.public_key`, for registry apps that name no key of their own.
    pub(super) default_trusted_keys: Option<TrustedKeys>,
    /// The source of the apps that the configuration file names.
    pub(super) file_source: Option<Arc<str>>,
}

impl HostConfig {
    /// Returns whether `app` is named in the configuration file.
    pub(super) fn is_named_in_file(&self, app: &AppConfig) -> bool {
        self.file_source.as_ref() == Some(&app.source)
    }

    /// Returns this configuration without the apps and the access that `newer` revokes.
    pub(super) fn restrict_to(&self, newer: &Self) -> Self {
        let newer_apps: BTreeMap<_, _> = newer.apps.iter().map(|app| (&app.name, app)).collect();
        let mut restricted = self.clone();
        restricted.apps.clear();
        for app in &self.apps {
            if let Some(newer_app) = newer_apps.get(&app.name)
                && !app.is_replaced_by(newer_app)
            {
                restricted.apps.push(app.restrict_to(newer_app));
            }
        }
        restricted
    }
}

/// Reads and validates the configuration file at `path`.
///
/// If it is invalid, an error that lists every problem is added to `errors`, and the result has
/// the valid parts. An app whose table cannot be read at all is copied from `previous`.
pub(super) fn read_config_file(
    path: &Path,
    data_directory: &Path,
    previous: &HostConfig,
    errors: &mut Vec<anyhow::Error>,
) -> HostConfig {
    let copy_previous = || {
        let mut config = previous.clone();
        config.apps.retain(|app| previous.is_named_in_file(app));
        config
    };
    let (text, config_path) = match read_text_and_path(path) {
        Ok(file) => file,
        Err(error) => {
            errors.push(error);
            return copy_previous();
        }
    };
    let mut diagnostics = Diagnostics::default();
    let mut read_document = |document| {
        TableReader::read_document(document, &mut diagnostics, |root| {
            read_root_table(root, &config_path, data_directory)
        })
    };
    match text.parse() {
        Ok(document) => {
            let config = read_document(document);
            if !diagnostics.is_empty() {
                errors.push(diagnostics.to_file_error(path.display()));
            }
            config
        }
        Err(error) => {
            errors.push(describe_syntax_error(path, &text, &error));
            let Some(document) = recover_document(&text) else {
                return copy_previous();
            };
            let mut config = read_document(document);
            for app in copy_previous().apps {
                let is_recovered = config.apps.iter().any(|other| other.name == app.name);
                if !is_recovered && mentions_app(&text, &app.name) {
                    config.apps.push(app);
                }
            }
            config
        }
    }
}

/// Returns the contents of the file at `path`, and its absolute path.
fn read_text_and_path(path: &Path) -> anyhow::Result<(String, PathBuf)> {
    let text = fs::read(path)
        .map_err(anyhow::Error::from)
        .and_then(|bytes| decode_text_file(&bytes))
        .with_context(|| format!("cannot read {}", path.display()))?;
    Ok((text, canonicalize_parent(path)?))
}

/// The parser's full message is not used, because it quotes the line, which may contain a secret.
fn describe_syntax_error(path: &Path, text: &str, error: &toml::de::Error) -> anyhow::Error {
    let offset = error.span().map_or(0, |span| span.start);
    let preceding_bytes = text.bytes().take(offset);
    let line_number = preceding_bytes.filter(|byte| *byte == b'\n').count() + 1;
    anyhow!(
        "{}, line {line_number}, is not valid TOML: {}{}",
        path.display(),
        error.message(),
        suggest_syntax_fix(text, line_number)
    )
}

fn read_root_table(
    root: &mut TableReader<'_>,
    config_path: &Path,
    data_directory: &Path,
) -> HostConfig {
    let mut server = root.read_table("server", ServerSettings::from_table);
    server.auth = root.read_table("auth", AuthSettings::from_table);
    server.tenants = root.read_table("tenants", TenantSettings::from_table);

    let mut shared = SharedConfig::default();
    root.read_table("limits", |table| {
        table.read_size("request", &mut server.request);
        shared.limits = read_limits(table, AppLimits::default());
    });
    shared.limits.compile_time = server.tenants.compile_time;
    shared.vars = root.read_table("vars", |vars| vars.read_text_values());
    root.read_table("views", |table| {
        shared.view_defaults = read_default_view_policy(table, &shared.vars);
        shared.versioned_uris = table.read_value("versioned_uris").unwrap_or(false);
    });

    let app_reader = AppTableReader {
        config_path,
        data_directory,
        default_limits: shared.limits,
    };
    let default_trusted_keys =
        root.read_table("registry", |table| app_reader.read_public_key(table));
    let apps = root.read_table("apps", |table| {
        let names = table.list_unread_keys();
        names
            .iter()
            .filter_map(|name| table.read_table(name, |app| app_reader.read_app(name, app)))
            .collect()
    });

    HostConfig {
        shared: Arc::new(shared),
        server,
        apps,
        default_trusted_keys,
        file_source: Some(config_path.to_string_lossy().into()),
    }
}

fn read_default_view_policy(
    table: &mut TableReader<'_>,
    vars: &BTreeMap<String, String>,
) -> ViewPolicy {
    let [
        connect_domains,
        resource_domains,
        frame_domains,
        base_uri_domains,
    ] = table.read_table("csp", |csp| {
        CSP_LISTS.map(|keys| csp.read_value(keys.config_key))
    });
    let raw_policy = RawViewPolicy {
        connect_domains,
        resource_domains,
        frame_domains,
        base_uri_domains,
        sandbox: table.read_value("sandbox"),
        ..RawViewPolicy::default()
    };
    let placeholders = PlaceholderResolver {
        settings: &BTreeMap::new(),
        vars,
    };
    ViewPolicy::extract_from_meta(
        Some(&raw_policy),
        &mut JsonObject::new(),
        placeholders,
        "views",
        table.diagnostics_mut(),
    )
}
