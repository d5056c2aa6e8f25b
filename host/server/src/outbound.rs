//! The HTTP client for the server's own requests, to issuers and registries.

use std::time::Duration;

use anyhow::ensure;
use reqwest::{Client, Method, RequestBuilder, Response, redirect};
use tokio::sync::OnceCell;
use url::Url;
use wasmpane_model::must_bypass_proxy;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Uses the system's proxy for every URL except those of this machine. It follows no redirect,
/// because the target of a redirect may need the other route.
///
/// The clients are created on first use, because most servers send no request.
#[derive(Default)]
pub(crate) struct ServiceHttpClient {
    direct_client: OnceCell<Client>,
    proxied_client: OnceCell<Client>,
}

impl ServiceHttpClient {
    /// Starts a request to `url`. Fails if the system's root certificates cannot be read.
    pub(crate) async fn build_request(
        &self,
        method: Method,
        url: Url,
    ) -> anyhow::Result<RequestBuilder> {
        let bypasses_proxy = must_bypass_proxy(&url);
        let cell = if bypasses_proxy {
            &self.direct_client
        } else {
            &self.proxied_client
        };
        let client = cell
            .get_or_try_init(|| build_client(bypasses_proxy))
            .await?;
        Ok(client.request(method, url))
    }
}

async fn build_client(bypasses_proxy: bool) -> anyhow::Result<Client> {
    // Building reads the system's root certificates, which blocks.
    let task = tokio::task::spawn_blocking(move || {
        let mut builder = Client::builder()
            .user_agent(concat!("wasmpane/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            .redirect(redirect::Policy::none());
        if bypasses_proxy {
            builder = builder.no_proxy();
        }
        builder.build()
    });
    Ok(task.await??)
}

/// Reads the body of `response`. Fails if it is interrupted or larger than `max_bytes`.
pub(crate) async fn read_bounded_body(
    mut response: Response,
    max_bytes: usize,
) -> anyhow::Result<Vec<u8>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        ensure!(
            body.len() + chunk.len() <= max_bytes,
            "the response is larger than {max_bytes} bytes"
        );
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}
