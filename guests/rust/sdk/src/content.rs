//! The blocks that make up a tool's result or a prompt's message.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Serialize;
use serde_json::{Value, json};

use crate::bindings::replies::{self, Body, Media};
use crate::contents::Contents;

/// The sender or the audience of a message.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// The user.
    User,
    /// The model.
    Assistant,
}

/// A content block. A string converts to a text block.
#[derive(Clone, Debug, PartialEq)]
pub struct Content(pub(crate) replies::Content);

/// Hints on how a client should use a block or a resource.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Annotations {
    /// The intended audience.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub audience: Vec<Role>,
    /// The importance, from 0 (optional) to 1 (required).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<f64>,
    /// The modification time, in ISO 8601 format.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_modified: Option<String>,
}

impl Content {
    /// Creates a text block.
    pub fn text(text: impl Into<String>) -> Self {
        Self(replies::Content::Text(text.into()))
    }

    /// Creates an image block. `data` is the raw bytes, not base64.
    pub fn image(mime_type: &str, data: impl Into<Vec<u8>>) -> Self {
        Self(replies::Content::Image(Media {
            mime_type: mime_type.into(),
            data: data.into(),
        }))
    }

    /// Creates an audio block. `data` is the raw bytes, not base64.
    pub fn audio(mime_type: &str, data: impl Into<Vec<u8>>) -> Self {
        Self(replies::Content::Audio(Media {
            mime_type: mime_type.into(),
            data: data.into(),
        }))
    }

    /// Creates an embedded resource block.
    pub fn embedded(uri: &str, contents: Contents) -> Self {
        Self(replies::Content::Embedded(contents.into_wit(uri)))
    }

    /// Creates a link to a resource that the client may read.
    pub fn link(name: &str, uri: &str) -> Self {
        Self::other(&json!({"type": "resource_link", "name": name, "uri": uri}))
    }

    /// Creates a block of any type from its MCP JSON form.
    pub fn other(block: &Value) -> Self {
        Self(replies::Content::Other(block.to_string()))
    }

    /// Adds hints for the client.
    pub fn annotations(self, annotations: Annotations) -> Self {
        self.field("annotations", json!(annotations))
    }

    /// Sets any field of the block, such as `_meta` or a link's `mimeType`.
    pub fn field(self, name: &str, value: impl Into<Value>) -> Self {
        let mut block = self.into_json();
        if let Some(fields) = block.as_object_mut() {
            fields.insert(name.into(), value.into());
        }
        Self::other(&block)
    }

    pub(crate) fn into_json(self) -> Value {
        match self.0 {
            replies::Content::Text(text) => json!({"type": "text", "text": text}),
            replies::Content::Image(image) => encode_media("image", image),
            replies::Content::Audio(audio) => encode_media("audio", audio),
            replies::Content::Embedded(contents) => {
                json!({"type": "resource", "resource": encode_contents(contents)})
            }
            replies::Content::Other(block) => serde_json::from_str(&block).unwrap_or_default(),
        }
    }
}

fn encode_media(block_type: &str, media: Media) -> Value {
    let data = BASE64_STANDARD.encode(media.data);
    json!({"type": block_type, "mimeType": media.mime_type, "data": data})
}

fn encode_contents(contents: replies::Contents) -> Value {
    let mut json = match contents.body {
        Body::Text(text) => json!({"uri": contents.uri, "text": text}),
        Body::Bytes(bytes) => json!({"uri": contents.uri, "blob": BASE64_STANDARD.encode(bytes)}),
    };
    if let Some(mime_type) = contents.mime_type {
        json["mimeType"] = mime_type.into();
    }
    if let Some(meta) = contents.meta {
        json["_meta"] = serde_json::from_str(&meta).unwrap_or_default();
    }
    json
}

impl<T: Into<String>> From<T> for Content {
    fn from(text: T) -> Self {
        Self::text(text)
    }
}
