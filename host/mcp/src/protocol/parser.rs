//! Parses one JSON-RPC message in a single pass, and validates its structure.
//!
//! A duplicate of any key that the host reads is an error, because a proxy may have acted on the
//! other value.

use serde::de::IgnoredAny;

use crate::catalog::relay::APP_META_KEY;
use crate::encode::error::RpcError;
use crate::encode::payload::McpReply;
use crate::protocol::message::{MessageParams, RawField, RequestMeta, RpcMessage};
use crate::protocol::raw_json::{JsonCursor, RawJson};

/// Why a text is not a valid message.
pub(crate) struct InvalidMessage<'a> {
    error: RpcError,
    /// The message's ID, if it could be parsed.
    id: RawField<'a>,
}

impl InvalidMessage<'_> {
    pub(crate) fn into_reply(self) -> McpReply {
        self.error.into_reply_with_id(self.id.map(RawJson::as_json))
    }
}

/// Parses `text` as a request, a notification or a response.
pub(crate) fn parse_message(text: &str) -> Result<RpcMessage<'_>, InvalidMessage<'_>> {
    let mut cursor = JsonCursor::new(text);
    let mut parser = MessageParser::default();
    let object = cursor.read_object(|cursor, key| parser.read_message_member(cursor, key));
    let is_single_object = object.is_some() && cursor.peek_byte().is_none();
    if !is_single_object || parser.message_keys.has_duplicate {
        let error = match serde_json::from_str::<IgnoredAny>(text) {
            Err(error) => RpcError::invalid_json(error),
            Ok(_) => {
                RpcError::invalid_request("a JSON-RPC message is an object that repeats no key")
            }
        };
        return Err(InvalidMessage { error, id: None });
    }
    let id = parser.id.filter(|id| id.is_valid_id());
    parser
        .build_message(id)
        .map_err(|error| InvalidMessage { error, id })
}

/// The members that have been read so far.
#[derive(Default)]
struct MessageParser<'a> {
    jsonrpc: RawField<'a>,
    /// Present even if null, which is an invalid ID and not the mark of a notification.
    id: RawField<'a>,
    method: RawField<'a>,
    result: RawField<'a>,
    error: RawField<'a>,
    raw_params: RawField<'a>,
    params: MessageParams<'a>,
    meta: RequestMeta<'a>,
    message_keys: DuplicateKeyDetector,
    params_keys: DuplicateKeyDetector,
    meta_keys: DuplicateKeyDetector,
}

impl<'a> MessageParser<'a> {
    fn read_message_member(&mut self, cursor: &mut JsonCursor<'a>, key: &str) -> Option<()> {
        let value = if key == "params" && cursor.peek_byte()? == b'{' {
            cursor.read_object(|cursor, key| self.read_params_member(cursor, key))?
        } else {
            cursor.read_value()?
        };
        let (field, value) = match key {
            "jsonrpc" => (&mut self.jsonrpc, value.into_non_null()),
            "id" => (&mut self.id, Some(value)),
            "method" => (&mut self.method, value.into_non_null()),
            "params" => (&mut self.raw_params, value.into_non_null()),
            "result" => (&mut self.result, value.into_non_null()),
            "error" => (&mut self.error, value.into_non_null()),
            _ => return Some(()),
        };
        self.message_keys.set_field(key, field, value);
        Some(())
    }

    fn read_params_member(&mut self, cursor: &mut JsonCursor<'a>, key: &str) -> Option<()> {
        let value = if key == "_meta" && cursor.peek_byte()? == b'{' {
            cursor.read_object(|cursor, key| self.read_meta_member(cursor, key))?
        } else {
            cursor.read_value()?
        };
        let params = &mut self.params;
        let field = match key {
            "name" => &mut params.name,
            "arguments" => &mut params.arguments,
            "_meta" => &mut params.meta,
            "uri" => &mut params.uri,
            "cursor" => &mut params.cursor,
            "inputResponses" => &mut params.input_responses,
            "requestState" => &mut params.request_state,
            "notifications" => &mut params.notifications,
            "ref" => &mut params.reference,
            "argument" => &mut params.argument,
            "context" => &mut params.context,
            "protocolVersion" => &mut params.protocol_version,
            "capabilities" => &mut params.capabilities,
            "level" => &mut params.level,
            "requestId" => &mut params.request_id,
            _ => return Some(()),
        };
        self.params_keys
            .set_field(key, field, value.into_non_null());
        Some(())
    }

    fn read_meta_member(&mut self, cursor: &mut JsonCursor<'a>, key: &str) -> Option<()> {
        let value = cursor.read_value()?;
        let meta = &mut self.meta;
        let (field, value) = match key {
            "io.modelcontextprotocol/protocolVersion" => (&mut meta.protocol_version, Some(value)),
            "io.modelcontextprotocol/clientCapabilities" => {
                (&mut meta.client_capabilities, value.into_non_null())
            }
            "io.modelcontextprotocol/logLevel" => (&mut meta.log_level, value.into_non_null()),
            "progressToken" => (&mut meta.progress_token, value.into_non_null()),
            "traceparent" => (&mut meta.traceparent, value.into_non_null()),
            "tracestate" => (&mut meta.tracestate, value.into_non_null()),
            APP_META_KEY => (&mut meta.view_app, value.into_non_null()),
            _ => return Some(()),
        };
        self.meta_keys.set_field(key, field, value);
        Some(())
    }

    /// Validates the members. `valid_id` is the `id` member if it is a string or an integer.
    fn build_message(self, valid_id: RawField<'a>) -> Result<RpcMessage<'a>, RpcError> {
        if self.params_keys.has_duplicate || !is_object_or_absent(self.raw_params) {
            return Err(RpcError::invalid_request(
                "`params` must be an object that repeats no key",
            ));
        }
        if self.jsonrpc.and_then(RawJson::decode_string).as_deref() != Some("2.0") {
            return Err(RpcError::invalid_request(
                r#"a message needs "jsonrpc": "2.0""#,
            ));
        }
        let method = self.method.and_then(RawJson::decode_string);
        let has_result = self.result.is_some() && valid_id.is_some();
        let is_response = self.method.is_none() && (has_result || self.error.is_some());
        if !is_response && method.is_none() {
            return Err(RpcError::invalid_request(
                "a request needs a `method`, as a string",
            ));
        }
        if !is_response && self.id.is_some() && valid_id.is_none() {
            return Err(RpcError::invalid_request(
                "an `id` must be a string or an integer",
            ));
        }
        if self.meta_keys.has_duplicate || !is_object_or_absent(self.params.meta) {
            return Err(RpcError::invalid_meta(
                "`_meta` must be an object that repeats no key",
            ));
        }
        Ok(RpcMessage {
            id: valid_id,
            method,
            params: self.params,
            meta: self.meta,
            result: self.result,
            error: self.error,
        })
    }
}

fn is_object_or_absent(field: RawField<'_>) -> bool {
    field.is_none_or(RawJson::is_object)
}

/// Detects a key that occurs twice in one object.
#[derive(Default)]
struct DuplicateKeyDetector {
    has_duplicate: bool,
    /// The keys whose value was null. Their fields are `None`, as if the keys had not occurred.
    null_keys: Vec<String>,
}

impl DuplicateKeyDetector {
    fn set_field<'a>(&mut self, key: &str, field: &mut RawField<'a>, value: RawField<'a>) {
        if field.is_some() || self.null_keys.iter().any(|null_key| null_key == key) {
            self.has_duplicate = true;
        }
        if value.is_none() && !self.has_duplicate {
            self.null_keys.push(key.to_owned());
        }
        *field = value;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Replaces `MEMBERS` in `template` with one member `key` for each of `values`.
    fn is_accepted(template: &str, key: &str, values: &[&str]) -> bool {
        let members: Vec<_> = values
            .iter()
            .map(|value| format!("{key:?}:{value}"))
            .collect();
        parse_message(&template.replace("MEMBERS", &members.join(","))).is_ok()
    }

    #[test]
    fn rejects_a_duplicate_key_even_if_one_value_is_null() {
        for (template, key, value) in [
            (r#"{"jsonrpc":"2.0","id":1,MEMBERS}"#, "method", r#""ping""#),
            (
                r#"{"jsonrpc":"2.0","id":1,"method":"ping",MEMBERS}"#,
                "params",
                "{}",
            ),
            (
                r#"{"jsonrpc":"2.0","id":1,"method":"ping","params":{MEMBERS}}"#,
                "name",
                r#""a""#,
            ),
            (
                r#"{"jsonrpc":"2.0","id":1,"method":"ping","params":{"_meta":{MEMBERS}}}"#,
                APP_META_KEY,
                r#""a""#,
            ),
        ] {
            assert!(is_accepted(template, key, &[value]), "{key}");
            for values in [
                [value, value],
                ["null", value],
                [value, "null"],
                ["null", "null"],
            ] {
                assert!(!is_accepted(template, key, &values), "{key}: {values:?}");
            }
        }
    }
}
