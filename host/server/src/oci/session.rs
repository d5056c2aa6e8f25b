//! Sends authenticated requests to one repository: answers `Basic` and `Bearer` challenges, follows
//! redirects, and classifies failures.
//!
//! The client of the `oci-client` crate is not used, because it discards the status of the token
//! service and the `Link` header, and sends loopback requests through the system's proxy.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use http_auth::ChallengeRef;
use parking_lot::Mutex;
use reqwest::Response;
use serde::Deserialize;
use url::{Origin, Url};
use wasmpane_model::sanitize_text;

use super::credentials::{RegistryCredentials, build_authorization, read_docker_credentials};
use super::error::RegistryError;
use super::reference::OciReference;
use crate::outbound::{ServiceHttpClient, read_bounded_body};

const MAX_REDIRECTS: usize = 10;
const MAX_TOKEN_RESPONSE_BYTES: usize = 256 << 10;
const MAX_ERROR_RESPONSE_BYTES: usize = 16 << 10;

/// The access that a session requests from a token service.
#[derive(Clone, Copy)]
pub(super) enum RepositoryAccess {
    Pull,
    Push,
}

/// A request that can be sent again, after a challenge or a redirect.
pub(super) struct RegistryRequest {
    pub(super) method: Method,
    pub(super) url: Url,
    pub(super) headers: HeaderMap,
    pub(super) body: Bytes,
}

impl RegistryRequest {
    pub(super) fn new(method: Method, url: Url) -> Self {
        Self {
            method,
            url,
            headers: HeaderMap::new(),
            body: Bytes::new(),
        }
    }
}

/// A token service may use either member.
#[derive(Deserialize)]
struct RegistryTokenResponse {
    token: Option<String>,
    access_token: Option<String>,
}

pub(super) struct RegistrySession {
    http_client: ServiceHttpClient,
    /// The registry's name as the reference gives it, for messages.
    registry: String,
    /// `SCHEME://HOST/v2/REPOSITORY/`.
    repository_url: Url,
    token_scope: String,
    credentials: RegistryCredentials,
    /// The answer to the registry's last challenge.
    authorization: Mutex<Option<HeaderValue>>,
}

impl RegistrySession {
    pub(super) async fn new(
        reference: &OciReference,
        access: RepositoryAccess,
    ) -> anyhow::Result<Self> {
        let scheme = if reference.is_loopback() {
            "http"
        } else {
            "https"
        };
        let host = reference.image.resolve_registry().to_owned();
        let repository = reference.image.repository();
        let actions = match access {
            RepositoryAccess::Pull => "pull",
            RepositoryAccess::Push => "pull,push",
        };
        let repository_url = format!("{scheme}://{host}/v2/{repository}/").parse()?;
        let credentials =
            tokio::task::spawn_blocking(move || read_docker_credentials(&host)).await?;
        Ok(Self {
            http_client: ServiceHttpClient::default(),
            registry: reference.image.registry().into(),
            repository_url,
            token_scope: format!("repository:{repository}:{actions}"),
            credentials,
            authorization: Mutex::default(),
        })
    }

    /// Returns the URL of `path` below the repository, such as `manifests/TAG`.
    pub(super) fn build_url(&self, path: &str) -> Url {
        let mut url = self.repository_url.clone();
        url.set_path(&format!("{}{path}", self.repository_url.path()));
        url
    }

    /// Sends `request`, and returns a response with a 2xx status. `timeout` bounds the time until
    /// its headers arrive, authentication included.
    pub(super) async fn send_request(
        &self,
        request: &RegistryRequest,
        timeout: Duration,
    ) -> Result<Response, RegistryError> {
        self.run_with_timeout(timeout, self.send_authenticated(request))
            .await
    }

    /// Runs `operation`, and reports the registry as unavailable if it exceeds `timeout`.
    pub(super) async fn run_with_timeout<T, E: From<RegistryError>>(
        &self,
        timeout: Duration,
        operation: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        match tokio::time::timeout(timeout, operation).await {
            Ok(result) => result,
            Err(_) => {
                let message = format!("{} does not answer within {timeout:?}", self.registry);
                Err(RegistryError::Unavailable(message).into())
            }
        }
    }

    async fn send_authenticated(
        &self,
        request: &RegistryRequest,
    ) -> Result<Response, RegistryError> {
        let origin = self.repository_url.origin();
        let authorization = self.authorization.lock().clone();
        let mut response = self
            .follow_redirects(request, &origin, authorization)
            .await?;
        // A challenge from the target of a redirect is ignored: it would receive the credentials.
        if response.status() == StatusCode::UNAUTHORIZED
            && response.url().origin() == origin
            && let Some(authorization) = self.answer_challenge(response.headers()).await?
        {
            *self.authorization.lock() = Some(authorization.clone());
            response = self
                .follow_redirects(request, &origin, Some(authorization))
                .await?;
        }

        let status = response.status();
        match status {
            _ if status.is_success() => Ok(response),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Err(self.build_denial()),
            StatusCode::NOT_FOUND => Err(RegistryError::NotFound),
            _ => {
                let message = describe_failure(&self.registry, response).await;
                if is_temporary_failure(status) {
                    Err(RegistryError::Unavailable(message))
                } else {
                    Err(RegistryError::Unsupported(message))
                }
            }
        }
    }

    /// Sends `request` and follows its redirects. Only `trusted_origin` receives `authorization`.
    async fn follow_redirects(
        &self,
        request: &RegistryRequest,
        trusted_origin: &Origin,
        authorization: Option<HeaderValue>,
    ) -> Result<Response, RegistryError> {
        let mut url = request.url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let builder = self
                .http_client
                .build_request(request.method.clone(), url.clone())
                .await;
            let mut builder = builder
                .map_err(|error| RegistryError::Unavailable(format!("{error:#}")))?
                .headers(request.headers.clone());
            if request.method != Method::GET {
                // Some registries require the header even for an empty body.
                builder = builder
                    .header(header::CONTENT_LENGTH, request.body.len())
                    .body(request.body.clone());
            }
            if let Some(authorization) = &authorization
                && url.origin() == *trusted_origin
            {
                builder = builder.header(header::AUTHORIZATION, authorization);
            }
            let response = builder.send().await?;
            match get_redirect_target(&request.method, &response) {
                Some(target) => url = target,
                None => return Ok(response),
            }
        }
        let message = format!("{} sent more than {MAX_REDIRECTS} redirects", self.registry);
        Err(RegistryError::Unavailable(message))
    }

    /// Returns the `Authorization` header that the challenges in `headers` require, if any.
    async fn answer_challenge(
        &self,
        headers: &HeaderMap,
    ) -> Result<Option<HeaderValue>, RegistryError> {
        let bearer_challenge = headers
            .get_all(header::WWW_AUTHENTICATE)
            .iter()
            .filter_map(|value| http_auth::parse_challenges(value.to_str().ok()?).ok())
            .flatten()
            .find(|challenge| challenge.scheme.eq_ignore_ascii_case("Bearer"));
        match bearer_challenge {
            Some(challenge) => {
                let token_url = self.build_token_url(&challenge)?;
                self.fetch_token(token_url).await.map(Some)
            }
            None => Ok(self.get_basic_authorization()),
        }
    }

    fn build_token_url(&self, challenge: &ChallengeRef<'_>) -> Result<Url, RegistryError> {
        let get_parameter = |name: &str| {
            let mut parameters = challenge.params.iter();
            let (_, value) = parameters.find(|(key, _)| key.eq_ignore_ascii_case(name))?;
            Some(value.to_unescaped())
        };
        let realm = get_parameter("realm").unwrap_or_default();
        let mut url = match Url::parse(&realm) {
            Ok(url) if url.scheme() == "https" || url.scheme() == self.repository_url.scheme() => {
                url
            }
            _ => {
                return Err(RegistryError::Unavailable(format!(
                    "{} names the token service {realm:?}, which is not an https URL",
                    self.registry
                )));
            }
        };
        url.query_pairs_mut()
            .append_pair("scope", &self.token_scope);
        if let Some(service) = get_parameter("service") {
            url.query_pairs_mut().append_pair("service", &service);
        }
        Ok(url)
    }

    /// Only 401 and 403 are denials. Any other failure says nothing about the caller's access.
    async fn fetch_token(&self, url: Url) -> Result<HeaderValue, RegistryError> {
        let service = format!("the token service of {}", self.registry);
        let origin = url.origin();
        let request = RegistryRequest::new(Method::GET, url);
        let response = self
            .follow_redirects(&request, &origin, self.get_basic_authorization())
            .await?;
        match response.status() {
            StatusCode::OK => read_token(response).await.ok_or_else(|| {
                RegistryError::Unavailable(format!("{service} sent no valid token"))
            }),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Err(self.build_denial()),
            _ => Err(RegistryError::Unavailable(
                describe_failure(&service, response).await,
            )),
        }
    }

    fn get_basic_authorization(&self) -> Option<HeaderValue> {
        match &self.credentials {
            RegistryCredentials::Basic(authorization) => Some(authorization.clone()),
            RegistryCredentials::Anonymous | RegistryCredentials::Unreadable(_) => None,
        }
    }

    /// Returns the error for a 401 or a 403. If the credentials could not be read, the registry has
    /// not seen them, and so has not denied them.
    fn build_denial(&self) -> RegistryError {
        match &self.credentials {
            RegistryCredentials::Unreadable(reason) => RegistryError::Unavailable(reason.clone()),
            RegistryCredentials::Basic(_) | RegistryCredentials::Anonymous => {
                let registry = self.registry.clone();
                RegistryError::AccessDenied { registry }
            }
        }
    }
}

async fn read_token(response: Response) -> Option<HeaderValue> {
    let body = read_bounded_body(response, MAX_TOKEN_RESPONSE_BYTES)
        .await
        .ok()?;
    let document: RegistryTokenResponse = serde_json::from_slice(&body).ok()?;
    let token = document.token.filter(|token| !token.is_empty());
    build_authorization("Bearer", &token.or(document.access_token)?)
}

fn is_temporary_failure(status: StatusCode) -> bool {
    matches!(
        status,
        StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS
    ) || (status.is_server_error() && status != StatusCode::NOT_IMPLEMENTED)
}

/// Returns a message with the status of `response`, and with its first OCI error if it has one.
async fn describe_failure(service: &str, response: Response) -> String {
    let status = response.status();
    let body = read_bounded_body(response, MAX_ERROR_RESPONSE_BYTES).await;
    let document: serde_json::Value =
        serde_json::from_slice(&body.unwrap_or_default()).unwrap_or_default();
    match document["errors"][0]["message"].as_str() {
        Some(message) => format!("{service} answered {status}: {}", sanitize_text(message)),
        None => format!("{service} answered {status}"),
    }
}

/// Returns where to repeat a request with `method`. Only 307 and 308 preserve an upload.
fn get_redirect_target(method: &Method, response: &Response) -> Option<Url> {
    match response.status().as_u16() {
        301..=303 if method == Method::GET => resolve_location(response),
        307 | 308 => resolve_location(response),
        _ => None,
    }
}

/// Returns the absolute URL in the `Location` header of `response`.
pub(super) fn resolve_location(response: &Response) -> Option<Url> {
    let location = response.headers().get(header::LOCATION)?.to_str().ok()?;
    response.url().join(location).ok()
}
