//! Runs MCP Apps that are shipped as WebAssembly components, each in a sandbox, and presents them
//! as one MCP server.
//!
//! [`Host::builder`] loads the apps. A [`Host`] then gives a tower service to mount in your HTTP
//! server, and a client that calls the apps in your process.
//!
//! # Call apps in process
//!
//! ```no_run
//! use serde_json::json;
//! use wasmpane::{Caller, Host};
//!
//! #[tokio::main]
//! async fn main() -> anyhow::Result<()> {
//!     let host = Host::builder()
//!         .data_directory("data")
//!         .app("apps/weather.wasm")
//!         .allow_http("https://api.open-meteo.com".parse()?)
//!         .build()
//!         .await?;
//!
//!     let client = host.client(Caller::Local);
//!     for tool in client.list_tools().await? {
//!         println!("{}", tool["name"]);
//!     }
//!     let arguments = json!({ "place": "Lisbon", "latitude": 38.72, "longitude": -9.14 });
//!     let result = client.call_tool("get_forecast", arguments).await?;
//!     println!("{}", result["content"][0]["text"]);
//!     Ok(())
//! }
//! ```
//!
//! # Mount the service behind your own authentication
//!
//! [`McpService`] checks no credentials. Your middleware authenticates each request, and inserts a
//! [`Caller`] into its extensions. The caller's issuer and name select its storage, and its scopes
//! select the tools that it may use. Two callers never share an instance.
//!
//! ```no_run
//! use axum::extract::Request;
//! use axum::http::{HeaderMap, StatusCode};
//! use axum::{Router, middleware};
//! use wasmpane::{Caller, Host};
//!
//! # fn find_logged_in_user(_: &HeaderMap) -> Option<String> { None }
//! async fn authenticate(mut request: Request) -> Result<Request, StatusCode> {
//!     let user_id = find_logged_in_user(request.headers()).ok_or(StatusCode::UNAUTHORIZED)?;
//!     let caller = Caller::authenticated("my-service", user_id, ["notes:write"])
//!         .map_err(|_| StatusCode::FORBIDDEN)?;
//!     request.extensions_mut().insert(caller);
//!     Ok(request)
//! }
//!
//! #[tokio::main]
//! async fn main() -> anyhow::Result<()> {
//!     let host = Host::builder()
//!         .data_directory("data")
//!         .config_file("wasmpane.toml")
//!         .build()
//!         .await?;
//!     let router = Router::new()
//!         .nest_service("/mcp", host.service())
//!         .route_layer(middleware::map_request(authenticate));
//!     let listener = tokio::net::TcpListener::bind("127.0.0.1:3000").await?;
//!     Ok(axum::serve(listener, router).await?)
//! }
//! ```
//!
//! # What a host does to your process
//!
//! A host runs on the tokio runtime that builds it, which may be a current-thread runtime, and
//! logs through your `tracing` subscriber. It installs no allocator, subscriber, shutdown handler
//! or database driver, and changes no resource limit. Several hosts can run in one process.
//!
//! Each host starts a thread that interrupts guests and, when a call first runs for longer than a
//! millisecond, one low-priority thread per core. They end when the host is dropped. Wasmtime
//! itself installs handlers for the signals that guest traps raise, passes on those that are not
//! its own, and compiles on rayon's global thread pool.
//!
//! # Cargo features
//!
//! All are enabled by default. An embedder usually sets `default-features = false`.
//!
//! | Feature | Adds |
//! | --- | --- |
//! | `postgres` | PostgreSQL as the store. SQLite is always available |
//! | `oci` | `oci://` apps, and the module `oci` |
//! | `opentelemetry` | `TraceExporter`, which sends a span for each request over OTLP |
//! | `toolchain` | The module `toolchain`, which creates, builds and checks apps |
//! | `cli` | The `wasmpane` binary |

#[cfg(feature = "opentelemetry")]
pub use wasmpane_server::TraceExporter;
#[cfg(feature = "oci")]
pub use wasmpane_server::oci;
pub use wasmpane_server::{
    AppName, Caller, CancellationToken, ClientError, ConfigSources, Host, HostBuilder,
    InProcessClient, InstanceMode, LocalToken, McpService, Origin, Secret, StandaloneOptions,
    StandaloneServer, Subject,
};
#[cfg(feature = "toolchain")]
pub use wasmpane_toolchain as toolchain;
