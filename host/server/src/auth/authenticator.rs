//! Decides whether a request needs a credential, verifies it, and builds the challenge if it fails.

use std::{
    sync::Arc,
    time::{Instant, SystemTime},
};

use anyhow::ensure;
use aws_lc_rs::constant_time::verify_slices_are_equal;
use futures_util::future::BoxFuture;
use http::{HeaderMap, HeaderValue};
use wasmpane_mcp::catalog::Catalog;
use wasmpane_model::{Caller, Digest, IssuerUrl, ResourceOwner, Secret, Subject, is_host_scope};
use wasmpane_store::ApiKey;

use crate::{
    auth::{
        bearer::extract_bearer_token,
        challenge::{BearerChallenge, ProtectedResourceMetadata},
        error::{AdmissionError, AuthError},
        local_token::LocalToken,
    },
    config::AuthSettings,
    endpoint::{EndpointPath, ServerAddress},
    oauth::{
        ClaimsValidator, IssuerKeyCache, RESOURCE_METADATA_PATH, ResourceUrls, verify_signature,
    },
    tenancy::{
        ActiveTenant, ResolvedTenant, TenantPermit, TenantPolicy, TenantRegistry,
        VerifiedCredential,
    },
};

/// The arguments of [`Authenticator::new`].
pub(crate) struct AuthenticatorOptions<'a> {
    pub tenants: Arc<TenantRegistry>,
    pub settings: AuthSettings,
    pub server_address: &'a ServerAddress,
    /// A bearer token for the default tenant.
    pub static_token: Option<Secret>,
    /// Serves the default tenant without a credential, unless a token or an issuer is configured.
    pub allow_anonymous: bool,
    /// Does the same on a loopback-only server, until the default tenant has an API key.
    pub trust_loopback: bool,
}

/// Authenticates the requests of all tenants.
pub(crate) struct Authenticator {
    pub tenants: Arc<TenantRegistry>,
    settings: AuthSettings,
    resource_urls: ResourceUrls,
    /// The keys of `auth.issuer`, for the tenants that have no issuer of their own.
    shared_issuer_keys: Option<Arc<IssuerKeyCache>>,
    static_token: Option<StaticToken>,
    requirement: CredentialRequirement,
}

/// A request whose credential is valid at its endpoint.
pub(crate) struct AuthenticatedRequest {
    pub tenant: Arc<ActiveTenant>,
    pub policy: Arc<TenantPolicy>,
    pub credential: VerifiedCredential,
}

/// An MCP request that may be served.
pub(crate) struct AdmittedRequest {
    pub catalog: Arc<Catalog>,
    pub caller: Caller,
    /// `None` for the default tenant, which has no quotas.
    pub permit: Option<TenantPermit>,
}

/// When the default tenant requires a credential. The other tenants always do.
enum CredentialRequirement {
    Always,
    AfterFirstApiKey,
    Never,
}

struct StaticToken {
    secret: Secret,
    caller: Caller,
}

impl Authenticator {
    /// Fails if the store is unavailable, or if the server is remotely reachable and has an issuer
    /// but no public URL.
    pub async fn new(options: AuthenticatorOptions<'_>) -> anyhow::Result<Arc<Self>> {
        let address = options.server_address;
        let issuer = options.settings.issuer.clone();
        ensure!(
            issuer.is_none() || address.public_url.is_some() || !address.is_remotely_reachable(),
            "tokens name this server by its URL, so auth.issuer needs --public-url"
        );
        let requirement = determine_requirement(&options).await?;
        let issuer_client = options.tenants.services.issuer_client.clone();
        Ok(Arc::new(Self {
            tenants: options.tenants,
            settings: options.settings,
            resource_urls: ResourceUrls::new(address),
            shared_issuer_keys: issuer.map(|issuer| IssuerKeyCache::new(issuer, issuer_client)),
            static_token: options.static_token.map(StaticToken::new),
            requirement,
        }))
    }

    /// Whether every request needs a credential, including those for the default tenant.
    pub fn requires_credential(&self) -> bool {
        match self.requirement {
            CredentialRequirement::Always => true,
            CredentialRequirement::AfterFirstApiKey => self.tenants.has_seen_default_key(),
            CredentialRequirement::Never => false,
        }
    }

    /// Whether a request that lacks the valid local token must be authenticated.
    ///
    /// An API key or an outdated local token is verified even if no credential is required, so that
    /// its holder gets an error and is not served as a different caller.
    pub fn must_authenticate(&self, path: &EndpointPath, headers: &HeaderMap) -> bool {
        self.requires_credential()
            || !path.belongs_to_tenant(self.tenants.default_tenant.name())
            || extract_bearer_token(headers).is_some_and(|token| {
                token.starts_with(ApiKey::PREFIX) || token.starts_with(LocalToken::PREFIX)
            })
    }

    /// Authenticates an MCP request, charges it to its tenant's quotas, and waits until the
    /// tenant's apps are loaded.
    pub async fn admit_request(
        &self,
        path: &EndpointPath,
        headers: &HeaderMap,
    ) -> Result<AdmittedRequest, AdmissionError> {
        // The credential cache and the rate limiter share this reading of the clock.
        let now = Instant::now();
        let request = self.authenticate_request_at(path, headers, now).await?;
        let mut permit = None;
        if let Some(loader) = &request.tenant.loader {
            // The caller is the outer level, because only an app's own endpoint identifies the app
            // before the body is read.
            let mut owner = ResourceOwner::SERVER.with_caller(&request.credential.caller);
            if let Some(app) = &path.app {
                owner = owner.with_app(app);
            }
            permit = Some(request.tenant.acquire_request_permit(
                owner,
                &request.policy.quotas,
                now,
            )?);
            loader.wait_until_loaded().await;
        }
        Ok(AdmittedRequest {
            catalog: request.tenant.catalog.clone(),
            caller: request.credential.caller,
            permit,
        })
    }

    /// Verifies the bearer credential in `headers` for the endpoint `path`.
    ///
    /// A credential that was verified recently costs one hash and one lookup in its tenant's cache.
    pub async fn authenticate_request(
        &self,
        path: &EndpointPath,
        headers: &HeaderMap,
    ) -> Result<AuthenticatedRequest, AuthError> {
        self.authenticate_request_at(path, headers, Instant::now())
            .await
    }

    /// Like [`Self::authenticate_request`], for a request that arrived at `now`.
    async fn authenticate_request_at(
        &self,
        path: &EndpointPath,
        headers: &HeaderMap,
        now: Instant,
    ) -> Result<AuthenticatedRequest, AuthError> {
        let token = extract_bearer_token(headers).ok_or(AuthError::MissingCredential)?;
        let ResolvedTenant { tenant, policy } = self
            .tenants
            .resolve_tenant(path.tenant.as_ref())
            .await
            .map_err(AuthError::from_store_error)?
            .ok_or(AuthError::UNKNOWN_CREDENTIAL)?;

        if let Some(static_token) = &self.static_token
            && tenant.name().is_default_tenant()
            && static_token.matches_token(token)
        {
            let credential = VerifiedCredential::from_caller(static_token.caller.clone(), now);
            return Ok(AuthenticatedRequest {
                tenant,
                policy,
                credential,
            });
        }

        // Only valid credentials are cached, so a flood of invalid ones uses no memory. The cold
        // paths are boxed, so that they do not enlarge every request's future.
        let digest = Digest::compute(token);
        let credential = match policy.credentials.get_credential(&digest, now) {
            Some(credential) => credential,
            None if token.starts_with(ApiKey::PREFIX) => {
                Box::pin(self.verify_api_key(&tenant, &policy, digest)).await?
            }
            None => Box::pin(self.verify_access_token(&tenant, &policy, token, digest)).await?,
        };
        if !credential.is_valid_for_app(path.app.as_ref()) {
            return Err(AuthError::InvalidCredential(
                "its audience is one app's endpoint, and not this one",
            ));
        }
        Ok(AuthenticatedRequest {
            tenant,
            policy,
            credential,
        })
    }

    /// Looks up the API key with `digest` in the store, and caches the result if it is found.
    async fn verify_api_key(
        &self,
        tenant: &ActiveTenant,
        policy: &TenantPolicy,
        digest: Digest,
    ) -> Result<VerifiedCredential, AuthError> {
        let _read_guard = tenant.store_read_lock.lock().await;
        let now = Instant::now();
        // Another request may have verified the same key while this one waited for the lock.
        if let Some(credential) = policy.credentials.get_credential(&digest, now) {
            return Ok(credential);
        }
        let api_keys = self.tenants.services.store.api_keys();
        let key = api_keys
            .find_key(tenant.name(), &digest)
            .await
            .map_err(AuthError::from_store_error)?
            .ok_or(AuthError::UNKNOWN_CREDENTIAL)?;
        let credential =
            VerifiedCredential::from_caller(Caller::Subject(Arc::new(key.into())), now);
        policy
            .credentials
            .insert_credential(digest, credential.clone(), now);
        Ok(credential)
    }

    /// Verifies an OAuth access token, and caches the result under `digest` if it is valid.
    async fn verify_access_token(
        &self,
        tenant: &ActiveTenant,
        policy: &TenantPolicy,
        token: &str,
        digest: Digest,
    ) -> Result<VerifiedCredential, AuthError> {
        let issuer_keys = policy
            .issuer_keys
            .as_ref()
            .or(self.shared_issuer_keys.as_ref())
            .ok_or(AuthError::UNKNOWN_CREDENTIAL)?;
        let signed_token = verify_signature(token, issuer_keys).await?;
        let validator = ClaimsValidator {
            issuer: &issuer_keys.issuer,
            tenant: tenant.name(),
            resource_urls: &self.resource_urls,
            settings: &self.settings,
        };
        let now = Instant::now();
        let verified_token = validator.validate_token(&signed_token, SystemTime::now())?;
        if verified_token.requires_exclusive_issuer {
            self.ensure_exclusive_issuer(tenant, &issuer_keys.issuer)
                .await?;
        }
        let credential = VerifiedCredential::from_token(verified_token, now);
        policy
            .credentials
            .insert_credential(digest, credential.clone(), now);
        Ok(credential)
    }

    /// Fails if a tenant other than `tenant` has `issuer` as its own.
    async fn ensure_exclusive_issuer(
        &self,
        tenant: &ActiveTenant,
        issuer: &IssuerUrl,
    ) -> Result<(), AuthError> {
        let _read_guard = tenant.store_read_lock.lock().await;
        let tenant_records = self.tenants.services.store.tenants();
        let is_shared = tenant_records
            .is_issuer_shared(issuer, tenant.name())
            .await
            .map_err(AuthError::from_store_error)?;
        if is_shared {
            return Err(AuthError::InvalidCredential(
                "it has no tenant claim, and its issuer serves several tenants",
            ));
        }
        Ok(())
    }

    /// Completes when the credential in `headers` can no longer be verified, which ends a
    /// notification stream.
    ///
    /// A stream is not a request in progress, so `permit` is released at once. Its tenant stays in
    /// memory for as long as the future exists.
    pub fn wait_for_credential_expiry(
        self: Arc<Self>,
        path: EndpointPath,
        headers: HeaderMap,
        permit: Option<TenantPermit>,
    ) -> BoxFuture<'static, ()> {
        let tenant = permit.map(TenantPermit::into_tenant);
        Box::pin(async move {
            let _retained_tenant = tenant;
            while let Ok(request) = self.authenticate_request(&path, &headers).await {
                let deadline = request.credential.expires_at.into();
                let invalidation = request.policy.invalidated.cancelled();
                let _ = tokio::time::timeout_at(deadline, invalidation).await;
            }
        })
    }

    /// Returns the base URL under which the sender of `headers` knows this server.
    pub fn select_base_url(&self, headers: &HeaderMap) -> &str {
        self.resource_urls.select_base_url(headers)
    }

    /// Builds the `WWW-Authenticate` value of the 401 response for `error`.
    ///
    /// Returns `None` for [`AuthError::Unavailable`], where the client must not log in again.
    pub async fn build_auth_challenge(
        &self,
        path: &EndpointPath,
        headers: &HeaderMap,
        error: &AuthError,
    ) -> Option<HeaderValue> {
        let error_code = match error {
            AuthError::MissingCredential => None,
            AuthError::InvalidCredential(_) => Some("invalid_token"),
            AuthError::Unavailable(_) => return None,
        };
        self.build_challenge(path, self.select_base_url(headers), error_code, &[])
            .await
    }

    /// Builds the `WWW-Authenticate` value of the 403 response for a caller who lacks
    /// `required_scopes`. `base_url` comes from [`Self::select_base_url`].
    pub async fn build_scope_challenge(
        &self,
        path: &EndpointPath,
        base_url: &str,
        required_scopes: &[String],
    ) -> Option<HeaderValue> {
        self.build_challenge(path, base_url, Some("insufficient_scope"), required_scopes)
            .await
    }

    /// Like [`Self::build_scope_challenge`], for the `required_scopes` of an app's item.
    ///
    /// It omits host scopes, which an app's stored configuration may require. An MCP client would
    /// request them, and so obtain access to the host.
    pub async fn build_app_scope_challenge(
        &self,
        path: &EndpointPath,
        base_url: &str,
        required_scopes: &[String],
    ) -> Option<HeaderValue> {
        let mut app_scopes = required_scopes.to_vec();
        app_scopes.retain(|scope| !is_host_scope(scope));
        self.build_scope_challenge(path, base_url, &app_scopes)
            .await
    }

    async fn build_challenge(
        &self,
        path: &EndpointPath,
        base_url: &str,
        error_code: Option<&'static str>,
        required_scopes: &[String],
    ) -> Option<HeaderValue> {
        let mut challenge = BearerChallenge {
            error_code,
            metadata_url: None,
            scopes: Vec::new(),
        };
        if let Ok(Some(_)) = self.find_issuer(path).await {
            // This URL is below the base URL, so it works even if a proxy forwards only that.
            challenge.metadata_url = Some(format!("{base_url}{RESOURCE_METADATA_PATH}{path}"));
            // A client requests exactly the scopes of the challenge, so they include `auth.scopes`.
            for scope in &self.settings.scopes {
                if !required_scopes.contains(scope) {
                    challenge.scopes.push(scope);
                }
            }
        }
        challenge
            .scopes
            .extend(required_scopes.iter().map(String::as_str));
        challenge.to_header_value()
    }

    /// Returns the endpoint whose metadata is at `url_path`, if there is one.
    pub fn parse_metadata_path(&self, url_path: &str) -> Option<EndpointPath> {
        self.resource_urls.parse_metadata_path(url_path)
    }

    /// Returns the metadata of the endpoint `path`, or `None` if it has no issuer.
    ///
    /// Fails with [`AuthError::Unavailable`] if the store is unavailable.
    pub async fn get_resource_metadata(
        &self,
        path: &EndpointPath,
        headers: &HeaderMap,
    ) -> Result<Option<ProtectedResourceMetadata>, AuthError> {
        let issuer = self
            .find_issuer(path)
            .await
            .map_err(AuthError::from_store_error)?;
        Ok(issuer.map(|issuer| ProtectedResourceMetadata {
            resource: format!("{}{path}", self.select_base_url(headers)),
            authorization_servers: [issuer],
            bearer_methods_supported: ["header"],
            scopes_supported: self.settings.scopes.clone(),
        }))
    }

    /// Returns the tenant's own issuer, or else `auth.issuer`, even if the tenant does not exist.
    async fn find_issuer(&self, path: &EndpointPath) -> anyhow::Result<Option<IssuerUrl>> {
        if let Some(resolved) = self.tenants.resolve_tenant(path.tenant.as_ref()).await?
            && let Some(keys) = &resolved.policy.issuer_keys
        {
            return Ok(Some(keys.issuer.clone()));
        }
        Ok(self.settings.issuer.clone())
    }
}

impl StaticToken {
    fn new(secret: Secret) -> Self {
        let subject = Subject {
            issuer: Subject::STATIC_TOKEN_ID.into(),
            name: Subject::STATIC_TOKEN_ID.into(),
            scopes: Vec::new(),
        };
        Self {
            secret,
            caller: Caller::Subject(Arc::new(subject)),
        }
    }

    /// Compares in constant time.
    fn matches_token(&self, token: &str) -> bool {
        verify_slices_are_equal(token.as_bytes(), self.secret.expose_secret().as_bytes()).is_ok()
    }
}

async fn determine_requirement(
    options: &AuthenticatorOptions<'_>,
) -> anyhow::Result<CredentialRequirement> {
    if options.static_token.is_some() || options.settings.issuer.is_some() {
        return Ok(CredentialRequirement::Always);
    }
    if options.allow_anonymous {
        return Ok(CredentialRequirement::Never);
    }
    if !options.trust_loopback || options.server_address.is_remotely_reachable() {
        return Ok(CredentialRequirement::Always);
    }
    options.tenants.detect_default_key().await?;
    Ok(CredentialRequirement::AfterFirstApiKey)
}
