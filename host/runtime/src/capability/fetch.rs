//! `wasmpane:app/http`: a buffered request and response, with redirects followed and gzip decoded
//! as in a browser.

use std::io::{self, Write};

use bytes::Bytes;
use bytesize::ByteSize;
use flate2::write::MultiGzDecoder;
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header};
use url::Url;
use wasmtime::component::{HasData, Linker};

use crate::bindings::http as wit;
use crate::error::CallError;
use crate::limits::{InstanceMemoryLimiter, MemoryReservation};
use crate::network::{AppNetwork, OutboundError};

const MAX_REDIRECTS: usize = 10;
const MAX_HEADER_COUNT: usize = 256;
const MAX_URL_BYTES: usize = 64 << 10;
/// The most compressed input that is decoded without yielding to the scheduler.
const DECODE_STEP_BYTES: usize = 4 << 10;

/// The state that the interface uses.
pub(crate) struct FetchCapability<'a> {
    pub(crate) network: &'a AppNetwork,
    pub(crate) memory_limiter: &'a mut InstanceMemoryLimiter,
}

impl HasData for FetchCapability<'static> {
    type Data<'a> = FetchCapability<'a>;
}

pub(crate) fn add_to_linker<T: Send + 'static>(
    linker: &mut Linker<T>,
    get_capability: fn(&mut T) -> FetchCapability<'_>,
) -> wasmtime::Result<()> {
    wit::add_to_linker::<T, FetchCapability<'static>>(linker, get_capability)
}

impl wit::Host for FetchCapability<'_> {
    async fn fetch(
        &mut self,
        method: String,
        url: String,
        headers: wit::Headers,
        body: Vec<u8>,
    ) -> Result<wit::Response, wit::Error> {
        if url.len() > MAX_URL_BYTES {
            let reason = format!("a URL may have at most {MAX_URL_BYTES} bytes");
            return Err(wit::Error::Failed(reason));
        }
        // A slow server keeps the request and the response in host memory until the timeout, so
        // both count against the instance's memory limit.
        let mut reservation = self.memory_limiter.start_reservation();
        reservation.reserve_bytes(method.len() + count_header_bytes(&headers) + body.len())?;

        let mut request = FetchRequest::parse_parts(&method, &url, headers, body)?;
        for _ in 0..=MAX_REDIRECTS {
            let response = self.network.send_request(request.to_reqwest()).await?;
            if !request.follow_redirect(&response) {
                let max_bytes = self.network.max_response_bytes;
                return read_response(response, max_bytes, reservation).await;
            }
        }
        let reason = format!("there were more than {MAX_REDIRECTS} redirects");
        Err(wit::Error::Failed(reason))
    }
}

/// A request that can be sent again after a redirect.
struct FetchRequest {
    method: Method,
    url: Url,
    headers: HeaderMap,
    body: Bytes,
}

impl FetchRequest {
    fn parse_parts(
        method: &str,
        url: &str,
        headers: wit::Headers,
        body: Vec<u8>,
    ) -> Result<Self, wit::Error> {
        let url = Url::parse(url)
            .map_err(|error| wit::Error::Failed(format!("the URL is not valid: {error}")))?;
        let method = Method::try_from(method)
            .map_err(|_| wit::Error::Failed("the method is not valid".into()))?;
        Ok(Self {
            method,
            url,
            headers: parse_headers(headers)?,
            body: body.into(),
        })
    }

    fn to_reqwest(&self) -> reqwest::Request {
        let mut request = reqwest::Request::new(self.method.clone(), self.url.clone());
        *request.headers_mut() = self.headers.clone();
        let expects_body = [Method::POST, Method::PUT, Method::PATCH].contains(&self.method);
        if expects_body || !self.body.is_empty() {
            let length = self.body.len().into();
            request.headers_mut().insert(header::CONTENT_LENGTH, length);
            *request.body_mut() = Some(self.body.clone().into());
        }
        request
    }

    /// If `response` is a valid redirect, changes this request to its target and returns `true`.
    fn follow_redirect(&mut self, response: &reqwest::Response) -> bool {
        let changes_to_get = match response.status() {
            StatusCode::MOVED_PERMANENTLY | StatusCode::FOUND => self.method == Method::POST,
            StatusCode::SEE_OTHER => self.method != Method::HEAD,
            StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT => false,
            _ => return false,
        };
        let Some(target) = self.resolve_location(response) else {
            return false;
        };
        if changes_to_get {
            self.method = Method::GET;
            self.body = Bytes::new();
            self.headers.remove(header::CONTENT_TYPE);
        }
        if target.origin() != self.url.origin() {
            self.headers.remove(header::AUTHORIZATION);
            self.headers.remove(header::COOKIE);
        }
        self.url = target;
        true
    }

    fn resolve_location(&self, response: &reqwest::Response) -> Option<Url> {
        let location = response.headers().get(header::LOCATION)?;
        let location = str::from_utf8(location.as_bytes()).ok()?;
        self.url.join(location).ok()
    }
}

fn count_header_bytes(headers: &wit::Headers) -> usize {
    headers
        .iter()
        .map(|(name, value)| name.len() + value.len())
        .sum()
}

/// Validates the guest's `headers`. `Content-Length` is removed, because the host computes it.
fn parse_headers(headers: wit::Headers) -> Result<HeaderMap, wit::Error> {
    if headers.len() > MAX_HEADER_COUNT {
        let reason = format!("a request may have at most {MAX_HEADER_COUNT} headers");
        return Err(wit::Error::Failed(reason));
    }
    let mut header_map = HeaderMap::with_capacity(headers.len());
    for (name, value) in headers {
        match (HeaderName::try_from(&name), HeaderValue::try_from(value)) {
            (Ok(name), Ok(value)) => header_map.append(name, value),
            _ => {
                let reason = format!("the header {name:?} is not valid");
                return Err(wit::Error::Failed(reason));
            }
        };
    }
    header_map.remove(header::CONTENT_LENGTH);
    Ok(header_map)
}

/// Reads a body of at most `max_bytes`, before and after decoding, and adds its size to
/// `reservation` as it grows.
async fn read_response(
    mut response: reqwest::Response,
    max_bytes: usize,
    mut reservation: MemoryReservation<'_>,
) -> Result<wit::Response, wit::Error> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(OutboundError::from)? {
        check_body_size(body.len() + chunk.len(), max_bytes)?;
        reservation.reserve_bytes(chunk.len())?;
        body.extend_from_slice(&chunk);
    }
    // A response to `HEAD`, or a 304, has the header and no body.
    if !body.is_empty() && is_gzip_encoded(&response) {
        body = decode_gzip(&body, max_bytes, &mut reservation).await?;
        // The headers must describe the body that the guest receives.
        response.headers_mut().remove(header::CONTENT_ENCODING);
        response.headers_mut().remove(header::CONTENT_LENGTH);
    }
    let mut headers = Vec::with_capacity(response.headers().len());
    for (name, value) in response.headers() {
        let value = String::from_utf8_lossy(value.as_bytes());
        headers.push((name.to_string(), value.into()));
    }
    Ok(wit::Response {
        status: response.status().as_u16(),
        headers,
        body,
    })
}

fn check_body_size(size_bytes: usize, max_bytes: usize) -> Result<(), wit::Error> {
    if size_bytes > max_bytes {
        return Err(wit::Error::Failed(format!(
            "the response is larger than {} (limits.reply)",
            ByteSize(max_bytes as u64)
        )));
    }
    Ok(())
}

/// Returns whether gzip is the only content coding of `response`. A range of a gzip stream cannot
/// be decoded, so a 206 response does not count.
fn is_gzip_encoded(response: &reqwest::Response) -> bool {
    let mut codings = response.headers().get_all(header::CONTENT_ENCODING).iter();
    let (Some(coding), None) = (codings.next(), codings.next()) else {
        return false;
    };
    let coding = coding.as_bytes();
    (coding.eq_ignore_ascii_case(b"gzip") || coding.eq_ignore_ascii_case(b"x-gzip"))
        && response.status() != StatusCode::PARTIAL_CONTENT
}

/// Decodes `compressed` to at most `max_bytes`, which it adds to `reservation`.
///
/// One write to the decoder produces at most its internal buffer of 32 KiB, so the limits are
/// checked at that interval. The work is part of the guest's future, and is therefore scheduled,
/// billed and cancelled like the guest's own.
async fn decode_gzip(
    mut compressed: &[u8],
    max_bytes: usize,
    reservation: &mut MemoryReservation<'_>,
) -> Result<Vec<u8>, wit::Error> {
    let convert_error =
        |error: io::Error| wit::Error::Failed(format!("the response is not valid gzip: {error}"));
    let mut decoder = MultiGzDecoder::new(Vec::new());
    let mut reserved_bytes = 0;
    while !compressed.is_empty() {
        let input = &compressed[..compressed.len().min(DECODE_STEP_BYTES)];
        let consumed_bytes = decoder.write(input).map_err(convert_error)?;
        if consumed_bytes == 0 {
            return Err(convert_error(io::ErrorKind::InvalidData.into()));
        }
        compressed = &compressed[consumed_bytes..];

        let decoded_bytes = decoder.get_ref().len();
        check_body_size(decoded_bytes, max_bytes)?;
        reservation.reserve_bytes(decoded_bytes - reserved_bytes)?;
        reserved_bytes = decoded_bytes;
        tokio::task::yield_now().await;
    }
    let body = decoder.finish().map_err(convert_error)?;
    check_body_size(body.len(), max_bytes)?;
    reservation.reserve_bytes(body.len() - reserved_bytes)?;
    Ok(body)
}

/// A failed memory reservation fails the request, not the call.
impl From<CallError> for wit::Error {
    fn from(error: CallError) -> Self {
        Self::Failed(match error {
            CallError::Overloaded(reason) => reason,
            CallError::Terminated(_) => {
                "the request and its response exceed the app's memory limit (limits.memory)".into()
            }
        })
    }
}

impl From<OutboundError> for wit::Error {
    fn from(error: OutboundError) -> Self {
        match error {
            OutboundError::Denied(reason) => Self::Denied(reason),
            OutboundError::Failed(reason) => Self::Failed(reason),
        }
    }
}
