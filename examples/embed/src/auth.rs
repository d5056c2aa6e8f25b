//! The service's own authentication. A real one would check its sessions or its identity provider.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Context;
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use wasmpane::Caller;

/// With a user's name, this selects the user's storage. It must never change.
const ISSUER: &str = "embed-example";
/// What every user may do, for tools that require a scope.
const SCOPES: [&str; 1] = ["notes"];

/// Maps each bearer token to its user.
pub struct TokenTable(HashMap<String, Caller>);

impl TokenTable {
    /// Parses `USER=TOKEN,USER=TOKEN`.
    pub fn parse(text: &str) -> anyhow::Result<Self> {
        let mut callers = HashMap::new();
        for entry in text.split(',') {
            let (user, token) = entry
                .split_once('=')
                .filter(|(_, token)| !token.is_empty())
                .context("write each entry of EMBED_TOKENS as USER=TOKEN")?;
            callers.insert(token.into(), Caller::authenticated(ISSUER, user, SCOPES)?);
        }
        Ok(Self(callers))
    }

    fn find_caller(&self, request: &Request) -> Option<Caller> {
        let authorization = request.headers().get(header::AUTHORIZATION)?;
        let token = authorization.to_str().ok()?.strip_prefix("Bearer ")?;
        self.0.get(token).cloned()
    }
}

/// Rejects a request with no valid token, and tells wasmpane who sent any other.
pub async fn authenticate_request(
    State(tokens): State<Arc<TokenTable>>,
    mut request: Request,
) -> Result<Request, Response> {
    let Some(caller) = tokens.find_caller(&request) else {
        let challenge = [(header::WWW_AUTHENTICATE, "Bearer")];
        return Err((StatusCode::UNAUTHORIZED, challenge).into_response());
    };
    request.extensions_mut().insert(caller);
    Ok(request)
}
