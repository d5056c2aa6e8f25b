//! The resource quotas of one tenant.

use std::num::NonZeroU32;

use bytesize::ByteSize;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

/// A tenant's quotas, or the server's defaults for all tenants.
///
/// A quota that is `None` in both is unlimited. The field names are keys of the configuration and
/// of the admin API.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TenantQuotas {
    /// The maximum number of apps.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub apps: Option<u32>,
    /// The maximum total size of the tenant's components and stored data.
    #[serde(
        skip_serializing_if = "Option::is_none",
        serialize_with = "serialize_size",
        deserialize_with = "deserialize_size"
    )]
    pub bytes: Option<ByteSize>,
    /// The maximum number of requests per second, on each replica.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rate: Option<NonZeroU32>,
    /// The maximum CPU time in milliseconds per second, on each replica. 1000 is one core.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu: Option<NonZeroU32>,
    /// The maximum number of concurrent requests, on each replica.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub calls: Option<u32>,
    /// The maximum number of concurrent uploads and other changes, on each replica.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compiles: Option<u32>,
}

impl TenantQuotas {
    /// The quotas that apply unless the operator configures others.
    ///
    /// `cpu` is two cores, and `rate` is about twice the number of small calls that two cores can
    /// serve. Below these limits, the scheduler divides the machine between tenants.
    pub const DEFAULTS: Self = Self {
        apps: Some(100),
        bytes: Some(ByteSize::gib(1)),
        rate: NonZeroU32::new(200_000),
        cpu: NonZeroU32::new(2000),
        calls: Some(2048),
        compiles: Some(8),
    };

    /// Returns these quotas, with each unset one taken from `defaults`.
    pub fn with_defaults(self, defaults: Self) -> Self {
        Self {
            apps: self.apps.or(defaults.apps),
            bytes: self.bytes.or(defaults.bytes),
            rate: self.rate.or(defaults.rate),
            cpu: self.cpu.or(defaults.cpu),
            calls: self.calls.or(defaults.calls),
            compiles: self.compiles.or(defaults.compiles),
        }
    }
}

/// Serializes `size` in bytes, because a larger unit would lose precision.
fn serialize_size<S: Serializer>(
    size: &Option<ByteSize>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    size.map(|size| format!("{}B", size.0))
        .serialize(serializer)
}

fn deserialize_size<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<ByteSize>, D::Error> {
    let text = String::deserialize(deserializer)?;
    text.parse().map(Some).map_err(D::Error::custom)
}
