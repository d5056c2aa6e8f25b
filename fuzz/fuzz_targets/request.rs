//! Sends mutated requests to the HTTP service of an in-process host, and asserts that each gets a
//! well-formed response, which has a result only if the headers agree with the body.
#![no_main]

use std::{fs, sync::LazyLock};

use axum::{
    body::{Body, to_bytes},
    http::{
        HeaderMap, HeaderName, HeaderValue, Request, StatusCode,
        header::{CONTENT_TYPE, HOST, ORIGIN},
    },
};
use base64::prelude::{BASE64_STANDARD, Engine};
use libfuzzer_sys::{
    arbitrary::{Result, Unstructured},
    fuzz_target,
};
use serde_json::{Value, json, value::RawValue};
use tempfile::TempDir;
use tokio::runtime::Runtime;
use tower::ServiceExt;
use wasmpane::{Caller, Host, toolchain::pack_app};
use wasmpane_fuzz::{SeedFile, generate_text, iter_keyed_children};

const MODERN_PROTOCOL_VERSION: &str = "2026-07-28";
const INTERNAL_ERROR_CODE: i64 = -32603;
const PARSE_ERROR_MEMBER: &str = r#""code":-32700"#;
/// Inserted into the encoded body, to produce syntax errors and duplicate keys.
const SYNTAX_TOKENS: &[&str] = &[
    "\"",
    "\\",
    "\\ud800",
    ",",
    "\n",
    "[",
    "}",
    "e999",
    r#""at":"y","#,
    r#""n":"y","#,
    r#""id":9,"#,
];

static SEEDS: LazyLock<SeedFile> =
    LazyLock::new(|| SeedFile::parse(include_str!("../seeds/request.json")));
static ECHO_HOST: LazyLock<EchoHost> = LazyLock::new(EchoHost::new);

fuzz_target!(|bytes: &[u8]| {
    if let Ok(request) = generate_request(&mut Unstructured::new(bytes)) {
        let response = ECHO_HOST.send_request(&request);
        assert_valid_response(&request, &response);
    }
});

#[derive(Debug)]
struct GeneratedRequest {
    caller: Caller,
    headers: HeaderMap,
    body: String,
}

struct BufferedResponse {
    status: StatusCode,
    /// `None` for an event stream, which may never end.
    body: Option<String>,
}

/// A host with one app, whose tool `echo` returns its arguments.
struct EchoHost {
    host: Host,
    runtime: Runtime,
    /// Contains the app and the host's data directory.
    _directory: TempDir,
}

impl EchoHost {
    fn new() -> Self {
        let input_schema = json!({
            "type": "object",
            "properties": {
                "at": {"type": "string", "x-mcp-header": "At"},
                "n": {"type": "integer"},
            },
        });
        let app_json = json!({
            "tools": [{"name": "echo", "inputSchema": input_schema}],
            "resources": [{"uri": "ui://a/view", "file": "app.json"}],
        });
        let directory = tempfile::tempdir().expect("a temporary directory can be created");
        fs::write(directory.path().join("app.json"), app_json.to_string())
            .expect("app.json can be written");
        let component = pack_app(directory.path()).expect("the app is valid");
        let app_path = directory.path().join("a.wasm");
        fs::write(&app_path, component).expect("the component can be written");

        let runtime = Runtime::new().expect("the runtime starts");
        let builder = Host::builder()
            .data_directory(directory.path().join("data"))
            .app(app_path);
        let host = runtime.block_on(builder.build()).expect("the app loads");
        Self {
            host,
            runtime,
            _directory: directory,
        }
    }

    fn send_request(&self, request: &GeneratedRequest) -> BufferedResponse {
        let mut http_request = Request::post("/mcp")
            .extension(request.caller.clone())
            .body(Body::from(request.body.clone()))
            .expect("the path is valid");
        *http_request.headers_mut() = request.headers.clone();
        self.runtime.block_on(self.call_service(http_request))
    }

    async fn call_service(&self, request: Request<Body>) -> BufferedResponse {
        let Ok(response) = self.host.service().oneshot(request).await;
        let status = response.status();
        let content_type = response.headers().get(CONTENT_TYPE);
        if content_type.is_some_and(|value| value == "text/event-stream") {
            return BufferedResponse { status, body: None };
        }
        let bytes = to_bytes(response.into_body(), usize::MAX)
            .await
            .expect("the body is complete");
        let body = String::from_utf8(bytes.into()).expect("the body is UTF-8");
        BufferedResponse {
            status,
            body: Some(body),
        }
    }
}

fn generate_request(input: &mut Unstructured<'_>) -> Result<GeneratedRequest> {
    let document = SEEDS.generate_document(input)?;
    let mut headers: HeaderMap = iter_keyed_children(&document["headers"])
        .filter_map(|(name, value)| parse_header(&name, value))
        .collect();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));

    let mut body = document["body"].to_string();
    if input.ratio(1, 4)? {
        let offset = body.floor_char_boundary(input.choose_index(body.len())?);
        body.insert_str(offset, &generate_text(input, SYNTAX_TOKENS, 2)?);
    }

    let caller = match input.int_in_range(0..=2)? {
        0 => Caller::authenticated("fuzz", "alice", ["echo"]).expect("the caller is valid"),
        1 => Caller::Local,
        _ => Caller::Anonymous,
    };
    Ok(GeneratedRequest {
        caller,
        headers,
        body,
    })
}

fn parse_header(name: &str, value: &Value) -> Option<(HeaderName, HeaderValue)> {
    // An HTTP server strips the whitespace around a value.
    let value = value.as_str()?.trim_ascii();
    Some((name.parse().ok()?, value.parse().ok()?))
}

fn assert_valid_response(request: &GeneratedRequest, response: &BufferedResponse) {
    let status = response.status;
    assert!(
        matches!(status.as_u16(), 200 | 202 | 400 | 401 | 403 | 404),
        "{status} for {request:?}"
    );
    if status != StatusCode::FORBIDDEN {
        assert_origin_allowed(request);
    }
    let is_json = serde_json::from_str::<&RawValue>(&request.body).is_ok();
    assert!(
        is_json || status.is_client_error(),
        "invalid JSON was accepted: {request:?}"
    );

    let Some(body) = &response.body else { return };
    assert_eq!(
        body.is_empty(),
        status == StatusCode::ACCEPTED,
        "{status} {body}"
    );
    assert!(!body.contains(['\n', '\r']), "{body}");
    assert!(
        !is_json || !body.contains(PARSE_ERROR_MEMBER),
        "valid JSON was rejected: {request:?}"
    );

    // The host must accept JSON that a `Value` cannot represent, such as 1e999.
    let Ok(message) = serde_json::from_str::<Value>(&request.body) else {
        return;
    };
    if status == StatusCode::ACCEPTED {
        let needs_reply = message["method"].is_string() && message.get("id").is_some();
        assert!(!needs_reply, "no reply to {request:?}");
        return;
    }
    match serde_json::from_str(body).expect("the reply is JSON") {
        Value::Array(replies) => replies.iter().for_each(assert_valid_json_rpc),
        reply => {
            assert_valid_json_rpc(&reply);
            if let Some(result) = reply.get("result") {
                assert_eq!(status, StatusCode::OK, "{request:?}");
                assert_eq!(reply["id"], message["id"], "{request:?}");
                assert_result_matches_request(result, &message, &request.headers);
            }
        }
    }
}

/// A request from a browser must be same-origin and authenticated.
fn assert_origin_allowed(request: &GeneratedRequest) {
    let Some(origin) = request.headers.get(ORIGIN) else {
        return;
    };
    let origin = origin.to_str().expect("an allowed origin is ASCII");
    let (_, authority) = origin
        .split_once("://")
        .expect("an allowed origin has a scheme");
    assert!(
        request
            .headers
            .get(HOST)
            .is_some_and(|host| host == authority),
        "{request:?}"
    );
    assert!(matches!(request.caller, Caller::Subject(_)), "{request:?}");
}

fn assert_valid_json_rpc(reply: &Value) {
    let error = &reply["error"];
    let is_valid_error = error["code"]
        .as_i64()
        .is_some_and(|code| code != INTERNAL_ERROR_CODE)
        && error["message"].is_string();
    assert_eq!(reply["jsonrpc"], "2.0", "{reply}");
    assert_ne!(reply["result"].is_object(), is_valid_error, "{reply}");
}

/// Asserts that the app received the same request as a proxy would infer from `headers`.
fn assert_result_matches_request(result: &Value, message: &Value, headers: &HeaderMap) {
    let is_modern = result.get("resultType").is_some();
    let version = decode_header(headers, "mcp-protocol-version");
    assert_eq!(
        is_modern,
        version.as_deref() == Some(MODERN_PROTOCOL_VERSION),
        "{message}"
    );
    if is_modern {
        let method = decode_header(headers, "mcp-method");
        assert_eq!(json!(method), message["method"], "{headers:?} {message}");
    }
    if message["method"] != "tools/call" || result["isError"] == true {
        return;
    }

    let text = result["content"][0]["text"]
        .as_str()
        .expect("the tool returns text");
    let echoed: Value = serde_json::from_str(text).expect("the tool returns JSON");
    let arguments = &message["params"]["arguments"];
    assert!(
        arguments.is_null() || echoed == *arguments,
        "{message} gives {echoed}"
    );
    if let Some(number) = echoed.get("n") {
        let is_integer = number.as_f64().is_some_and(|number| number.fract() == 0.0);
        assert!(is_integer, "{echoed} does not match the input schema");
    }
    if is_modern {
        let name = decode_header(headers, "mcp-name");
        assert_eq!(name.as_deref(), Some("echo"), "{message}");
        let param = decode_header(headers, "mcp-param-at");
        assert_eq!(json!(param), echoed["at"], "{message}");
    }
}

/// Returns the value of the header `name`, and decodes it if it has the form `=?base64?…?=`.
fn decode_header(headers: &HeaderMap, name: &str) -> Option<String> {
    let value = String::from_utf8_lossy(headers.get(name)?.as_bytes());
    match value
        .strip_prefix("=?base64?")
        .and_then(|text| text.strip_suffix("?="))
    {
        Some(encoded) => String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok(),
        None => Some(value.into_owned()),
    }
}
