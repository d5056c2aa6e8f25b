//! An MCP client that calls the host in the same process.

use std::fmt;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use wasmpane_mcp::{EndpointContext, MessageSource, ProtocolVersion, handle_message};
use wasmpane_model::AppName;

const INTERNAL_ERROR_CODE: i64 = -32603;

/// A JSON-RPC error that the host returned.
#[derive(Clone, Debug, Deserialize, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct ClientError {
    /// The JSON-RPC error code.
    pub code: i64,
    /// The cause, and usually the fix.
    pub message: String,
    /// The error's `data`, or null.
    #[serde(default)]
    pub data: Value,
}

impl ClientError {
    fn from_message(message: String) -> Self {
        Self {
            code: INTERNAL_ERROR_CODE,
            message,
            data: Value::Null,
        }
    }
}

#[derive(Deserialize)]
struct RpcResponse {
    #[serde(default)]
    result: Value,
    error: Option<ClientError>,
}

/// Calls apps as one [`Caller`], with no transport. [`Host::client`] returns one.
///
/// Requests pass through the same scope checks, validation and sandbox as those over HTTP. Results
/// are MCP's own JSON. The client declares no capabilities, so a tool that needs elicitation or
/// sampling fails. Dropping a method's future cancels its request.
///
/// [`Caller`]: crate::Caller
/// [`Host::client`]: crate::Host::client
#[derive(Clone)]
pub struct InProcessClient {
    context: EndpointContext,
}

impl InProcessClient {
    pub(crate) fn new(context: EndpointContext) -> Self {
        Self { context }
    }

    /// Returns a client for the endpoint of the one app `name`, where its tools, prompts and
    /// resources have the names that it declared.
    pub fn for_app(mut self, name: AppName) -> Self {
        self.context.app = Some(name);
        self
    }

    /// Returns every tool that the caller may use.
    pub async fn list_tools(&self) -> Result<Vec<Value>, ClientError> {
        self.list_all_pages("tools/list", "tools").await
    }

    /// Calls the tool `name` with the JSON object `arguments`.
    ///
    /// A failure of the tool itself, or arguments that do not match its schema, give `Ok` with
    /// `"isError": true` in the result, as MCP specifies.
    ///
    /// # Errors
    ///
    /// Fails if the tool does not exist, or if the caller lacks its scopes.
    pub async fn call_tool(&self, name: &str, arguments: Value) -> Result<Value, ClientError> {
        let params = json!({ "name": name, "arguments": arguments });
        self.send_request("tools/call", params).await
    }

    /// Reads the view or resource `uri`. The result has the member `contents`.
    pub async fn read_resource(&self, uri: &str) -> Result<Value, ClientError> {
        self.send_request("resources/read", json!({ "uri": uri }))
            .await
    }

    /// Requests every page of the list `method`, and returns the entries under the member `key`.
    pub async fn list_all_pages(&self, method: &str, key: &str) -> Result<Vec<Value>, ClientError> {
        let mut entries = Vec::new();
        let mut cursor = Value::Null;
        loop {
            let params = json!({ "cursor": cursor });
            let mut page = self.send_request(method, params).await?;
            let Value::Array(page_entries) = page[key].take() else {
                let message = format!("the result of {method} has no list {key:?}");
                return Err(ClientError::from_message(message));
            };
            entries.extend(page_entries);
            cursor = page["nextCursor"].take();
            if cursor.is_null() {
                return Ok(entries);
            }
        }
    }

    /// Sends any request. `params` is a JSON object, or null.
    ///
    /// The result lacks the members that every result has: `resultType`, the caching hints and
    /// the server's name.
    pub async fn send_request(
        &self,
        method: &str,
        mut params: Value,
    ) -> Result<Value, ClientError> {
        add_request_meta(&mut params);
        let request = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        let source = MessageSource::Connection(Arc::default());
        // The receiver is dropped, so notifications are discarded.
        let (outbound, _) = mpsc::channel(1);
        let body = request.to_string().into();
        let reply = handle_message(self.context.clone(), source, body, outbound).await;

        let bytes = reply.payload.map(|payload| payload.into_parts().concat());
        let response: RpcResponse =
            serde_json::from_slice(&bytes.unwrap_or_default()).map_err(|error| {
                ClientError::from_message(format!("cannot parse the reply to {method}: {error}"))
            })?;
        match response.error {
            Some(error) => Err(error),
            None => Ok(remove_envelope_members(response.result)),
        }
    }
}

impl fmt::Debug for InProcessClient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("InProcessClient")
            .field("caller", &self.context.caller)
            .field("app", &self.context.app)
            .finish_non_exhaustive()
    }
}

/// Adds the `_meta` keys that the protocol requires. If `params` or its `_meta` is not an object,
/// it is left unchanged for the host to reject.
fn add_request_meta(params: &mut Value) {
    if params.is_null() {
        *params = json!({});
    }
    if let Value::Object(params) = params
        && let Value::Object(meta) = params.entry("_meta").or_insert(json!({}))
    {
        let version = ProtocolVersion::MODERN.as_str();
        meta.insert(
            "io.modelcontextprotocol/protocolVersion".into(),
            version.into(),
        );
        meta.insert(
            "io.modelcontextprotocol/clientCapabilities".into(),
            json!({}),
        );
    }
}

fn remove_envelope_members(mut result: Value) -> Value {
    let Value::Object(members) = &mut result else {
        return result;
    };
    for key in ["resultType", "ttlMs", "cacheScope"] {
        members.shift_remove(key);
    }
    if let Some(Value::Object(meta)) = members.get_mut("_meta") {
        meta.shift_remove("io.modelcontextprotocol/serverInfo");
        if meta.is_empty() {
            members.shift_remove("_meta");
        }
    }
    result
}
