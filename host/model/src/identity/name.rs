//! The names that operators give to apps and tenants.

use std::{borrow::Borrow, fmt, ops::Deref, str::FromStr, sync::Arc};

use anyhow::ensure;
use serde::{Deserialize, Serialize};

/// Clients accept tool names of 64 characters. A published name must also be able to include a
/// prefix of the tool's own name and a hash.
const MAX_NAME_LENGTH: usize = 48;
const DEFAULT_TENANT: &str = "default";

/// A name of 1 to 48 lower-case ASCII letters, digits and hyphens.
///
/// It needs no escaping in a path, a URI or a log. It contains no `_`, so `<app>_<tool>` is
/// unambiguous.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct ValidatedName(Arc<str>);

/// An app's name. It comes from the operator, never from the guest.
pub type AppName = ValidatedName;
/// A tenant's name.
pub type TenantName = ValidatedName;

impl ValidatedName {
    /// Returns the name of the tenant that owns the apps from the command line and the
    /// configuration file.
    pub fn default_tenant() -> Self {
        Self(DEFAULT_TENANT.into())
    }

    /// Returns whether this name equals [`Self::default_tenant`].
    #[inline]
    pub fn is_default_tenant(&self) -> bool {
        &*self.0 == DEFAULT_TENANT
    }

    /// Derives a name from a file's `stem`: letters are converted to lower case, and every
    /// character that is not an ASCII letter or digit becomes `-`.
    ///
    /// # Errors
    ///
    /// Fails if `stem` is empty or too long.
    pub fn from_file_stem(stem: &str) -> anyhow::Result<Self> {
        stem.replace(|c: char| !c.is_ascii_alphanumeric(), "-")
            .to_ascii_lowercase()
            .parse()
    }
}

impl FromStr for ValidatedName {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let is_allowed = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
        ensure!(
            (1..=MAX_NAME_LENGTH).contains(&text.len()) && text.bytes().all(is_allowed),
            "{text:?} is not a valid name; use 1 to {MAX_NAME_LENGTH} lower-case letters, \
             digits and `-`"
        );
        Ok(Self(text.into()))
    }
}

impl TryFrom<String> for ValidatedName {
    type Error = anyhow::Error;

    fn try_from(text: String) -> anyhow::Result<Self> {
        text.parse()
    }
}

impl Deref for ValidatedName {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for ValidatedName {
    #[inline]
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for ValidatedName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// Distinguishes a tenant from any removed tenant that had the same name. The default tenant, which
/// cannot be removed, has the default value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TenantId(pub i64);

/// The identity that owns an app's storage.
///
/// It is stable across upgrades. An app with the same name from another source has a different
/// identity, so it cannot read this app's data.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AppId {
    /// The tenant that runs the app.
    pub tenant: TenantName,
    /// That tenant's ID. Once the tenant is removed, this identity can access no data.
    pub tenant_id: TenantId,
    /// The app's name within the tenant.
    pub name: AppName,
    /// The configuration file that names the app; otherwise its directory, its OCI repository, or
    /// `upload`.
    pub source: Arc<str>,
}
