//! The tower service that an embedder mounts in its own HTTP server.

use std::convert::Infallible;
use std::fmt;
use std::sync::Arc;
use std::task::{Context, Poll};

use axum::BoxError;
use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{Request, StatusCode, header};
use wasmpane_model::Caller;

use super::cors::find_allowed_origin;
use super::mcp_endpoint::McpEndpoint;
use super::rejection::build_rejection;
use super::state::HttpState;
use crate::auth::AdmittedRequest;
use crate::endpoint::EndpointPath;

/// MCP over Streamable HTTP, as a [`tower::Service`]. [`Host::service`] returns one.
///
/// Below the path where it is mounted, it serves all apps at `/` and `/mcp`, and each app alone at
/// `/apps/NAME/mcp`.
///
/// # Authentication
///
/// The service checks no credentials. A layer in front of it must authenticate each request and
/// insert a [`Caller`] into the request's extensions. A request without one gets a 500, so a
/// missing layer never exposes the apps.
///
/// # Browsers
///
/// A request with an `Origin` header gets a 403, unless `server.origins` lists that origin, or it
/// is a same-origin request of an authenticated caller. The service adds no CORS headers.
///
/// [`Host::service`]: crate::Host::service
#[derive(Clone)]
pub struct McpService {
    state: Arc<HttpState>,
}

impl McpService {
    pub(crate) fn new(state: Arc<HttpState>) -> Self {
        Self { state }
    }

    /// Not generic, so the request path is compiled in this crate and not in the embedder's.
    fn start_request(
        &self,
        request: Request<Body>,
    ) -> BoxFuture<'static, Result<Response, Infallible>> {
        let service = self.clone();
        Box::pin(async move { Ok(service.handle_request(request).await) })
    }

    async fn handle_request(&self, mut request: Request<Body>) -> Response {
        let Some(caller) = request.extensions_mut().remove::<Caller>() else {
            return build_rejection(
                StatusCode::INTERNAL_SERVER_ERROR,
                "the request has no caller; a layer in front of wasmpane's service must insert a \
                 `wasmpane::Caller` into the request's extensions",
            );
        };
        if !self.is_origin_allowed(&request, &caller) {
            return build_rejection(
                StatusCode::FORBIDDEN,
                "pages of this Origin may not call this server; \
                 the operator can list it in server.origins",
            );
        }
        let path = match request.uri().path() {
            "/" => Some(EndpointPath::default()),
            other => EndpointPath::parse(other).filter(|path| path.tenant.is_none()),
        };
        let Some(path) = path else {
            return build_rejection(
                StatusCode::NOT_FOUND,
                "there is no MCP endpoint at this path",
            );
        };

        let endpoint = McpEndpoint {
            state: &self.state,
            path: &path,
            authenticator: None,
            connection: None,
        };
        let admitted = AdmittedRequest {
            catalog: self.state.default_catalog.clone(),
            caller,
            permit: None,
        };
        endpoint.handle_request(admitted, request).await
    }

    fn is_origin_allowed(&self, request: &Request<Body>, caller: &Caller) -> bool {
        let headers = request.headers();
        let Some(origin) = headers.get(header::ORIGIN) else {
            return true;
        };
        if find_allowed_origin(headers, &self.state.settings.origins).is_some() {
            return true;
        }
        // After DNS rebinding, an attacker's page is same-origin too, but it has no credential.
        let authority = match request.uri().authority() {
            Some(authority) => Some(authority.as_str()),
            None => headers
                .get(header::HOST)
                .and_then(|host| host.to_str().ok()),
        };
        let origin_parts = origin.to_str().ok().and_then(|text| text.split_once("://"));
        let is_same_origin =
            origin_parts.is_some_and(|(_, origin_authority)| Some(origin_authority) == authority);
        is_same_origin && matches!(caller, Caller::Subject(_))
    }
}

impl<B> tower::Service<Request<B>> for McpService
where
    B: http_body::Body<Data = Bytes> + Send + 'static,
    B::Error: Into<BoxError>,
{
    type Response = Response;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        self.start_request(request.map(Body::new))
    }
}

impl fmt::Debug for McpService {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("McpService").finish_non_exhaustive()
    }
}
