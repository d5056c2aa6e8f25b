//! Reads what `docker login` stored for a registry, in its file or with a credential helper.

use base64::prelude::*;
use docker_credential::{CredentialRetrievalError, DockerCredential};
use http::HeaderValue;

/// What a helper prints if it has no entry for a registry.
const HELPER_NOT_FOUND_MESSAGE: &str = "credentials not found";

pub(super) enum RegistryCredentials {
    /// The value of an `Authorization` header with the `Basic` scheme.
    Basic(HeaderValue),
    Anonymous,
    /// Holds the reason why they cannot be read. Requests are sent anonymously, which is sufficient
    /// for a public repository.
    Unreadable(String),
}

/// Returns the credentials for `registry`. Blocks while a credential helper runs.
pub(super) fn read_docker_credentials(registry: &str) -> RegistryCredentials {
    use CredentialRetrievalError::{
        ConfigNotFound, ConfigReadError, HelperFailure, NoCredentialConfigured,
    };
    let server = match registry {
        "index.docker.io" => "https://index.docker.io/v1/",
        other => other,
    };
    let cause = match docker_credential::get_credential(server) {
        Ok(DockerCredential::UsernamePassword(name, password)) => {
            let encoded = BASE64_STANDARD.encode(format!("{name}:{password}"));
            let header = build_authorization("Basic", &encoded).expect("base64 is a valid header");
            return RegistryCredentials::Basic(header);
        }
        Ok(DockerCredential::IdentityToken(_)) => {
            return RegistryCredentials::Unreadable(format!(
                "Docker holds an identity token for {registry}; \
                 sign in with a user name and a password or access token"
            ));
        }
        Err(ConfigNotFound | ConfigReadError | NoCredentialConfigured) => {
            return RegistryCredentials::Anonymous;
        }
        Err(HelperFailure { stdout, .. }) if stdout.contains(HELPER_NOT_FOUND_MESSAGE) => {
            return RegistryCredentials::Anonymous;
        }
        // The helper's output is omitted, because it may contain a credential.
        Err(HelperFailure { helper, .. }) => format!("the credential helper {helper} failed"),
        Err(error) => error.to_string(),
    };
    RegistryCredentials::Unreadable(format!(
        "cannot get Docker's credentials for {registry}: {cause}; check config.json in ~/.docker, \
         or sign in with `docker login {registry}`"
    ))
}

/// Returns the value of an `Authorization` header, unless `credential` has an invalid character.
pub(super) fn build_authorization(scheme: &str, credential: &str) -> Option<HeaderValue> {
    let mut header = HeaderValue::try_from(format!("{scheme} {credential}")).ok()?;
    header.set_sensitive(true);
    Some(header)
}
