//! Implements the imports of `wit/app.wit` in memory, for native builds. The functions have the
//! names and signatures of the generated bindings. Tests control the state through `testing`.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::{Map, Value, json};

use crate::bindings::wasmpane::app::host::Level;
use crate::bindings::wasmpane::app::http::Response;
use crate::bindings::wasmpane::app::request::Identity;

/// A log message or a notification that a handler sent to the host.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// A log message.
    Log(Level, String),
    /// A progress report: the amount done, the total and a message.
    Progress(f64, Option<f64>, Option<String>),
    /// The declarations changed.
    ManifestChanged,
    /// The resource at this URI changed.
    ResourceChanged(String),
}

/// Takes a request's method, URL, headers and body.
type FetchHandler = Rc<dyn Fn(&str, &str, &[(String, String)], &[u8]) -> Response>;
type BucketEntries = BTreeMap<String, Vec<u8>>;

pub(crate) struct MemoryHost {
    pub(crate) caller: Option<Identity>,
    pub(crate) capabilities: Value,
    pub(crate) meta: Value,
    /// The client's responses to all input requests so far, by key.
    pub(crate) input_responses: Map<String, Value>,
    pub(crate) request_state: Option<String>,
    declared_uri: Option<String>,
    pub(crate) settings: BTreeMap<String, String>,
    /// Keyed by the owner's subject, or by `None` for the app bucket.
    buckets: BTreeMap<Option<String>, BucketEntries>,
    pub(crate) fetch_handler: Option<FetchHandler>,
    pub(crate) events: Vec<Event>,
}

thread_local! {
    /// Thread-local, so that tests running in parallel share no state.
    pub(crate) static HOST: RefCell<MemoryHost> = RefCell::new(MemoryHost {
        caller: Some(create_identity("tester", &[])),
        capabilities: json!({}),
        meta: json!({}),
        input_responses: Map::new(),
        request_state: None,
        declared_uri: None,
        settings: BTreeMap::new(),
        buckets: BTreeMap::new(),
        fetch_handler: None,
        events: Vec::new(),
    });
}

pub(crate) fn create_identity(subject: &str, scopes: &[&str]) -> Identity {
    Identity {
        tenant: "default".into(),
        subject: subject.into(),
        scopes: scopes.iter().map(|&scope| scope.into()).collect(),
    }
}

fn record_event(event: Event) {
    HOST.with_borrow_mut(|host| host.events.push(event));
}

pub(crate) mod request {
    use super::{Event, HOST, record_event};
    use crate::bindings::wasmpane::app::request::{Answered, Identity};

    pub(crate) fn caller() -> Option<Identity> {
        HOST.with_borrow(|host| host.caller.clone())
    }

    pub(crate) fn client_capabilities() -> String {
        HOST.with_borrow(|host| host.capabilities.to_string())
    }

    pub(crate) fn meta() -> String {
        HOST.with_borrow(|host| host.meta.to_string())
    }

    pub(crate) fn answers() -> Option<Answered> {
        let state = HOST.with_borrow(|host| host.request_state.clone())?;
        Some(Answered {
            responses: "{}".into(),
            state: Some(state),
        })
    }

    pub(crate) fn progress(done: f64, total: Option<f64>, message: Option<&str>) {
        record_event(Event::Progress(done, total, message.map(Into::into)));
    }
}

pub(crate) mod input {
    use super::HOST;

    /// A test responds by key, so this does not compare the request.
    pub(crate) fn find_response(key: &str, _request_json: &str) -> Option<String> {
        HOST.with_borrow(|host| host.input_responses.get(key).map(ToString::to_string))
    }
}

pub(crate) mod routing {
    use super::HOST;
    use crate::bindings::declarations::Manifest;

    /// Ends the route of a read on drop.
    pub(crate) struct RouteGuard;

    impl Drop for RouteGuard {
        fn drop(&mut self) {
            HOST.with_borrow_mut(|host| host.declared_uri = None);
        }
    }

    pub(crate) fn declared_uri() -> Option<String> {
        HOST.with_borrow(|host| host.declared_uri.clone())
    }

    /// Selects the declaration in `manifest` that equals `uri`, or else the first one that matches
    /// it. If there is none, `uri` itself is selected, which only a dynamic handler can serve.
    pub(crate) fn route_read(manifest: &Manifest, uri: &str) -> RouteGuard {
        let view_uris = manifest.views.iter().map(|view| view.uri.as_str());
        let resource_uris = manifest.resources.iter().map(|item| item.uri.as_str());
        let mut declared_uris = view_uris.chain(resource_uris);
        let selected = if declared_uris.clone().any(|declared| declared == uri) {
            uri
        } else {
            declared_uris
                .find(|declared| matches_template(declared, uri))
                .unwrap_or(uri)
        };
        HOST.with_borrow_mut(|host| host.declared_uri = Some(selected.into()));
        RouteGuard
    }

    /// Approximates the real host's RFC 6570 matching. A `${placeholder}` matches any text.
    fn matches_template(template: &str, uri: &str) -> bool {
        let Some((literal, after_opening)) = template.split_once('{') else {
            return template == uri;
        };
        let Some((expression, template_suffix)) = after_opening.split_once('}') else {
            return false;
        };
        let Some(remaining) = uri.strip_prefix(literal.trim_end_matches('$')) else {
            return false;
        };
        let max_length = match expression.chars().next() {
            _ if literal.ends_with('$') => remaining.len(),
            Some('+') => remaining.len(),
            Some('?' | '&') if remaining.starts_with(['?', '&']) => remaining.len(),
            Some(operator @ ('#' | '/')) if remaining.starts_with(operator) => remaining.len(),
            Some('?' | '&' | '#' | '/') => 0,
            _ => remaining.find(['/', '?', '#']).unwrap_or(remaining.len()),
        };
        (0..=max_length)
            .filter_map(|length| remaining.get(length..))
            .any(|uri_suffix| matches_template(template_suffix, uri_suffix))
    }
}

pub(crate) mod host {
    use super::{Event, HOST, record_event};
    use crate::bindings::wasmpane::app::host::Level;

    pub(crate) fn setting(name: &str) -> Option<String> {
        HOST.with_borrow(|host| host.settings.get(name).cloned())
    }

    pub(crate) fn log(level: Level, message: &str) {
        record_event(Event::Log(level, message.into()));
    }

    pub(crate) fn manifest_changed() {
        record_event(Event::ManifestChanged);
    }

    pub(crate) fn resource_changed(uri: &str) {
        record_event(Event::ResourceChanged(uri.into()));
    }
}

pub(crate) mod storage {
    use super::{BucketEntries, HOST};
    use crate::bindings::wasmpane::app::storage::{Bucket, Error};

    type Result<T> = std::result::Result<T, Error>;

    pub(crate) fn get(bucket: Bucket, key: &str) -> Result<Option<Vec<u8>>> {
        with_bucket(bucket, |entries| entries.get(key).cloned())
    }

    pub(crate) fn set(bucket: Bucket, key: &str, value: Option<&[u8]>) -> Result<()> {
        with_bucket(bucket, |entries| {
            match value {
                Some(value) => entries.insert(key.into(), value.into()),
                None => entries.remove(key),
            };
        })
    }

    pub(crate) fn swap(
        bucket: Bucket,
        key: &str,
        expected: Option<&[u8]>,
        value: Option<&[u8]>,
    ) -> Result<bool> {
        if get(bucket, key)?.as_deref() != expected {
            return Ok(false);
        }
        set(bucket, key, value)?;
        Ok(true)
    }

    pub(crate) fn scan(
        bucket: Bucket,
        prefix: &str,
        after: Option<&str>,
        limit: u32,
    ) -> Result<Vec<(String, Vec<u8>)>> {
        with_bucket(bucket, |entries| {
            let matching = entries
                .iter()
                .filter(|(key, _)| key.starts_with(prefix) && Some(key.as_str()) > after);
            matching
                .take(limit as usize)
                .map(|(key, value)| (key.clone(), value.clone()))
                .collect()
        })
    }

    fn with_bucket<T>(
        bucket: Bucket,
        operation: impl FnOnce(&mut BucketEntries) -> T,
    ) -> Result<T> {
        HOST.with_borrow_mut(|host| {
            let owner = match bucket {
                Bucket::App => None,
                Bucket::User => Some(
                    host.caller
                        .as_ref()
                        .ok_or(Error::Anonymous)?
                        .subject
                        .clone(),
                ),
            };
            Ok(operation(host.buckets.entry(owner).or_default()))
        })
    }
}

pub(crate) mod http {
    use super::HOST;
    use crate::bindings::wasmpane::app::http::{Error, Response};

    pub(crate) fn fetch(
        method: &str,
        url: &str,
        headers: &[(String, String)],
        body: &[u8],
    ) -> Result<Response, Error> {
        // The handler is cloned out of `HOST`, so that it can call the host itself.
        match HOST.with_borrow(|host| host.fetch_handler.clone()) {
            Some(handler) => Ok(handler(method, url, headers, body)),
            None => Err(Error::Denied(format!(
                "no mock handles {url}: call `testing::on_fetch`"
            ))),
        }
    }
}
