//! Substitutes `${name}` and `${name:default}` in the strings that an app declares.

use std::collections::BTreeMap;

use anyhow::{Context, bail, ensure};

use super::value::SettingValue;

const MAX_RESOLVED_BYTES: usize = 2048;

/// Resolves placeholders from the app's settings, and then from the operator's `[vars]`.
#[derive(Clone, Copy)]
pub struct PlaceholderResolver<'a> {
    /// The app's settings. A placeholder must not name a secret, since clients see the result.
    pub settings: &'a BTreeMap<String, SettingValue>,
    /// The configuration's `[vars]` table, or `[tenants.vars]` for an uploaded app.
    pub vars: &'a BTreeMap<String, String>,
}

impl PlaceholderResolver<'_> {
    /// Returns `text` with each placeholder replaced. Substituted values are not resolved again.
    ///
    /// # Errors
    ///
    /// Fails if a placeholder is malformed, has no value or names a secret, or if the result is
    /// longer than 2048 bytes.
    pub fn resolve_placeholders(&self, text: &str) -> anyhow::Result<String> {
        let mut resolved = String::new();
        let mut remaining = text;
        while resolved.len() <= MAX_RESOLVED_BYTES
            && let Some((literal, after_opening)) = remaining.split_once("${")
        {
            let (expression, after_closing) = after_opening
                .split_once('}')
                .with_context(|| format!("{text:?} lacks a closing `}}`"))?;
            ensure!(
                !expression.contains("${"),
                "{text:?} has a placeholder inside another; write its default out"
            );
            resolved += literal;
            resolved += self.resolve_expression(expression)?;
            remaining = after_closing;
        }
        resolved += remaining;
        ensure!(
            resolved.len() <= MAX_RESOLVED_BYTES,
            "{text:?} is too long; keep it within {MAX_RESOLVED_BYTES} bytes"
        );
        Ok(resolved)
    }

    /// Returns the value of `expression`, which is `name` or `name:default`.
    fn resolve_expression<'a>(&'a self, expression: &'a str) -> anyhow::Result<&'a str> {
        let (name, default) = match expression.split_once(':') {
            Some((name, default)) => (name, Some(default)),
            None => (expression, None),
        };
        let value = match self.settings.get(name) {
            Some(SettingValue::Plain(value)) => Some(value),
            Some(SettingValue::Secret(_)) => bail!(
                "${{{name}}} names a secret, which is never published; use a plain setting or \
                 [vars]"
            ),
            None => self.vars.get(name),
        };
        value.map(String::as_str).or(default).with_context(|| {
            format!(
                "${{{name}}} has no value; set `{name}` in the app's settings or under [vars] \
                 ([tenants.vars] for an upload), or write ${{{name}:default}}"
            )
        })
    }
}
