//! The supported MCP protocol versions, and the result features that each of them defines.

use serde::{Deserialize, Serialize};

/// An MCP protocol version. Later versions compare as greater.
///
/// The serialized variant names are part of the session ID format, so they must not change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum ProtocolVersion {
    /// 2025-03-26, the only version with JSON-RPC batches.
    #[serde(rename = "March2025")]
    V2025_03_26,
    /// 2025-06-18.
    #[serde(rename = "June2025")]
    V2025_06_18,
    /// 2025-11-25, the last version with an `initialize` handshake.
    #[serde(rename = "November2025")]
    V2025_11_25,
    /// 2026-07-28, in which each request is self-contained.
    #[serde(rename = "Modern")]
    V2026_07_28,
}

impl ProtocolVersion {
    /// The version without a handshake. All earlier versions are *legacy* versions.
    pub const MODERN: Self = Self::V2026_07_28;

    /// The names of all supported versions, newest first.
    pub const SUPPORTED_NAMES: [&'static str; 4] = [
        Self::V2026_07_28.as_str(),
        Self::V2025_11_25.as_str(),
        Self::V2025_06_18.as_str(),
        Self::V2025_03_26.as_str(),
    ];

    /// Returns the version string that is sent on the wire.
    #[inline]
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::V2025_03_26 => "2025-03-26",
            Self::V2025_06_18 => "2025-06-18",
            Self::V2025_11_25 => "2025-11-25",
            Self::V2026_07_28 => "2026-07-28",
        }
    }

    /// Parses `text` as a legacy version. Returns `None` for the modern or an unknown version.
    pub fn parse_legacy(text: &str) -> Option<Self> {
        [Self::V2025_11_25, Self::V2025_06_18, Self::V2025_03_26]
            .into_iter()
            .find(|version| version.as_str() == text)
    }

    /// Returns whether this is [`Self::MODERN`].
    #[inline]
    pub fn is_modern(self) -> bool {
        self == Self::MODERN
    }

    /// Returns whether a client of this version may send JSON-RPC batches.
    #[inline]
    pub fn supports_batches(self) -> bool {
        self == Self::V2025_03_26
    }

    /// Returns the result features that a client of this version supports.
    #[inline]
    pub fn feature_level(self) -> FeatureLevel {
        match self {
            Self::V2025_03_26 => FeatureLevel::Basic,
            Self::V2025_06_18 => FeatureLevel::Structured,
            Self::V2025_11_25 => FeatureLevel::Icons,
            Self::V2026_07_28 => FeatureLevel::All,
        }
    }
}

/// The result features that a client supports. Each level includes all lower levels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FeatureLevel {
    /// Text, images, audio and embedded resources.
    Basic,
    /// Adds resource links, and structured content that is a JSON object.
    Structured,
    /// Adds icons.
    Icons,
    /// Adds structured content of any JSON type.
    All,
}

impl FeatureLevel {
    /// The number of levels.
    pub(crate) const COUNT: usize = Self::All as usize + 1;

    /// Returns whether a value may be sent as `structuredContent`. `is_object` says whether the
    /// value is a JSON object.
    #[inline]
    pub fn supports_structured_content(self, is_object: bool) -> bool {
        self == Self::All || (self >= Self::Structured && is_object)
    }
}
