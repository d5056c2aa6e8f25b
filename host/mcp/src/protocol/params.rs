//! Converts a request's unparsed parameters to Rust types.
//!
//! Each function fails with an "invalid params" error that names the parameter `key`.

use std::borrow::Cow;

use serde::Deserialize;
use wasmpane_model::json::{self, JsonObject};

use crate::encode::error::RpcError;
use crate::protocol::message::RawField;
use crate::protocol::raw_json::RawJson;

pub(crate) fn parse_required_string<'a>(
    key: &str,
    field: RawField<'a>,
) -> Result<Cow<'a, str>, RpcError> {
    field
        .and_then(RawJson::decode_string)
        .ok_or_else(|| RpcError::invalid_params(format_args!("`{key}` must be given, as a string")))
}

/// Deserializes a struct from an object. By itself, serde would also accept an array.
pub(crate) fn parse_required_struct<'a, T: Deserialize<'a>>(
    key: &str,
    field: RawField<'a>,
) -> Result<T, RpcError> {
    deserialize_param(key, require_object(key, field)?)
}

pub(crate) fn parse_optional_param<'a, T: Deserialize<'a>>(
    key: &str,
    field: RawField<'a>,
) -> Result<Option<T>, RpcError> {
    field.map(|value| deserialize_param(key, value)).transpose()
}

/// Parses an object with arbitrary members. An absent parameter gives an empty object.
pub(crate) fn parse_object_or_empty(
    key: &str,
    field: RawField<'_>,
) -> Result<JsonObject, RpcError> {
    json::parse_object(&format!("`{key}`"), field.map(RawJson::as_json))
        .map_err(|error| RpcError::invalid_params(format_args!("{error:#}")))
}

/// Returns an object without parsing it.
pub(crate) fn require_object<'a>(key: &str, field: RawField<'a>) -> Result<RawJson<'a>, RpcError> {
    field.filter(|value| value.is_object()).ok_or_else(|| {
        RpcError::invalid_params(format_args!("`{key}` must be given, as an object"))
    })
}

fn deserialize_param<'a, T: Deserialize<'a>>(key: &str, value: RawJson<'a>) -> Result<T, RpcError> {
    serde_json::from_str(value.as_json())
        .map_err(|error| RpcError::invalid_params(format_args!("`{key}` is malformed: {error}")))
}
