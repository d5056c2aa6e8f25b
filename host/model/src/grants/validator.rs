//! Validates an app's declared needs against the operator's grants and settings.

use std::collections::BTreeMap;

use super::app_grants::AppGrants;
use crate::{
    diagnostics::Diagnostics,
    identity::AppName,
    manifest::raw::{RawDirectory, RawNeeds, RawSetting},
    network::Origin,
    settings::{Secret, SettingValue},
};

/// Needs are compared with each other and with every outbound request, so their number is bounded.
const MAX_NEEDS_PER_KIND: usize = 256;

/// Validates one app's needs against its configuration.
pub struct GrantValidator<'a> {
    /// The app's name, for the configuration that messages suggest.
    pub app: &'a AppName,
    /// The app's grants.
    pub grants: &'a AppGrants,
    /// The app's configured settings.
    pub settings: &'a BTreeMap<String, SettingValue>,
    /// Whether the manifest depends on the app's state, so that an earlier manifest may have
    /// declared more needs than the current one.
    pub may_redeclare: bool,
}

impl GrantValidator<'_> {
    /// Fails if `needs` has more than 256 origins, directories or settings.
    pub fn validate_need_counts(needs: &RawNeeds) -> Result<(), Diagnostics> {
        let mut errors = Diagnostics::default();
        let counts = [
            ("http", needs.http.len()),
            ("dirs", needs.dirs.len()),
            ("settings", needs.settings.len()),
        ];
        for (kind, count) in counts {
            if count > MAX_NEEDS_PER_KIND {
                errors.add_message(
                    format_args!("needs.{kind}"),
                    format_args!("there are more than {MAX_NEEDS_PER_KIND}; declare fewer"),
                );
            }
        }
        errors.into_result(())
    }

    /// Returns the configured settings, with the defaults from `needs` added and the settings that
    /// it declares secret marked as such. Adds each missing required setting to `errors`.
    pub fn resolve_settings(
        &self,
        needs: &RawNeeds,
        errors: &mut Diagnostics,
    ) -> BTreeMap<String, SettingValue> {
        let mut settings = self.settings.clone();
        for declared in &needs.settings {
            if let Some(value) = settings.get_mut(&declared.name) {
                if declared.secret {
                    *value = SettingValue::Secret(Secret::new(value.expose_value()));
                }
            } else if let Some(default) = &declared.default {
                settings.insert(declared.name.clone(), SettingValue::Plain(default.clone()));
            } else {
                self.report_missing_setting(declared, errors);
            }
        }
        settings
    }

    fn report_missing_setting(&self, setting: &RawSetting, errors: &mut Diagnostics) {
        let name = &setting.name;
        let example_value = if setting.secret {
            r#"{ env = "VARIABLE" }"#
        } else {
            r#""…""#
        };
        errors.add_message(
            format_args!("setting {name:?}"),
            format_args!(
                "it is required ({}); add `settings.{name} = {example_value}` under [apps.{}]",
                setting.description, self.app
            ),
        );
    }

    /// Adds each malformed need to `errors`. Adds each need that is not granted, and each
    /// configured setting that the app does not declare, to `warnings`.
    pub fn validate_needs(
        &self,
        needs: &RawNeeds,
        errors: &mut Diagnostics,
        warnings: &mut Diagnostics,
    ) {
        for origin in &needs.http {
            if let Some(origin) = errors.record_error("needs.http", origin.parse())
                && !self.overlaps_http_grant(&origin)
            {
                let grant = format!("allow.http = [\"{origin}\"]");
                warnings.add_message(&origin, self.describe_missing_grant(&grant));
            }
        }
        for RawDirectory { path, writable } in &needs.dirs {
            if !path.starts_with('/') {
                errors.add_message(
                    "needs.dirs",
                    format_args!("{path:?} is not absolute; write it like /data"),
                );
            } else if !self
                .grants
                .dirs
                .iter()
                .any(|grant| grant.is_mounted_at(path))
            {
                let grant = format!(
                    "allow.dirs = [{{ host = \"…\", guest = {path:?}, writable = {writable} }}]"
                );
                warnings.add_message(path, self.describe_missing_grant(&grant));
            }
        }
        for name in self.settings.keys() {
            if !needs.settings.iter().any(|declared| declared.name == *name) {
                warnings.add_message(
                    format_args!("setting {name:?}"),
                    "the app does not declare it, so it only fills placeholders",
                );
            }
        }
    }

    fn overlaps_http_grant(&self, origin: &Origin) -> bool {
        self.grants
            .http
            .iter()
            .any(|granted| granted.covers_origin(origin) || origin.covers_origin(granted))
    }

    fn describe_missing_grant(&self, grant: &str) -> String {
        format!(
            "not granted; to allow it, add `{grant}` under [apps.{}]",
            self.app
        )
    }

    /// If the app has access to private data, adds each of `view_origins` that is not granted to
    /// `errors`, because a view could exfiltrate the data to that origin.
    pub fn validate_view_origins(
        &self,
        needs: &RawNeeds,
        view_origins: &[Origin],
        errors: &mut Diagnostics,
    ) {
        let Some(private_access) = self.describe_private_access(needs) else {
            return;
        };
        for origin in view_origins {
            let mut granted_origins = self.grants.http.iter().chain(&self.grants.view);
            if !granted_origins.any(|granted| granted.covers_origin(origin)) {
                errors.add_message(
                    origin,
                    format_args!(
                        "the app holds {private_access}, which a view could send there; if you \
                         trust it, add `allow.view = [\"{origin}\"]` under [apps.{}]",
                        self.app
                    ),
                );
            }
        }
    }

    /// Names one source of private data that the app can access, if there is any.
    ///
    /// Relies on the grants instead of `needs` wherever possible, because an app could store what
    /// it has read and then declare fewer needs.
    fn describe_private_access(&self, needs: &RawNeeds) -> Option<&'static str> {
        if !self.grants.dirs.is_empty() {
            Some("a directory")
        } else if self.has_secret(needs) {
            Some("a secret")
        } else if self.can_reach_private_host(needs) {
            Some("a private address")
        } else {
            None
        }
    }

    fn has_secret(&self, needs: &RawNeeds) -> bool {
        self.settings.iter().any(|(name, value)| {
            matches!(value, SettingValue::Secret(_))
                || needs
                    .settings
                    .iter()
                    .any(|declared| declared.secret && declared.name == *name)
        })
    }

    /// `--allow-http` applies to every app, so a grant counts only if this app can have used it.
    fn can_reach_private_host(&self, needs: &RawNeeds) -> bool {
        self.grants
            .http
            .iter()
            .filter(|granted| granted.is_private_host())
            .chain(&self.grants.private)
            .any(|granted| self.may_redeclare || declares_origin(needs, granted))
    }
}

fn declares_origin(needs: &RawNeeds, origin: &Origin) -> bool {
    needs
        .http
        .iter()
        .filter_map(|text| text.parse::<Origin>().ok())
        .any(|declared| declared.covers_origin(origin))
}
