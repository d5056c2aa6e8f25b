//! `wasi:http`, under the same network policy as `fetch`. Bodies are streamed, and the guest must
//! follow redirects itself.

use std::error::Error;
use std::sync::Arc;

use http::{Request, Response};
use http_body::Body as _;
use http_body_util::{BodyDataStream, BodyExt, Limited};
use tokio::sync::Semaphore;
use wasmpane_model::ResourceOwner;
use wasmtime::StoreContextMut;
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi_http::p2::bindings::http::types::{HostOutgoingRequest, Method, OutgoingRequest};
use wasmtime_wasi_http::{
    Error as WasiHttpError, RequestOptions, WasiBody, WasiHttpHooks, WasiHttpView,
};

use crate::capability::overrides::prepare_override;
use crate::limits::{FairQueue, MAX_BUFFER_BYTES, WaitClass};
use crate::network::{AppNetwork, OutboundError};

/// The maximum number of concurrent requests of one instance. Further requests wait.
const MAX_CONCURRENT_REQUESTS: usize = 16;
/// The maximum length of a request's method, and of its authority.
const MAX_FIELD_BYTES: usize = 1024;

type WasiHttpFuture<T> = Box<dyn Future<Output = Result<T, WasiHttpError>> + Send>;
/// The parameters of a setter of `outgoing-request`.
type SetterParams<T> = (Resource<OutgoingRequest>, T);

/// Adds wasmtime's implementation of `wasi:http`. Wasmtime bounds every part of a request except
/// the method and the authority, in which a guest could retain any amount of host memory, so their
/// setters are wrapped.
pub(crate) fn add_to_linker<T: WasiHttpView + 'static>(
    linker: &mut Linker<T>,
) -> wasmtime::Result<()> {
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(linker)?;
    let function = "[method]outgoing-request.set-method";
    prepare_override(linker, "http/types", function)?.func_wrap(function, set_method)?;
    let function = "[method]outgoing-request.set-authority";
    prepare_override(linker, "http/types", function)?.func_wrap(function, set_authority)
}

fn set_method<T: WasiHttpView>(
    mut store: StoreContextMut<'_, T>,
    (request, method): SetterParams<Method>,
) -> wasmtime::Result<(Result<(), ()>,)> {
    if matches!(&method, Method::Other(name) if name.len() > MAX_FIELD_BYTES) {
        return Ok((Err(()),));
    }
    Ok((store.data_mut().http().set_method(request, method)?,))
}

fn set_authority<T: WasiHttpView>(
    mut store: StoreContextMut<'_, T>,
    (request, authority): SetterParams<Option<String>>,
) -> wasmtime::Result<(Result<(), ()>,)> {
    if matches!(&authority, Some(authority) if authority.len() > MAX_FIELD_BYTES) {
        return Ok((Err(()),));
    }
    Ok((store.data_mut().http().set_authority(request, authority)?,))
}

/// Sends the `wasi:http` requests of one instance.
#[derive(Clone)]
pub(crate) struct WasiHttpSender {
    network: Arc<AppNetwork>,
    request_permits: Arc<Semaphore>,
    connection_permits: Arc<FairQueue>,
    owner: ResourceOwner,
}

impl WasiHttpSender {
    pub(crate) fn new(
        network: Arc<AppNetwork>,
        connection_permits: Arc<FairQueue>,
        owner: ResourceOwner,
    ) -> Self {
        Self {
            network,
            connection_permits,
            owner,
            request_permits: Arc::new(Semaphore::new(MAX_CONCURRENT_REQUESTS)),
        }
    }

    async fn forward_request(
        self,
        request: Request<WasiBody>,
        options: Option<RequestOptions>,
    ) -> Result<Response<WasiBody>, WasiHttpError> {
        let request_permit = self.request_permits.acquire_owned().await;
        let connection_permits = &self.connection_permits;
        let connection_permit = connection_permits
            .acquire_permit(self.owner, WaitClass::Ordinary)
            .await;
        let request = reqwest::Request::try_from(request.map(convert_request_body))
            .map_err(|_| WasiHttpError::HttpRequestUriInvalid)?;
        let timeout = options
            .and_then(|options| options.first_byte_timeout)
            .unwrap_or(self.network.request_timeout);
        let response = tokio::time::timeout(timeout, self.network.send_request(request))
            .await
            .map_err(|_| WasiHttpError::HttpResponseTimeout)??;

        let max_bytes = self.network.max_response_bytes;
        let convert_error = move |error| {
            // The body owns this closure, so the permits are held while the connection is in use.
            let _permits = (&request_permit, &connection_permit);
            convert_body_error(error, max_bytes)
        };
        Ok(Response::from(response).map(|body| {
            Limited::new(body, max_bytes)
                .map_err(convert_error)
                .boxed_unsync()
        }))
    }
}

impl WasiHttpHooks for WasiHttpSender {
    fn send_request(
        &mut self,
        request: Request<WasiBody>,
        options: Option<RequestOptions>,
        _: WasiHttpFuture<()>,
    ) -> WasiHttpFuture<(Response<WasiBody>, WasiHttpFuture<()>)> {
        let sender = self.clone();
        Box::new(async move {
            let response = sender.forward_request(request, options).await?;
            // The HTTP client drives the connection, so wasmtime has no I/O future to poll.
            let connection: WasiHttpFuture<()> = Box::new(async { Ok(()) });
            Ok((response, connection))
        })
    }

    fn p2_outgoing_body_chunk_size(&mut self) -> usize {
        MAX_BUFFER_BYTES
    }
}

fn convert_request_body(body: WasiBody) -> reqwest::Body {
    if body.is_end_stream() {
        reqwest::Body::default()
    } else {
        reqwest::Body::wrap_stream(BodyDataStream::new(body))
    }
}

/// `error` comes either from the HTTP client or from exceeding `max_bytes`.
fn convert_body_error(error: Box<dyn Error + Send + Sync>, max_bytes: usize) -> WasiHttpError {
    match error.downcast::<reqwest::Error>() {
        Ok(error) => OutboundError::from(*error).into(),
        Err(_) => WasiHttpError::HttpResponseBodySize(Some(max_bytes as u64)),
    }
}

impl From<OutboundError> for WasiHttpError {
    fn from(error: OutboundError) -> Self {
        match error {
            OutboundError::Denied(_) => Self::HttpRequestDenied,
            OutboundError::Failed(reason) => Self::InternalError(Some(reason)),
        }
    }
}
