//! The `[tenants]` table: the limits of tenants, and what they may grant to their apps.

use std::{collections::BTreeMap, time::Duration};

use anyhow::ensure;
use wasmpane_mcp::catalog::SharedConfig;
use wasmpane_model::{AppGrants, AppLimits, Origin, TenantQuotas};

use super::table::TableReader;

/// Each field is the key of the same name under `[tenants]`.
#[derive(Clone, Debug, PartialEq)]
pub struct TenantSettings {
    /// The origins that a tenant may grant in `allow.http`.
    pub origins: Vec<Origin>,
    /// The exact origins that may resolve to a loopback or private address if a tenant grants them.
    pub private_origins: Vec<Origin>,
    /// The CPU time limit for compiling one upload.
    pub compile_time: Duration,
    /// How long an unused tenant stays in memory.
    pub idle: Duration,
    /// The default for each quota that a tenant's record does not set.
    pub quotas: TenantQuotas,
    /// The values of placeholders in tenants' apps. Every tenant can read them.
    pub vars: BTreeMap<String, String>,
}

impl Default for TenantSettings {
    fn default() -> Self {
        Self {
            origins: vec![Origin::Any],
            private_origins: Vec::new(),
            compile_time: AppLimits::default().compile_time,
            idle: Duration::from_mins(10),
            quotas: TenantQuotas::DEFAULTS,
            vars: BTreeMap::new(),
        }
    }
}

impl TenantSettings {
    pub(super) fn from_table(table: &mut TableReader<'_>) -> Self {
        let mut settings = Self::default();
        if let Some(origins) = table.read_value("origins") {
            settings.origins = origins;
        }
        settings.private_origins = table.read_exact_origins("private_origins");
        table.read_duration("compile_time", &mut settings.compile_time);
        table.read_duration("idle", &mut settings.idle);
        if let Some(quotas) = table.read_value::<TenantQuotas>("quotas") {
            settings.quotas = quotas.with_defaults(settings.quotas);
        }
        settings.vars = table.read_table("vars", |vars| vars.read_text_values());
        settings
    }

    /// Returns the operator's `shared_config` as it applies to tenants' apps.
    ///
    /// An app publishes the value of each placeholder that it uses, so `tenants.vars` replaces the
    /// operator's own `[vars]`.
    pub fn restrict_shared_config(&self, shared_config: &SharedConfig) -> SharedConfig {
        SharedConfig {
            vars: self.vars.clone(),
            ..shared_config.clone()
        }
    }

    /// Fails if `grants` has a directory, or an origin that `tenants.origins` does not allow.
    pub fn validate_grants(&self, grants: &AppGrants) -> anyhow::Result<()> {
        ensure!(
            grants.dirs.is_empty(),
            "tenants cannot grant directories; remove allow.dirs, and use the app's storage"
        );
        for origin in &grants.http {
            ensure!(
                self.is_grantable(origin),
                "{origin} is beyond what this server lets tenants grant: {:?}",
                Vec::from_iter(self.origins.iter().map(Origin::to_string))
            );
            ensure!(
                !origin.is_private_host() || self.allows_private_address(origin),
                "{origin} is a private address, which only the operator can open to tenants, \
                 in tenants.private_origins"
            );
        }
        Ok(())
    }

    /// Returns the part of a tenant's stored `grants` that is allowed now. The operator may have
    /// reduced `tenants.origins` since they were validated.
    pub fn restrict_grants(&self, grants: &AppGrants) -> AppGrants {
        let mut http = grants.http.clone();
        http.retain(|origin| self.is_grantable(origin));
        // A tenant controls what its own DNS names resolve to, so an origin may lead to a private
        // address only if the operator listed it.
        let (private, public_only) = http
            .iter()
            .cloned()
            .partition(|origin| self.allows_private_address(origin));
        AppGrants {
            http,
            public_only,
            private,
            view: grants.view.clone(),
            dirs: Vec::new(),
        }
    }

    fn is_grantable(&self, origin: &Origin) -> bool {
        self.origins
            .iter()
            .any(|allowed| allowed.covers_origin(origin))
    }

    /// An IP literal or `localhost` states its address, so it is sufficient that `origins` has it.
    fn allows_private_address(&self, origin: &Origin) -> bool {
        self.private_origins.contains(origin)
            || (origin.has_fixed_address() && self.origins.contains(origin))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_origins(texts: &[&str]) -> Vec<Origin> {
        texts.iter().map(|text| text.parse().unwrap()).collect()
    }

    #[test]
    fn only_the_operator_allows_private_addresses() {
        let settings = TenantSettings {
            origins: parse_origins(&["*", "https://listed.example", "http://10.0.0.1"]),
            private_origins: parse_origins(&["https://wiki.example", "https://unused.example"]),
            ..TenantSettings::default()
        };
        let http = parse_origins(&[
            "https://listed.example",
            "https://unlisted.example",
            "http://10.0.0.1",
            "http://10.0.0.2",
            "https://wiki.example",
        ]);
        let grants = AppGrants {
            private: http.clone(),
            http,
            ..AppGrants::default()
        };
        let mut unrestricted = settings
            .restrict_grants(&grants)
            .list_unrestricted_origins();
        unrestricted.dedup();
        assert_eq!(
            unrestricted,
            parse_origins(&["http://10.0.0.1", "https://wiki.example"])
        );
    }
}
