//! The headers that mirror parts of a request's body.
//!
//! A proxy may route or authorize a request by these headers, so they must match the body.

use std::borrow::Cow;

use base64::prelude::*;
use http::{HeaderMap, HeaderName};
use serde_json::Value;
use wasmpane_model::{HeaderParam, json};

use crate::encode::error::RpcError;
use crate::protocol::message::RpcMessage;
use crate::protocol::raw_json::RawJson;
use crate::version::ProtocolVersion;

/// The header that identifies a legacy client's session.
pub const SESSION_ID_HEADER: HeaderName = HeaderName::from_static("mcp-session-id");
static VERSION_HEADER: HeaderName = HeaderName::from_static("mcp-protocol-version");
static METHOD_HEADER: HeaderName = HeaderName::from_static("mcp-method");
static NAME_HEADER: HeaderName = HeaderName::from_static("mcp-name");

/// Whether `headers` declare the modern protocol version.
#[inline]
pub fn has_modern_version_header(headers: &HeaderMap) -> bool {
    headers
        .get(&VERSION_HEADER)
        .is_some_and(|version| version == ProtocolVersion::MODERN.as_str())
}

/// Whether `headers` declare a modern `subscriptions/listen` request. A transport can rely on this
/// before it reads the body, because a request whose body differs is rejected.
#[inline]
pub fn has_listen_headers(headers: &HeaderMap) -> bool {
    let method = headers.get(&METHOD_HEADER);
    method.is_some_and(|method| method == "subscriptions/listen")
        && has_modern_version_header(headers)
}

/// Returns the legacy version in the version header, or `None` without that header.
pub(crate) fn parse_legacy_version_header(
    headers: &HeaderMap,
) -> Result<Option<ProtocolVersion>, RpcError> {
    let Some(name) = get_single_header(headers, &VERSION_HEADER)? else {
        return Ok(None);
    };
    match ProtocolVersion::parse_legacy(name) {
        Some(version) => Ok(Some(version)),
        None => Err(RpcError::unsupported_version(name)),
    }
}

/// Fails unless `version` is the modern protocol version.
pub(crate) fn validate_modern_version(version: &str) -> Result<(), RpcError> {
    if version == ProtocolVersion::MODERN.as_str() {
        Ok(())
    } else {
        Err(RpcError::unsupported_version(version))
    }
}

/// Validates `version`, which the `_meta` of `message` declares, and the headers that mirror it.
///
/// Errors are reported in the protocol's order: a header that contradicts the body, an unsupported
/// version, and then a missing header.
pub(crate) fn validate_modern_headers(
    headers: &HeaderMap,
    version: &str,
    message: &RpcMessage<'_>,
) -> Result<(), RpcError> {
    let mut first_missing = None;
    for (header, expected) in [
        (&VERSION_HEADER, version),
        (&METHOD_HEADER, message.method_name()),
    ] {
        match get_single_header(headers, header)? {
            Some(actual) if actual != expected => return Err(build_mismatch_error(header, actual)),
            Some(_) => {}
            None => first_missing = first_missing.or(Some(header)),
        }
    }
    validate_modern_version(version)?;
    if let Some(header) = first_missing {
        return Err(build_missing_error(header));
    }
    validate_name_header(headers, message)
}

fn validate_name_header(headers: &HeaderMap, message: &RpcMessage<'_>) -> Result<(), RpcError> {
    let name = match message.method_name() {
        "tools/call" | "prompts/get" => message.params.name,
        "resources/read" => message.params.uri,
        _ => None,
    };
    let expected = name.and_then(RawJson::decode_string);
    match (expected, decode_header(headers, &NAME_HEADER)?) {
        (Some(_), None) => Err(build_missing_error(&NAME_HEADER)),
        (Some(expected), Some(actual)) if expected != actual => {
            Err(build_mismatch_error(&NAME_HEADER, &actual))
        }
        _ => Ok(()),
    }
}

/// Validates the `Mcp-Param-*` headers of a tool call against `arguments_json`. `header_params`
/// are the properties that the tool's input schema marks with `x-mcp-header`.
pub(crate) fn validate_param_headers(
    headers: &HeaderMap,
    header_params: &[HeaderParam],
    arguments_json: &str,
) -> Result<(), RpcError> {
    let arguments = json::parse_strict(arguments_json).map_err(|error| {
        RpcError::invalid_params(format_args!("`arguments` is malformed: {error}"))
    })?;
    for HeaderParam { header, pointer } in header_params {
        let argument = arguments.pointer(pointer).unwrap_or(&Value::Null);
        match decode_header(headers, header)? {
            None if argument.is_null() => {}
            None => return Err(build_missing_error(header)),
            Some(actual) if is_equal_to_argument(&actual, argument) => {}
            Some(actual) => return Err(build_mismatch_error(header, &actual)),
        }
    }
    Ok(())
}

fn is_equal_to_argument(header_value: &str, argument: &Value) -> bool {
    match argument {
        Value::String(text) => text == header_value,
        Value::Number(number) => header_value.parse().ok() == number.as_f64(),
        Value::Bool(flag) => header_value.parse() == Ok(*flag),
        _ => false,
    }
}

/// Returns the trimmed value of `header`. Fails if it is repeated or is not ASCII.
fn get_single_header<'a>(
    headers: &'a HeaderMap,
    header: &HeaderName,
) -> Result<Option<&'a str>, RpcError> {
    let mut values = headers.get_all(header).iter();
    let Some(value) = values.next() else {
        return Ok(None);
    };
    match value.to_str() {
        Ok(text) if values.next().is_none() => Ok(Some(text.trim_ascii())),
        _ => Err(RpcError::header_mismatch(format_args!(
            "the header {header} must be sent once, in ASCII"
        ))),
    }
}

/// Returns the value of `header`, decoded if it has the form `=?base64?...?=`.
fn decode_header<'a>(
    headers: &'a HeaderMap,
    header: &HeaderName,
) -> Result<Option<Cow<'a, str>>, RpcError> {
    let Some(value) = get_single_header(headers, header)? else {
        return Ok(None);
    };
    let encoded = value
        .strip_prefix("=?base64?")
        .and_then(|rest| rest.strip_suffix("?="));
    let Some(encoded) = encoded else {
        return Ok(Some(Cow::Borrowed(value)));
    };
    match BASE64_STANDARD.decode(encoded).map(String::from_utf8) {
        Ok(Ok(text)) => Ok(Some(Cow::Owned(text))),
        _ => Err(RpcError::header_mismatch(format_args!(
            "the header {header} is not UTF-8 in base64"
        ))),
    }
}

fn build_missing_error(header: &HeaderName) -> RpcError {
    RpcError::header_mismatch(format_args!(
        "the header {header} is missing; it must repeat the body's value"
    ))
}

fn build_mismatch_error(header: &HeaderName, actual: &str) -> RpcError {
    RpcError::header_mismatch(format_args!(
        "the header {header} is {actual:?}, which differs from the body"
    ))
}
