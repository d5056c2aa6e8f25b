//! Parses and formats the URL path of an MCP endpoint.

use std::fmt;

use wasmpane_model::{AppName, TenantName};

/// A path of the form `[/t/<tenant>][/apps/<app>]/mcp`. The default value is `/mcp`.
#[derive(Clone, Default)]
pub(crate) struct EndpointPath {
    /// `None` selects the default tenant.
    pub tenant: Option<TenantName>,
    /// `None` selects all of the tenant's apps.
    pub app: Option<AppName>,
}

impl EndpointPath {
    /// Returns `None` if `path` is not the path of an MCP endpoint. A trailing slash is ignored.
    pub fn parse(path: &str) -> Option<Self> {
        let path = path.strip_suffix('/').unwrap_or(path);
        let mut remainder = path.strip_suffix("/mcp")?;
        let mut endpoint = Self::default();
        if let Some((name, rest)) = split_segment_after(remainder, "/t/") {
            endpoint.tenant = Some(name.parse().ok()?);
            remainder = rest;
        }
        if let Some((name, rest)) = split_segment_after(remainder, "/apps/") {
            endpoint.app = Some(name.parse().ok()?);
            remainder = rest;
        }
        remainder.is_empty().then_some(endpoint)
    }

    /// Whether this path selects `tenant`, by name or as the default.
    pub fn belongs_to_tenant(&self, tenant: &TenantName) -> bool {
        match &self.tenant {
            Some(selected) => selected == tenant,
            None => tenant.is_default_tenant(),
        }
    }
}

impl fmt::Display for EndpointPath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(tenant) = &self.tenant {
            write!(formatter, "/t/{tenant}")?;
        }
        if let Some(app) = &self.app {
            write!(formatter, "/apps/{app}")?;
        }
        formatter.write_str("/mcp")
    }
}

/// If `path` starts with `prefix`, returns the segment that follows it and the rest of the path.
fn split_segment_after<'a>(path: &'a str, prefix: &str) -> Option<(&'a str, &'a str)> {
    let suffix = path.strip_prefix(prefix)?;
    Some(suffix.split_at(suffix.find('/').unwrap_or(suffix.len())))
}
