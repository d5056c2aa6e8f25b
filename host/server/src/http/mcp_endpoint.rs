//! Handles a request to an MCP endpoint, once its caller is known.
//!
//! - `POST` carries one JSON-RPC message. The response is JSON, or an event stream if the handler
//!   sends something before its reply.
//! - `GET` opens the notification stream of a legacy session.
//! - `DELETE` terminates a legacy session.

use std::sync::Arc;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::StreamExt;
use http::{HeaderMap, HeaderValue, Method, Request, StatusCode, header};
use wasmpane_mcp::{
    EndpointContext, MAX_NOTIFICATION_TEXT_BYTES, McpReply, MessagePayload, MessageSource,
    RpcError, SESSION_ID_HEADER, find_session, handle_message, has_listen_headers,
    has_modern_version_header, stream_session_notifications,
};
use wasmpane_model::ResourceOwner;

use super::body::read_request_body;
use super::connection_handle::ConnectionHandle;
use super::outbound_queue::OutboundQueue;
use super::pending_reply::PendingReply;
use super::rejection::build_rejection;
use super::response::{DisconnectPolicy, build_event_stream_response, build_reply_response};
use super::state::HttpState;
use crate::auth::{AdmittedRequest, Authenticator};
use crate::endpoint::EndpointPath;
use crate::tenancy::TenantPermit;

/// The endpoint that one request is addressed to.
pub(super) struct McpEndpoint<'a> {
    pub(super) state: &'a HttpState,
    pub(super) path: &'a EndpointPath,
    /// `None` for the local user, and in an embedder's service, which checks no credentials.
    pub(super) authenticator: Option<&'a Arc<Authenticator>>,
    /// `None` in an embedder's service, where the host does not own the connection.
    pub(super) connection: Option<&'a Arc<ConnectionHandle>>,
}

impl McpEndpoint<'_> {
    pub(super) async fn handle_request(
        &self,
        admitted: AdmittedRequest,
        request: Request<impl http_body::Body<Data = Bytes> + Unpin>,
    ) -> Response {
        let (head, body) = request.into_parts();
        let mut permit = admitted.permit;
        let context = EndpointContext {
            server: self.state.mcp_server.clone(),
            catalog: admitted.catalog,
            app: self.path.app.clone(),
            caller: admitted.caller,
        };

        let owner = context.to_resource_owner();
        if let Some(connection) = self.connection {
            connection.set_owner(owner);
        }

        // A notification stream never ends by itself. So it does not count as a request in
        // progress, and it is closed when its credential expires or is revoked.
        let mut credential_expiry = None;
        if (head.method == Method::GET || has_listen_headers(&head.headers))
            && let Some(authenticator) = self.authenticator
            && authenticator.must_authenticate(self.path, &head.headers)
        {
            credential_expiry = Some(authenticator.clone().wait_for_credential_expiry(
                self.path.clone(),
                head.headers.clone(),
                permit.take(),
            ));
        }

        let response = match head.method {
            Method::POST => {
                self.handle_post(context, owner, permit, head.headers, body)
                    .await
            }
            Method::GET | Method::DELETE if has_legacy_session(&head.headers) => {
                Box::pin(handle_session_request(context, head.method, &head.headers))
                    .await
                    .unwrap_or_else(|error| build_reply_response(error.into_reply()))
            }
            _ => build_method_rejection(),
        };

        match credential_expiry {
            Some(expiry) if response.status() == StatusCode::OK => {
                response.map(|body| Body::from_stream(body.into_data_stream().take_until(expiry)))
            }
            _ => response,
        }
    }

    async fn handle_post(
        &self,
        context: EndpointContext,
        owner: ResourceOwner,
        permit: Option<TenantPermit>,
        headers: HeaderMap,
        body: impl http_body::Body<Data = Bytes> + Unpin,
    ) -> Response {
        if !has_json_content_type(&headers) {
            return build_rejection(
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                "send the header Content-Type: application/json",
            );
        }
        let body = match read_request_body(self.state, owner, body).await {
            Ok(body) => body,
            Err(error) => return error.into_response(),
        };
        // A legacy client cancels with a notification, so its disconnect means nothing.
        let disconnect_policy = if has_modern_version_header(&headers) {
            DisconnectPolicy::Cancel
        } else {
            DisconnectPolicy::Continue
        };
        // A scope challenge needs this, and `headers` is about to move into the handler.
        let base_url = self
            .authenticator
            .map(|authenticator| authenticator.select_base_url(&headers));

        let mut queue = OutboundQueue::new();
        let source = MessageSource::Headers(headers);
        let handler = Box::pin(handle_message(context, source, body, queue.sender.clone()));
        let mut pending = PendingReply::new(handler, permit, disconnect_policy);

        // The response's format depends on what the handler produces first.
        tokio::select! {
            biased;
            reply = pending.wait_for_reply() => {
                if queue.receiver.is_empty() {
                    queue.recycle_if_unused();
                    self.respond_with_json(reply, base_url).await
                } else {
                    self.respond_with_events(None, queue, async { reply }, disconnect_policy)
                }
            }
            first_message = queue.receiver.recv() => {
                let reply = async move { pending.wait_for_reply().await };
                self.respond_with_events(first_message, queue, reply, disconnect_policy)
            }
        }
    }

    /// Sends `reply` as the whole body. If the caller lacks scopes, a challenge names them.
    async fn respond_with_json(&self, reply: McpReply, base_url: Option<&str>) -> Response {
        let mut challenge = None;
        if !reply.missing_scopes.is_empty()
            && let Some(authenticator) = self.authenticator
            && let Some(base_url) = base_url
        {
            let scopes = &reply.missing_scopes;
            challenge =
                Box::pin(authenticator.build_app_scope_challenge(self.path, base_url, scopes))
                    .await;
        }
        let mut response = build_reply_response(reply);
        if let Some(challenge) = challenge {
            response
                .headers_mut()
                .insert(header::WWW_AUTHENTICATE, challenge);
        }
        response
    }

    /// Streams `first_message`, then the messages in `queue`, and finally `reply`.
    fn respond_with_events(
        &self,
        first_message: Option<MessagePayload>,
        queue: OutboundQueue,
        reply: impl Future<Output = McpReply> + Send + 'static,
        disconnect_policy: DisconnectPolicy,
    ) -> Response {
        let OutboundQueue { sender, receiver } = queue;
        let connection = self.connection.map(Arc::downgrade);
        let send_reply = async move {
            let Some(payload) = reply.await.payload else {
                return;
            };
            // The call has ended, so its limits no longer bound the reply or the queued messages.
            // They count against `server.unread` until the reply has been written.
            let queued_count = sender.max_capacity() - sender.capacity();
            let unread_bytes = payload.size_bytes() + queued_count * MAX_NOTIFICATION_TEXT_BYTES;
            let reservation = connection
                .and_then(|connection| connection.upgrade())
                .map(|connection| connection.reserve_unread_bytes(unread_bytes));
            // This fails only if the client has disconnected.
            let _ = sender.send(payload.with_guard(reservation)).await;
        };
        build_event_stream_response(first_message, receiver, send_reply, disconnect_policy)
    }
}

/// Terminates a legacy session (`DELETE`), or opens its notification stream (`GET`).
async fn handle_session_request(
    context: EndpointContext,
    method: Method,
    headers: &HeaderMap,
) -> Result<Response, RpcError> {
    let Some(session) = find_session(&context, headers).await? else {
        return Ok(StatusCode::BAD_REQUEST.into_response());
    };
    if method == Method::DELETE {
        session.terminate();
        return Ok(StatusCode::OK.into_response());
    }

    let reservation = context.reserve_notification_stream()?;
    let OutboundQueue { sender, receiver } = OutboundQueue::new();
    let notifications = stream_session_notifications(context, session, sender);
    let producer = async move {
        notifications.await;
        drop(reservation);
    };
    let policy = DisconnectPolicy::Cancel;
    Ok(build_event_stream_response(
        None, receiver, producer, policy,
    ))
}

fn has_legacy_session(headers: &HeaderMap) -> bool {
    headers.contains_key(SESSION_ID_HEADER) && !has_modern_version_header(headers)
}

fn has_json_content_type(headers: &HeaderMap) -> bool {
    let Some(content_type) = headers.get(header::CONTENT_TYPE) else {
        return false;
    };
    let mut parts = content_type.as_bytes().split(|byte| *byte == b';');
    let media_type = parts.next().unwrap_or_default().trim_ascii();
    media_type.eq_ignore_ascii_case(b"application/json")
}

fn build_method_rejection() -> Response {
    let mut response = build_rejection(
        StatusCode::METHOD_NOT_ALLOWED,
        "this is an MCP endpoint; POST a JSON-RPC message",
    );
    response
        .headers_mut()
        .insert(header::ALLOW, HeaderValue::from_static("POST"));
    response
}
