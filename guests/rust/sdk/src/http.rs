//! Outbound HTTP, to the origins that the app declares and the operator grants.

use std::fmt;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::bindings::wasmpane::app::http as wit;
use crate::imports;

/// A request to send.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    /// The method, such as `GET`.
    pub method: String,
    /// The whole URL, with its query.
    pub url: String,
    /// The headers, as names and values.
    pub headers: Vec<(String, String)>,
    /// The body. Empty if the request has none.
    pub body: Vec<u8>,
}

/// The response to a request, after any redirects.
#[derive(Clone, Debug, PartialEq)]
pub struct Response {
    /// The status code, such as 200.
    pub status: u16,
    /// The headers, as names and values.
    pub headers: Vec<(String, String)>,
    /// The whole body.
    pub body: Vec<u8>,
}

/// Why a request produced no usable response.
#[derive(Clone, Debug, PartialEq)]
pub enum Error {
    /// The host denied the request. The message names the configuration that would allow it.
    Denied(String),
    /// The request was allowed, but failed.
    Failed(String),
    /// The response has this status code, which is not 2xx.
    Status(u16),
}

/// Starts a `GET` request.
pub fn get(url: impl Into<String>) -> Request {
    Request::new("GET", url)
}

/// Starts a `POST` request.
pub fn post(url: impl Into<String>) -> Request {
    Request::new("POST", url)
}

impl Request {
    /// Starts a request with any method.
    pub fn new(method: &str, url: impl Into<String>) -> Self {
        Self {
            method: method.into(),
            url: url.into(),
            headers: Vec::new(),
            body: Vec::new(),
        }
    }

    /// Appends a URL-encoded query parameter.
    pub fn query(mut self, name: &str, value: impl fmt::Display) -> Self {
        self.url
            .push(if self.url.contains('?') { '&' } else { '?' });
        let start = self.url.len();
        form_urlencoded::Serializer::for_suffix(&mut self.url, start)
            .append_pair(name, &value.to_string());
        self
    }

    /// Adds a header.
    pub fn header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Sets the body.
    pub fn body(self, body: impl Into<Vec<u8>>) -> Self {
        Self {
            body: body.into(),
            ..self
        }
    }

    /// Sets a JSON body and its content type.
    pub fn json(self, body: &impl Serialize) -> serde_json::Result<Self> {
        Ok(self
            .header("content-type", "application/json")
            .body(serde_json::to_vec(body)?))
    }

    /// Sends the request and blocks until the response is complete. Any status code is `Ok`.
    pub fn send(self) -> Result<Response, Error> {
        match imports::http::fetch(&self.method, &self.url, &self.headers, &self.body) {
            Ok(wit::Response {
                status,
                headers,
                body,
            }) => Ok(Response {
                status,
                headers,
                body,
            }),
            Err(wit::Error::Denied(reason)) => Err(Error::Denied(reason)),
            Err(wit::Error::Failed(cause)) => Err(Error::Failed(cause)),
        }
    }
}

impl Response {
    /// Creates a response with no headers, for a mock server in a test.
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self {
            status,
            headers: Vec::new(),
            body: body.into(),
        }
    }

    /// Fails unless the status is 2xx.
    pub fn success(self) -> Result<Self, Error> {
        if (200..300).contains(&self.status) {
            Ok(self)
        } else {
            Err(Error::Status(self.status))
        }
    }

    /// Returns the value of the first header called `name`, ignoring case.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers
            .iter()
            .find(|(key, _)| key.eq_ignore_ascii_case(name))
            .map(|(_, value)| value.as_str())
    }

    /// Decodes the body as UTF-8, replacing invalid sequences with U+FFFD.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    /// Parses the body as JSON.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Error> {
        serde_json::from_slice(&self.body)
            .map_err(|cause| Error::Failed(format!("unexpected response body: {cause}")))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Denied(message) | Self::Failed(message) => formatter.write_str(message),
            Self::Status(status) => write!(formatter, "the server responded with status {status}"),
        }
    }
}

impl std::error::Error for Error {}
