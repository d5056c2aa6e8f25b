//! Routes the requests of the standalone server, after checking where they come from.
//!
//! MCP requests are the hot path, so they are matched here and do not pass through axum's router.

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use http::{HeaderMap, Method, Request, StatusCode, header};
use hyper::body::Incoming;
use tower::ServiceExt;
use wasmpane_model::{Caller, METRICS_SCOPE};

use super::connection_handle::ConnectionHandle;
use super::cors::{add_cors_headers, build_preflight_response, find_allowed_origin};
use super::mcp_endpoint::McpEndpoint;
use super::rejection::{
    build_auth_rejection, build_local_token_rejection, build_quota_rejection, build_rejection,
};
use super::state::HttpState;
use crate::auth::{AdmissionError, AdmittedRequest, AuthError, Authenticator, LocalToken};
use crate::endpoint::{EndpointPath, ServerAddress};

const OPEN_METRICS_CONTENT_TYPE: &str =
    "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(crate) struct HttpGateway {
    pub(crate) state: Arc<HttpState>,
    /// `None` if the operator has configured a static token or an issuer instead.
    pub(crate) local_token: Option<LocalToken>,
    /// Without an authenticator only `local_token` is accepted, and only the default tenant exists.
    pub(crate) authenticator: Option<Arc<Authenticator>>,
    /// Whether a loopback request that needs no credential is from the local user, and is not
    /// anonymous.
    pub(crate) trust_loopback: bool,
    pub(crate) address: ServerAddress,
    /// Serves every path but the MCP endpoints, the probes and `/metrics`.
    pub(crate) other_routes: Router,
}

impl HttpGateway {
    /// While `is_draining`, the readiness probe fails and other requests are still served.
    pub(super) async fn handle_request(
        &self,
        request: Request<Incoming>,
        is_draining: bool,
        connection: &Arc<ConnectionHandle>,
    ) -> Response {
        // Probes skip the `Host` check, because they use the machine's address.
        match request.uri().path() {
            "/healthz" => return "ok\n".into_response(),
            "/readyz" => return self.report_readiness(is_draining),
            _ => {}
        }

        let allowed_origin = find_allowed_origin(request.headers(), &self.state.settings.origins);
        let requires_credential = self
            .authenticator
            .as_deref()
            .is_some_and(Authenticator::requires_credential);
        let source_check = self.address.validate_host_and_origin(
            request.headers(),
            requires_credential,
            allowed_origin.is_some(),
        );

        let mut response = if let Err(error) = source_check {
            build_rejection(StatusCode::FORBIDDEN, error)
        } else if allowed_origin.is_some() && request.method() == Method::OPTIONS {
            build_preflight_response(request.headers())
        } else if let Some(path) = EndpointPath::parse(request.uri().path()) {
            match self.admit_request(&path, request.headers()).await {
                Ok(admitted) => {
                    // The local user has every scope, and the local token does not expire.
                    let is_local = admitted.caller == Caller::Local;
                    let endpoint = McpEndpoint {
                        state: &self.state,
                        path: &path,
                        authenticator: self.authenticator.as_ref().filter(|_| !is_local),
                        connection: Some(connection),
                    };
                    endpoint.handle_request(admitted, request).await
                }
                Err(rejection) => rejection,
            }
        } else if request.uri().path() == "/metrics" {
            Box::pin(self.report_metrics(request.headers())).await
        } else {
            let mut request = request.map(Body::new);
            request.extensions_mut().insert(Arc::downgrade(connection));
            let router = self.other_routes.clone();
            router.oneshot(request).await.into_response()
        };

        if let Some(origin) = allowed_origin {
            add_cors_headers(&mut response, origin);
        }
        self.state.metrics.count_http_status(response.status());
        response
    }

    /// Identifies the caller and the tenant. The error is the response that rejects the request.
    async fn admit_request(
        &self,
        path: &EndpointPath,
        headers: &HeaderMap,
    ) -> Result<AdmittedRequest, Response> {
        let is_default_tenant = path.belongs_to_tenant(self.state.default_catalog.tenant());
        let local_token = self.local_token.as_ref().filter(|_| is_default_tenant);
        if local_token.is_some_and(|token| token.matches_headers(headers)) {
            return Ok(self.admit_to_default_tenant(Caller::Local));
        }

        let Some(authenticator) = &self.authenticator else {
            if is_default_tenant {
                return Err(build_local_token_rejection());
            }
            let message = "this server has no tenants; MCP is at /mcp";
            return Err(build_rejection(StatusCode::NOT_FOUND, message));
        };
        if !authenticator.must_authenticate(path, headers) {
            let caller = if self.trust_loopback && self.address.is_local_request(headers) {
                Caller::Local
            } else {
                Caller::Anonymous
            };
            return Ok(self.admit_to_default_tenant(caller));
        }
        match authenticator.admit_request(path, headers).await {
            Ok(admitted) => Ok(admitted),
            Err(AdmissionError::Quota(error)) => Err(build_quota_rejection(error)),
            Err(AdmissionError::Auth(AuthError::MissingCredential)) if local_token.is_some() => {
                Err(build_local_token_rejection())
            }
            Err(AdmissionError::Auth(error)) => {
                Err(Box::pin(build_auth_rejection(authenticator, path, headers, error)).await)
            }
        }
    }

    fn admit_to_default_tenant(&self, caller: Caller) -> AdmittedRequest {
        AdmittedRequest {
            catalog: self.state.default_catalog.clone(),
            caller,
            permit: None,
        }
    }

    fn report_readiness(&self, is_draining: bool) -> Response {
        if is_draining {
            (StatusCode::SERVICE_UNAVAILABLE, "stopping\n").into_response()
        } else if !self.state.default_catalog.is_loaded() {
            (StatusCode::SERVICE_UNAVAILABLE, "loading\n").into_response()
        } else {
            "ready\n".into_response()
        }
    }

    /// Serves `/metrics` to a caller of the default tenant who has the scope `metrics`.
    async fn report_metrics(&self, headers: &HeaderMap) -> Response {
        let admitted = match self.admit_request(&EndpointPath::default(), headers).await {
            Ok(admitted) => admitted,
            Err(rejection) => return rejection,
        };
        if !admitted.caller.has_scopes(&[METRICS_SCOPE.into()]) {
            return build_rejection(
                StatusCode::FORBIDDEN,
                "metrics need a key from \
                 `wasmpane key add --tenant default --subject prometheus --scope metrics`",
            );
        }

        let metrics = &self.state.metrics;
        let snapshot = admitted.catalog.current_snapshot();
        let app_count = snapshot.map_or(0, |snapshot| snapshot.apps().len());
        metrics.loaded_apps.set(app_count as i64);
        let headers = [
            (header::CONTENT_TYPE, OPEN_METRICS_CONTENT_TYPE),
            (header::CACHE_CONTROL, "no-store"),
        ];
        (headers, metrics.encode_text()).into_response()
    }
}
