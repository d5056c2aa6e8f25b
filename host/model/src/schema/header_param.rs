//! Tool arguments that are annotated with `x-mcp-header`, which HTTP clients copy into a header.

use anyhow::{Context, ensure};
use http::HeaderName;
use serde_json::Value;

const HEADER_KEYWORD: &str = "x-mcp-header";
/// Servers and proxies reject a request with about a hundred headers.
const MAX_HEADER_PARAMS: usize = 64;

/// One argument that is annotated with `x-mcp-header`.
#[derive(Debug)]
pub struct HeaderParam {
    /// The header's name, `mcp-param-…`.
    pub header: HeaderName,
    /// The JSON pointer to the value within the call's arguments.
    pub pointer: String,
}

impl HeaderParam {
    /// Returns the annotated arguments of the input schema `schema`.
    ///
    /// # Errors
    ///
    /// Fails if there are more than 64 annotations, or if one violates the specification. Clients
    /// would omit such a tool.
    pub fn collect_from_schema(schema: &Value) -> anyhow::Result<Vec<Self>> {
        let annotation_count = count_annotations(schema);
        ensure!(
            annotation_count <= MAX_HEADER_PARAMS,
            "`{HEADER_KEYWORD}` is on more than {MAX_HEADER_PARAMS} properties; remove some"
        );
        let mut params = Vec::new();
        collect_params(schema, &mut Vec::new(), &mut params)?;
        ensure!(
            params.len() == annotation_count,
            "`{HEADER_KEYWORD}` must be on a property reached through `properties` alone"
        );
        Ok(params)
    }
}

/// Appends the annotated properties within `schema` to `params`. `path` holds the property names
/// from the root to `schema`.
fn collect_params<'a>(
    schema: &'a Value,
    path: &mut Vec<&'a str>,
    params: &mut Vec<HeaderParam>,
) -> anyhow::Result<()> {
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        path.push(name);
        collect_params(property, path, params)?;
        if let Some(annotation) = property.get(HEADER_KEYWORD) {
            let header = parse_header_name(annotation).with_context(|| {
                format!("`{HEADER_KEYWORD}` of {name:?} must be a header name, such as \"Region\"")
            })?;
            ensure!(
                has_supported_type(property),
                "`{HEADER_KEYWORD}` of {name:?} needs the type string, integer or boolean"
            );
            ensure!(
                params.iter().all(|param| param.header != header),
                "`{HEADER_KEYWORD}` {annotation} is used twice; rename one"
            );
            params.push(HeaderParam {
                header,
                pointer: format_json_pointer(path),
            });
        }
        path.pop();
    }
    Ok(())
}

fn parse_header_name(annotation: &Value) -> Option<HeaderName> {
    let suffix = annotation.as_str().filter(|suffix| !suffix.is_empty())?;
    HeaderName::try_from(format!("mcp-param-{suffix}")).ok()
}

fn has_supported_type(property: &Value) -> bool {
    let is_supported = |type_name: &Value| {
        matches!(
            type_name.as_str(),
            Some("string" | "integer" | "boolean" | "null")
        )
    };
    match &property["type"] {
        Value::Array(type_names) => type_names.iter().all(is_supported),
        type_name => is_supported(type_name),
    }
}

fn format_json_pointer(path: &[&str]) -> String {
    path.iter()
        .map(|name| format!("/{}", name.replace('~', "~0").replace('/', "~1")))
        .collect()
}

/// Counts the annotations anywhere in `value`, including where they are not allowed.
fn count_annotations(value: &Value) -> usize {
    match value {
        Value::Object(members) => {
            let nested_count: usize = members.values().map(count_annotations).sum();
            nested_count + usize::from(value[HEADER_KEYWORD].is_string())
        }
        Value::Array(items) => items.iter().map(count_annotations).sum(),
        _ => 0,
    }
}
