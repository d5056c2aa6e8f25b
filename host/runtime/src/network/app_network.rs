//! Checks and sends the requests of one app.

use std::sync::Arc;
use std::time::Duration;

use http::Method;
use reqwest::{Request, Response};
use wasmpane_model::ResourceOwner;
use wasmtime_wasi_http::DEFAULT_FORBIDDEN_HEADERS;

use crate::logging::AppLogger;
use crate::network::clients::OutboundClients;
use crate::network::error::OutboundError;
use crate::network::policy::NetworkPolicy;
use crate::network::resolver::LOOKUP_OWNER;
use crate::setup::{AppPermissions, AppSetup};

/// The network access of one version of an app.
pub(crate) struct AppNetwork {
    policy: NetworkPolicy,
    owner: ResourceOwner,
    clients: Arc<OutboundClients>,
    logger: Arc<AppLogger>,
    /// The timeout of a whole request: the app's `limits.time`.
    pub(crate) request_timeout: Duration,
    /// The maximum size of a response body: the app's `limits.reply`. The reader enforces it.
    pub(crate) max_response_bytes: usize,
}

impl AppNetwork {
    pub(crate) fn new(
        setup: &AppSetup,
        permissions: &AppPermissions,
        clients: Arc<OutboundClients>,
        logger: Arc<AppLogger>,
    ) -> Self {
        Self {
            policy: NetworkPolicy::new(&setup.id, permissions),
            owner: ResourceOwner::for_tenant(&setup.id.tenant).with_app(&setup.id.name),
            clients,
            logger,
            request_timeout: setup.limits.time,
            max_response_bytes: setup.limits.reply,
        }
    }

    /// Sends `request` if the policy allows it, and logs a denial. Redirects are not followed.
    pub(crate) async fn send_request(
        &self,
        mut request: Request,
    ) -> Result<Response, OutboundError> {
        // With its own `Host` header or a tunnel, a guest could reach another site that shares a
        // granted address.
        for name in &DEFAULT_FORBIDDEN_HEADERS {
            request.headers_mut().remove(name);
        }
        *request.timeout_mut() = Some(self.request_timeout);
        let result = match self.policy.check_url(request.url()) {
            Ok(_) if request.method() == Method::CONNECT => {
                Err(OutboundError::Denied("CONNECT is never allowed".into()))
            }
            Ok(scope) => {
                let response = self.clients.send_request(request, scope, &self.policy);
                LOOKUP_OWNER.scope(self.owner, response).await
            }
            Err(denial) => Err(denial),
        };
        if let Err(OutboundError::Denied(reason)) = &result {
            self.logger.log_denial(reason);
        }
        result
    }
}
