//! Authenticates HTTP requests, and admits them to a tenant within its quotas.
//!
//! A bearer credential is the local token, the server's static token, an API key or an OAuth access
//! token. A tenant that does not exist is indistinguishable from one that rejects the credential.

mod authenticator;
mod bearer;
mod challenge;
mod error;
mod local_token;

pub use self::local_token::LocalToken;
pub(crate) use self::{
    authenticator::{AdmittedRequest, AuthenticatedRequest, Authenticator, AuthenticatorOptions},
    error::{AdmissionError, AuthError},
};
