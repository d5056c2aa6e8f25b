//! The context that a method handler gets for one request.

use std::sync::{Arc, OnceLock};

use http::HeaderMap;
use wasmpane_model::manifest::validated::ValidatedListing;
use wasmpane_model::{AppName, Caller};

use crate::catalog::{EndpointIndex, LoadedApp};
use crate::encode::envelope::ResultEnvelope;
use crate::encode::error::RpcError;
use crate::encode::payload::OutboundSender;
use crate::protocol::client_state::ClientState;
use crate::protocol::endpoint::EndpointContext;
use crate::protocol::message::RpcMessage;

/// A validated request, with its endpoint and its client.
pub(crate) struct RequestContext<'a> {
    pub context: &'a EndpointContext,
    pub message: &'a RpcMessage<'a>,
    /// The headers that the message arrived with, if the transport has any.
    pub headers: Option<&'a HeaderMap>,
    pub outbound: &'a OutboundSender,
    pub client: ClientState,
    /// The app that the request resolved to, for telemetry. A `OnceLock` lets the handler set it
    /// while the telemetry guard also borrows the request.
    pub resolved_app: OnceLock<AppName>,
}

impl<'a> RequestContext<'a> {
    /// Waits for the tenant's apps to load, and returns the index of the endpoint's items.
    pub(crate) async fn wait_for_endpoint(&self) -> Result<Arc<EndpointIndex>, RpcError> {
        let snapshot = self.context.catalog.wait_for_snapshot().await;
        match snapshot.get_endpoint(self.context.app.as_deref()) {
            Some(endpoint) => Ok(Arc::clone(endpoint)),
            None => Err(RpcError::not_found("there is no app of this name")),
        }
    }

    /// Checks that the caller may use the item of `app` that `listing` describes.
    ///
    /// An anonymous caller must not learn that a scoped item exists, and gets the error of
    /// `build_unknown_error` instead.
    pub(crate) fn authorize_item(
        &self,
        app: &LoadedApp,
        listing: &ValidatedListing,
        build_unknown_error: impl FnOnce() -> RpcError,
    ) -> Result<(), RpcError> {
        self.resolved_app.get_or_init(|| app.id.name.clone());
        if !self.context.caller.has_scopes(&listing.scopes) {
            return Err(self.build_scope_error(&listing.scopes, build_unknown_error));
        }
        // The client may have cached the view before a reload gave this name to another app.
        if let Some(view_app) = self.message.meta.view_app
            && view_app.decode_string().as_deref() != Some(&*app.id.name)
        {
            return Err(RpcError::invalid_params(
                "this item belongs to another app than the requesting view; open the view again",
            ));
        }
        Ok(())
    }

    /// Returns the error for a caller who lacks some of `required_scopes`, which for an anonymous
    /// caller is that of `build_unknown_error`.
    pub(crate) fn build_scope_error(
        &self,
        required_scopes: &[String],
        build_unknown_error: impl FnOnce() -> RpcError,
    ) -> RpcError {
        match self.context.caller {
            Caller::Anonymous => build_unknown_error(),
            _ => RpcError::missing_scopes(required_scopes),
        }
    }

    /// Returns the encoder for this request's result.
    pub(crate) fn result_envelope(&self) -> ResultEnvelope<'a> {
        ResultEnvelope {
            id_json: self.message.id_json().unwrap_or("null"),
            version: self.client.version,
            is_authenticated: matches!(self.context.caller, Caller::Subject(_)),
            server_info_members: "",
        }
    }
}
