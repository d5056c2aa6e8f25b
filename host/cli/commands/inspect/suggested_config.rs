//! Writes the `[apps.NAME]` table that grants everything an app declares.

use serde_json::json;
use wasmpane_mcp::catalog::{AppLocation, LoadedApp};
use wasmpane_model::manifest::raw::{RawDirectory, RawSetting};
use wasmpane_model::sanitize_text;

pub(super) fn suggest_app_table(app: &LoadedApp) -> String {
    let location = format_location(&app.config.location);
    let mut lines = vec![
        format!("[apps.{}]", app.id.name),
        format!("path = {}", quote_string(&location)),
    ];
    if !app.needs.http.is_empty() {
        lines.push(format!("allow.http = {}", json!(app.needs.http)));
    }
    if !app.view_origins.is_empty() {
        lines.push(format!("allow.view = {}", json!(app.view_origins)));
    }
    if !app.needs.dirs.is_empty() {
        let grants = Vec::from_iter(app.needs.dirs.iter().map(format_directory_grant));
        lines.push(format!("allow.dirs = [{}]", grants.join(", ")));
    }
    for setting in &app.needs.settings {
        lines.push(format_setting(&app.id.name, setting));
    }
    lines.join("\n")
}

/// A JSON string is also a TOML string, and it is always one line.
fn quote_string(text: &str) -> String {
    json!(sanitize_text(text)).to_string()
}

/// A file below the working directory gets a relative path.
fn format_location(location: &AppLocation) -> String {
    if let AppLocation::File(path) = location
        && let Ok(working_directory) = std::env::current_dir()
        && let Ok(relative_path) = path.strip_prefix(working_directory)
    {
        return relative_path.display().to_string();
    }
    location.to_string()
}

fn format_directory_grant(directory: &RawDirectory) -> String {
    // The app chooses this path, so a hidden name such as `.ssh` or `..` is never suggested.
    let host_name = directory
        .path
        .rsplit('/')
        .find(|name| !name.is_empty() && !name.starts_with('.'))
        .unwrap_or("files");
    format!(
        "{{ host = {}, guest = {}, writable = {} }}",
        quote_string(host_name),
        quote_string(&directory.path),
        directory.writable
    )
}

fn format_setting(app_name: &str, setting: &RawSetting) -> String {
    let name = &setting.name;
    let is_bare_key =
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let key = if is_bare_key {
        name.clone()
    } else {
        quote_string(name)
    };
    let value = match &setting.default {
        Some(default) => quote_string(default),
        None if setting.secret => {
            let variable = format!("{app_name}_{name}")
                .to_uppercase()
                .replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            format!("{{ env = {} }}", quote_string(&variable))
        }
        None => quote_string(""),
    };
    let description = sanitize_text(&setting.description);
    format!("settings.{key} = {value}  # {description}")
}
