//! The HTTP clients that all apps share, and the choice between them.

use std::error::Error;
use std::sync::OnceLock;
use std::time::Instant;

use http::{HeaderValue, header};
use hyper_util::client::proxy::matcher::Matcher;
use reqwest::{Client, ClientBuilder, Request, Response, redirect};
use tokio::sync::OnceCell;
use url::Url;
use wasmpane_model::must_bypass_proxy;

use crate::network::error::OutboundError;
use crate::network::keep_alive::{IDLE_TIMEOUT, KeepAliveLimiter, MAX_IDLE_PER_ORIGIN};
use crate::network::policy::{AddressScope, NetworkPolicy};
use crate::network::resolver::{NonPublicAddress, PublicAddressResolver};

/// Each client has its own connection pool, so a request that is restricted to public addresses
/// never reuses a connection that was opened without that check. The clients are built at first
/// use, because reading the system's certificates takes longer than the rest of the start-up.
#[derive(Default)]
pub(crate) struct OutboundClients {
    /// Connects only to public addresses, and never through a proxy.
    public_client: OnceCell<Client>,
    /// Connects to any address, and never through a proxy.
    unrestricted_client: OnceCell<Client>,
    /// Used only for the URLs that the system's proxy intercepts.
    proxied_client: OnceCell<Client>,
    proxy_matcher: OnceLock<Matcher>,
    resolver: PublicAddressResolver,
    keep_alive_limiter: KeepAliveLimiter,
}

impl OutboundClients {
    /// Sends `request` to an address within `scope`. `policy` provides the message of a denial.
    pub(super) async fn send_request(
        &self,
        mut request: Request,
        scope: AddressScope,
        policy: &NetworkPolicy,
    ) -> Result<Response, OutboundError> {
        let url = request.url().clone();
        let client = if self.is_proxied(&url) {
            // The proxy resolves the name itself, and may know names that this host does not. Only
            // a name that is known to be private can be denied.
            if scope == AddressScope::PublicOnly && self.resolves_to_private_address(&url).await {
                return Err(policy.deny_private_address(&url));
            }
            self.get_proxied_client().await?
        } else if scope == AddressScope::Unrestricted {
            self.get_unrestricted_client().await?
        } else {
            self.get_public_client().await?
        };

        let timeout = request.timeout().copied().unwrap_or_default();
        let limiter = &self.keep_alive_limiter;
        if !limiter.try_reserve(url.origin(), Instant::now(), timeout) {
            let close = HeaderValue::from_static("close");
            request.headers_mut().insert(header::CONNECTION, close);
        }

        match client.execute(request).await {
            Ok(response) => Ok(response),
            Err(error) if is_private_address_error(&error) => {
                Err(policy.deny_private_address(&url))
            }
            Err(error) => Err(error.into()),
        }
    }

    fn is_proxied(&self, url: &Url) -> bool {
        let matcher = self.proxy_matcher.get_or_init(Matcher::from_system);
        let uri = url.as_str().parse();
        !must_bypass_proxy(url) && uri.is_ok_and(|uri| matcher.intercept(&uri).is_some())
    }

    async fn resolves_to_private_address(&self, url: &Url) -> bool {
        let name = url.domain().unwrap_or_default();
        let result = self.resolver.resolve_name(name).await;
        result.is_err_and(|error| error.is::<NonPublicAddress>())
    }

    async fn get_public_client(&self) -> Result<&Client, OutboundError> {
        let build = || {
            let resolver = self.resolver.clone();
            build_client(Client::builder().no_proxy().dns_resolver(resolver))
        };
        self.public_client.get_or_try_init(build).await
    }

    async fn get_unrestricted_client(&self) -> Result<&Client, OutboundError> {
        let build = || build_client(Client::builder().no_proxy());
        self.unrestricted_client.get_or_try_init(build).await
    }

    async fn get_proxied_client(&self) -> Result<&Client, OutboundError> {
        let build = || build_client(Client::builder());
        self.proxied_client.get_or_try_init(build).await
    }
}

/// Adds the common settings to `builder`, and builds the client on a blocking thread.
fn build_client(builder: ClientBuilder) -> impl Future<Output = Result<Client, OutboundError>> {
    let builder = builder
        .user_agent(concat!("wasmpane/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
        .pool_idle_timeout(IDLE_TIMEOUT)
        .pool_max_idle_per_host(MAX_IDLE_PER_ORIGIN);
    // Spawned outside the future, which would otherwise have the size of the builder.
    let task = tokio::task::spawn_blocking(move || builder.build());
    async move {
        match task.await {
            Ok(client) => Ok(client?),
            Err(error) => Err(OutboundError::Failed(error.to_string())),
        }
    }
}

fn is_private_address_error(error: &reqwest::Error) -> bool {
    let mut causes = std::iter::successors(error.source(), |&cause| cause.source());
    causes.any(|cause| cause.is::<NonPublicAddress>())
}
