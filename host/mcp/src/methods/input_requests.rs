//! Validates the requests that a guest makes of the client: elicitation, sampling and roots.

use std::collections::BTreeMap;

use anyhow::{Context as _, bail, ensure};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use url::Url;
use wasmpane_model::AppName;
use wasmpane_model::extension_json::take_meta;
use wasmpane_model::input::compute_request_digest;
use wasmpane_model::json::{JsonObject, parse_object, parse_strict, take_member};

use crate::catalog::relay::APP_META_KEY;
use crate::methods::input_response::{
    PendingRequest, PendingRequests, ResponseKind, parse_form_schema,
};
use crate::version::ProtocolVersion;

const MAX_INPUT_REQUESTS: usize = 32;

/// The key in an input request's `_meta` with which an app declares that the request never changes,
/// so that a client may respond to it in advance, without a `requestState`.
const CONSTANT_META_KEY: &str = "dev.wasmpane/constant";

/// A guest's validated input requests. Each field uses the keys that the guest chose.
#[derive(Default)]
pub(super) struct InputRequests {
    /// The requests as the client receives them, each an object with `method` and `params`.
    pub published: JsonObject,
    pub pending: PendingRequests,
    /// The subset of `pending` that has [`CONSTANT_META_KEY`].
    pub constant: PendingRequests,
}

impl InputRequests {
    /// Validates the requests of `app`, and labels each with the app's name. Validating a form's
    /// schema can take seconds, so run this on a blocking thread.
    pub(super) fn from_guest_json(app: &AppName, requests_json: &str) -> anyhow::Result<Self> {
        let requests = parse_object("its requests for input", Some(requests_json))?;
        ensure!(
            requests.len() <= MAX_INPUT_REQUESTS,
            "it makes more than {MAX_INPUT_REQUESTS} input requests at once"
        );
        let request_texts: BTreeMap<String, &RawValue> = serde_json::from_str(requests_json)?;
        let mut validated = Self::default();
        for (key, request) in requests {
            let describe_request = || format!("its request {key:?}");
            let is_constant = request["params"]["_meta"][CONSTANT_META_KEY] == true;
            let request = validate_request(app, request).with_context(describe_request)?;
            let pending = PendingRequest {
                request_digest: compute_request_digest(request_texts[&key].get()),
                response_kind: get_response_kind(&request).with_context(describe_request)?,
            };
            if is_constant {
                validated.constant.insert(key.clone(), pending.clone());
            }
            validated.pending.insert(key.clone(), pending);
            validated.published.insert(key, request);
        }
        Ok(validated)
    }

    /// Returns the capabilities that these requests need and `declared_json` lacks, in the
    /// structure of a client's `capabilities`.
    pub(super) fn find_missing_capabilities(
        &self,
        declared_json: &str,
        version: ProtocolVersion,
    ) -> Option<Value> {
        let declared = parse_strict(declared_json).unwrap_or_default();
        let mut missing = Value::Null;
        for request in self.published.values() {
            let RequiredCapability { name, feature } = RequiredCapability::from_request(request);
            // Protocol version 2025-03-26 has no elicitation, whatever the client declares.
            let is_in_version = name != "elicitation" || version > ProtocolVersion::V2025_03_26;
            let declared_features = declared[name].as_object().filter(|_| is_in_version);
            match (declared_features, feature) {
                (Some(_), None) => {}
                (Some(features), Some(feature)) if has_feature(features, feature) => {}
                (None, None | Some("form")) => missing[name] = json!({}),
                (_, Some(feature)) => missing[name][feature] = json!({}),
            }
        }
        (!missing.is_null()).then_some(missing)
    }

    /// Returns the requests with the `elicitationId` that legacy URL elicitation requires.
    pub(super) fn to_legacy_requests(&self) -> JsonObject {
        let mut requests = self.published.clone();
        for request in requests.values_mut() {
            let params = &mut request["params"];
            if params["mode"] == "url" {
                params["elicitationId"] = format!("{:032x}", fastrand::u128(..)).into();
            }
        }
        requests
    }
}

/// The client capability that a request needs.
struct RequiredCapability {
    name: &'static str,
    /// A member of the capability's object.
    feature: Option<&'static str>,
}

impl RequiredCapability {
    fn from_request(request: &Value) -> Self {
        let params = &request["params"];
        let (name, feature) = match request["method"].as_str() {
            Some("elicitation/create") if params["mode"] == "url" => ("elicitation", Some("url")),
            Some("elicitation/create") => ("elicitation", Some("form")),
            Some("sampling/createMessage") => ("sampling", params.get("tools").map(|_| "tools")),
            _ => ("roots", None),
        };
        Self { name, feature }
    }
}

fn has_feature(declared_features: &JsonObject, feature: &str) -> bool {
    // An elicitation capability that names no mode means form mode.
    let is_implied = feature == "form" && !declared_features.contains_key("url");
    is_implied || declared_features.contains_key(feature)
}

fn validate_request(app: &AppName, request: Value) -> anyhow::Result<Value> {
    let Value::Object(mut request) = request else {
        bail!("it must be an object with a `method`");
    };
    let method: String = take_member(&mut request, "method")?.context("it lacks its `method`")?;
    let mut params: JsonObject = take_member(&mut request, "params")?.unwrap_or_default();
    let mut meta = take_meta(&mut params)?;
    meta.insert(APP_META_KEY.into(), json!(app));
    params.insert("_meta".into(), meta.into());

    let mut params = Value::Object(params);
    match method.as_str() {
        "elicitation/create" => validate_elicitation(app, &mut params)?,
        "sampling/createMessage" => validate_sampling(&mut params)?,
        "roots/list" => {}
        _ => bail!(
            "{method:?} is not one of elicitation/create, sampling/createMessage and roots/list"
        ),
    }
    Ok(json!({"method": method, "params": params}))
}

/// Fails if the validated `request` is a form whose schema is invalid.
fn get_response_kind(request: &Value) -> anyhow::Result<ResponseKind> {
    if request["method"] != "elicitation/create" {
        return Ok(ResponseKind::Object);
    }
    let params = &request["params"];
    if params["mode"] == "url" {
        return Ok(ResponseKind::Url);
    }
    let schema_json = params["requestedSchema"].to_string();
    parse_form_schema(&schema_json).context("its `requestedSchema`")?;
    Ok(ResponseKind::Form { schema_json })
}

fn validate_elicitation(app: &AppName, params: &mut Value) -> anyhow::Result<()> {
    // The client displays only the server's name, so the user could not tell which app is asking.
    let message = params["message"]
        .as_str()
        .context("it lacks its `message`")?;
    params["message"] = format!("[{app}] {message}").into();

    match params.get("mode").map(Value::as_str) {
        None | Some(Some("form")) => ensure!(
            params["requestedSchema"]["properties"].is_object(),
            "a form needs a `requestedSchema` with `properties`"
        ),
        Some(Some("url")) => {
            let url = params["url"].as_str().and_then(|url| Url::parse(url).ok());
            ensure!(
                url.is_some_and(|url| matches!(url.scheme(), "http" | "https")),
                "its `url` must be an http or https URL"
            );
        }
        Some(_) => bail!("its `mode` must be \"form\" or \"url\""),
    }
    Ok(())
}

fn validate_sampling(params: &mut Value) -> anyhow::Result<()> {
    ensure!(
        params["messages"].is_array() && params["maxTokens"].is_u64(),
        "it needs `messages` and `maxTokens`"
    );
    // The context that the client has from this server includes other apps' results.
    if let Some(params) = params.as_object_mut() {
        params.shift_remove("includeContext");
    }
    Ok(())
}
