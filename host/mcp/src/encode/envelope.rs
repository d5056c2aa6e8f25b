//! The JSON that surrounds a method's result: the JSON-RPC response object and, for a modern
//! client, `resultType`, the cache hints and `serverInfo`.
//!
//! A handler calls a `begin_*` method, writes the result's own members, and calls the matching
//! `finish_*` method. The `encode_*` methods produce a whole reply.

use bytes::Bytes;
use wasmpane_model::json::JsonWriter;

use crate::catalog::ListKind;
use crate::encode::list::ListPage;
use crate::encode::payload::{McpReply, MessagePayload};
use crate::version::ProtocolVersion;

/// Enough for most results to be written without reallocation.
const INITIAL_BUFFER_BYTES: usize = 1024;

/// The `serverInfo` object without its closing brace.
const SERVER_INFO_PREFIX: &str = concat!(
    r#"{"name":"wasmpane","version":""#,
    env!("CARGO_PKG_VERSION"),
    r#"""#
);

/// How long, and for whom, a client may cache a result.
#[derive(Clone, Copy)]
pub(crate) struct CacheHint {
    pub ttl_ms: u32,
    /// Whether every caller with access to the endpoint gets the same result.
    pub is_same_for_all_callers: bool,
}

impl CacheHint {
    /// For a result that is stale immediately.
    pub(crate) const UNCACHED: Self = Self {
        ttl_ms: 0,
        is_same_for_all_callers: false,
    };

    /// The TTL of a result that a reload can change at any time. It absorbs a burst of requests,
    /// and a deployment still becomes visible within a second.
    pub(crate) const RELOADABLE_TTL_MS: u32 = 1000;
}

/// Writes the envelope of one request's result.
#[derive(Clone, Copy)]
pub(crate) struct ResultEnvelope<'a> {
    /// The request's ID, as JSON text.
    pub id_json: &'a str,
    pub version: ProtocolVersion,
    /// Whether the caller presented a credential.
    pub is_authenticated: bool,
    /// Additional members of `serverInfo`, each with a leading comma.
    pub server_info_members: &'a str,
}

impl ResultEnvelope<'_> {
    /// Begins a complete result, to be ended by [`Self::finish_result`].
    pub(crate) fn begin_result(&self) -> JsonWriter {
        self.begin_typed_result("complete")
    }

    /// Begins an `input_required` result, to be ended by [`Self::finish_result`].
    pub(crate) fn begin_input_required_result(&self) -> JsonWriter {
        self.begin_typed_result("input_required")
    }

    /// Appends `_meta` and ends the result. Each of `meta_members` has a leading comma.
    pub(crate) fn finish_result(&self, mut writer: JsonWriter, meta_members: &str) -> McpReply {
        // A result without members of its own still ends in the comma after `resultType`.
        writer.buffer_mut().pop_if(|last| *last == b',');
        self.write_result_meta(&mut writer, meta_members);
        writer.write_raw("}}");
        MessagePayload::from(writer).into()
    }

    /// Encodes a result that has no members of its own.
    pub(crate) fn encode_empty_result(&self) -> McpReply {
        self.finish_result(self.begin_result(), "")
    }

    /// Begins a result with cache hints. The caller writes at least one member and then calls
    /// [`Self::finish_cacheable_result`].
    ///
    /// `_meta` is written first, so that the result can end in shared bytes.
    pub(crate) fn begin_cacheable_result(&self, hint: CacheHint) -> JsonWriter {
        let mut writer = self.begin_result();
        if self.version.is_modern() {
            writer.write_raw(r#""ttlMs":"#).write_value(&hint.ttl_ms);
            // A shared cache would serve a public result to callers without a credential.
            if hint.is_same_for_all_callers && !self.is_authenticated {
                writer.write_raw(r#","cacheScope":"public""#);
            } else {
                writer.write_raw(r#","cacheScope":"private""#);
            }
            self.write_result_meta(&mut writer, "");
            writer.write_raw(",");
        }
        writer
    }

    /// Ends a cacheable result.
    pub(crate) fn finish_cacheable_result(&self, mut writer: JsonWriter) -> McpReply {
        writer.write_raw("}}");
        MessagePayload::from(writer).into()
    }

    /// Encodes one page of a list, without copying its entries.
    pub(crate) fn encode_list_result(&self, kind: ListKind, page: ListPage) -> McpReply {
        let mut writer = self.begin_cacheable_result(CacheHint {
            ttl_ms: CacheHint::RELOADABLE_TTL_MS,
            is_same_for_all_callers: page.is_same_for_all_callers,
        });
        if let Some(next_cursor) = page.next_cursor {
            let cursor = next_cursor.to_string();
            writer
                .write_raw(r#""nextCursor":"#)
                .write_string(&cursor)
                .write_raw(",");
        }
        writer.write_raw(match kind {
            ListKind::Tools => r#""tools":["#,
            ListKind::Resources => r#""resources":["#,
            ListKind::Templates => r#""resourceTemplates":["#,
            ListKind::Prompts => r#""prompts":["#,
        });
        MessagePayload::from_parts(writer, page.entries, "]}}").into()
    }

    /// Encodes the result of reading a fixed view. `members` are the members of its contents that
    /// follow `uri`, and are not copied.
    pub(crate) fn encode_view_result(
        &self,
        uri: &str,
        members: Bytes,
        hint: CacheHint,
    ) -> McpReply {
        let mut writer = self.begin_cacheable_result(hint);
        writer.write_raw(r#""contents":[{"uri":"#).write_string(uri);
        MessagePayload::from_parts(writer, members, "}]}}").into()
    }

    /// Encodes a tool result with `isError`, whose `message` the model can read and act on.
    pub(crate) fn encode_tool_error(&self, message: &str) -> McpReply {
        let mut writer = self.begin_result();
        writer
            .write_raw(r#""content":[{"type":"text","text":"#)
            .write_string(message);
        writer.write_raw(r#"}],"isError":true"#);
        McpReply {
            is_error: true,
            ..self.finish_result(writer, "")
        }
    }

    /// Writes the `serverInfo` object.
    pub(crate) fn write_server_info(&self, writer: &mut JsonWriter) {
        writer
            .write_raw(SERVER_INFO_PREFIX)
            .write_raw(self.server_info_members)
            .write_raw("}");
    }

    fn begin_typed_result(&self, result_type: &str) -> JsonWriter {
        let mut writer = JsonWriter::with_capacity(INITIAL_BUFFER_BYTES);
        writer
            .write_raw(r#"{"jsonrpc":"2.0","id":"#)
            .write_raw(self.id_json);
        writer.write_raw(r#","result":{"#);
        if self.version.is_modern() {
            writer
                .write_raw(r#""resultType":""#)
                .write_raw(result_type)
                .write_raw(r#"","#);
        }
        writer
    }

    fn write_result_meta(&self, writer: &mut JsonWriter, members: &str) {
        if self.version.is_modern() {
            writer.write_raw(r#","_meta":{"io.modelcontextprotocol/serverInfo":"#);
            self.write_server_info(writer);
            writer.write_raw(members).write_raw("}");
        } else {
            writer.write_meta(members);
        }
    }
}
