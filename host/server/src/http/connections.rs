//! Accepts connections up to `server.connections`, and closes them gracefully at shutdown.
//!
//! A shutdown has two phases. For `server.drain`, the readiness probe fails but connections are
//! still accepted. Then the listener closes, notification streams end, and the requests in flight
//! finish.

use std::convert::Infallible;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::response::Response;
use futures_util::future::{AbortHandle, Abortable, FutureExt};
use http::{HeaderValue, Request, header};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{self, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::connection_handle::ConnectionHandle;
use super::connection_table::ConnectionTable;
use super::gateway::HttpGateway;
use super::write_budget::WriteBufferBudget;
use super::write_timeout::WriteTimeoutStream;

const MAX_HEADER_BYTES: usize = 64 << 10;
/// The delay after `accept` fails, for example because no file descriptor is free.
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(5);
/// How long a client may keep sending after the server has closed its side.
const LINGER_TIMEOUT: Duration = Duration::from_secs(5);

/// Serves `listener` until `shutdown` is cancelled or the host begins to shut down, and then
/// finishes the requests in flight.
pub(crate) async fn serve_connections(
    listener: TcpListener,
    gateway: HttpGateway,
    shutdown: CancellationToken,
) {
    let server = Arc::new(ConnectionServer::new(gateway));
    let state = &server.gateway.state;
    let drain = async {
        shutdown.cancelled().await;
        server.is_draining.store(true, Ordering::SeqCst);
        sleep(state.settings.drain).await;
    };
    tokio::select! {
        () = server.accept_connections(listener) => {}
        () = drain => {}
        () = state.mcp_server.shutdown_token().cancelled() => {}
    }
    server.is_draining.store(true, Ordering::SeqCst);
    server.closing.cancel();
    state.mcp_server.shutdown_token().cancel();
    server.active_connections.close();
    server.active_connections.wait().await;
}

/// The state that the connections of one listener share.
struct ConnectionServer {
    gateway: HttpGateway,
    http_builder: http1::Builder,
    write_budget: Arc<WriteBufferBudget>,
    active_connections: TaskTracker,
    /// Set before `closing` is cancelled, and never cleared.
    is_draining: AtomicBool,
    /// Makes each connection close after its current request.
    closing: CancellationToken,
}

impl ConnectionServer {
    fn new(gateway: HttpGateway) -> Self {
        let settings = &gateway.state.settings;
        let mut http_builder = http1::Builder::new();
        http_builder
            .timer(TokioTimer::new())
            .header_read_timeout(settings.client_time)
            .max_header_size(MAX_HEADER_BYTES);
        Self {
            http_builder,
            write_budget: Arc::new(WriteBufferBudget::new(settings.unread)),
            active_connections: TaskTracker::new(),
            is_draining: AtomicBool::new(false),
            closing: CancellationToken::new(),
            gateway,
        }
    }

    async fn accept_connections(self: &Arc<Self>, listener: TcpListener) {
        let table = ConnectionTable::new(self.gateway.state.settings.connections);
        loop {
            let mut stream = match listener.accept().await {
                Ok((stream, _)) => stream,
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => continue,
                Err(error) => {
                    // The process may have reached its limit of open files first.
                    tracing::debug!("cannot accept: {error}");
                    table.evict_oldest_connection().await;
                    sleep(ACCEPT_RETRY_DELAY).await;
                    continue;
                }
            };
            let (abort_handle, abort_registration) = AbortHandle::new_pair();
            let (slot, permit) = table.add_connection(abort_handle.clone()).await;
            let handle = ConnectionHandle::new(slot, self.write_budget.clone(), abort_handle);
            let server = self.clone();
            let activity_token = self.active_connections.token();
            tokio::spawn(async move {
                let open_connections = &server.gateway.state.metrics.open_connections;
                open_connections.inc();
                let serve_and_close = async {
                    server.serve_connection(&mut stream, &handle).await;
                    // A shutdown does not wait for the lingering close.
                    drop(activity_token);
                    let _ = timeout(LINGER_TIMEOUT, close_lingering(stream)).await;
                };
                // The connection table and the write budget close a connection by aborting this.
                let _ = Abortable::new(serve_and_close, abort_registration).await;
                open_connections.dec();
                drop(permit);
            });
        }
    }

    async fn serve_connection(&self, stream: &mut TcpStream, handle: &Arc<ConnectionHandle>) {
        let _ = stream.set_nodelay(true);
        let state = &self.gateway.state;
        let io = WriteTimeoutStream::new(stream, handle, state.settings.client_time);
        let service = service_fn(|request| self.handle_request(request, handle));
        let mut connection = pin!(
            self.http_builder
                .serve_connection(TokioIo::new(io), service)
        );

        // Polling the token takes a lock. So it is polled once, to register the waker, and again
        // only after `is_draining` is set.
        let mut shutdown = pin!(self.closing.cancelled().fuse());
        let mut is_first_poll = true;
        let serving = poll_fn(|cx| {
            let must_poll_shutdown = is_first_poll || self.is_draining.load(Ordering::SeqCst);
            is_first_poll = false;
            if must_poll_shutdown && shutdown.as_mut().poll(cx).is_ready() {
                connection.as_mut().graceful_shutdown();
            }
            connection.as_mut().poll(cx)
        });
        // An I/O error affects only this client.
        let _ = serving.await;
    }

    async fn handle_request(
        &self,
        request: Request<Incoming>,
        connection: &Arc<ConnectionHandle>,
    ) -> Result<Response, Infallible> {
        let is_draining = self.is_draining.load(Ordering::SeqCst);
        let mut response = self
            .gateway
            .handle_request(request, is_draining, connection)
            .await;
        // The client then reconnects between two requests, and sends none just as we close.
        if self.is_draining.load(Ordering::SeqCst) {
            response
                .headers_mut()
                .insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        Ok(response)
    }
}

/// Closes the sending side and discards the remaining input. Closing with unread input would
/// reset the connection, and a client that is still sending would not see the error response.
async fn close_lingering(mut stream: TcpStream) -> io::Result<u64> {
    stream.shutdown().await?;
    io::copy(&mut stream, &mut io::sink()).await
}
