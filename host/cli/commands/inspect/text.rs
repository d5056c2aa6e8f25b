//! Formats a report for a terminal. All text from the app is sanitized.

use serde_json::Value;
use wasmpane_model::sanitize_text;

use super::report::AppReport;

pub(super) fn format_report(report: &AppReport<'_>) -> String {
    let version = sanitize_text(report.version);
    let title = sanitize_text(report.title.unwrap_or_default());
    let mut lines = vec![
        format!("{} {version}  {title}", report.name),
        report.digest.clone(),
    ];

    for (heading, name_key, entries) in [
        ("Tools", "name", &report.tools),
        ("Views and resources", "uri", &report.resources),
        ("Templates", "uriTemplate", &report.resource_templates),
        ("Prompts", "name", &report.prompts),
    ] {
        if !entries.is_empty() {
            lines.push(format!("\n{heading}"));
        }
        for entry in entries {
            lines.extend(format_entry(entry, name_key));
        }
    }

    let needs = format_needs(report);
    if needs.is_empty() {
        lines.push("\nIt asks for no network, directory or setting.".into());
    } else {
        lines.push("\nIt asks".into());
        lines.extend(needs);
        lines.push("\nTo grant all of that, put this in wasmpane.toml:".into());
        lines.push(format!("\n{}", report.configuration));
    }
    Vec::from_iter(lines.iter().map(|line| line.trim_end())).join("\n")
}

/// Returns the lines for one tool, resource or prompt. `name_key` is the member that names it.
fn format_entry(entry: &Value, name_key: &str) -> Vec<String> {
    let name = format_value(&entry[name_key]);
    let parameters = sanitize_text(format_parameters(&entry["inputSchema"]));
    let mut lines = vec![format!("  {name}{parameters}")];
    if let Some(description) = entry.get("description") {
        lines.push(format!("      {}", format_value(description)));
    }
    for (key, value) in entry["_meta"]["ui"].as_object().into_iter().flatten() {
        lines.push(format!("      {key}: {}", format_value(value)));
    }
    lines
}

/// Formats a string without quotes, and any other value as JSON.
fn format_value(value: &Value) -> String {
    match value {
        Value::String(text) => sanitize_text(text),
        other => sanitize_text(other),
    }
}

/// Returns a list such as `(city, days?)`, or nothing if `schema` has no properties.
fn format_parameters(schema: &Value) -> String {
    let Some(properties) = schema["properties"].as_object() else {
        return String::new();
    };
    let required_names = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
    let mut parameters = Vec::new();
    for name in properties.keys() {
        let is_required = required_names.iter().any(|required| required == name);
        parameters.push(format!("{name}{}", if is_required { "" } else { "?" }));
    }
    format!("({})", parameters.join(", "))
}

fn format_needs(report: &AppReport<'_>) -> Vec<String> {
    let mut lines = Vec::new();
    for origin in &report.needs.http {
        lines.push(format!("  to reach {}", sanitize_text(origin)));
    }
    for origin in report.view_origins {
        lines.push(format!("  for its views to reach {origin}"));
    }
    for directory in &report.needs.dirs {
        let access = if directory.writable { "change" } else { "read" };
        lines.push(format!("  to {access} {}", sanitize_text(&directory.path)));
    }
    for setting in &report.needs.settings {
        let kind = if setting.secret { "secret" } else { "setting" };
        lines.push(format!("  for the {kind} {}", sanitize_text(&setting.name)));
    }
    lines
}
