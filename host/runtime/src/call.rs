//! The inputs of a call other than its arguments, and its outputs other than its reply.

use std::sync::Arc;

use wasmpane_model::Caller;
use wasmpane_model::input::BoundResponses;
use wasmpane_model::reply::GuestFailure;
use wasmpane_model::services::AppLogLevel;

use crate::error::CallError;

/// The result of a call. The outer error means that the guest did not return; the inner result is
/// what it returned.
pub type CallResult<T> = Result<Result<T, GuestFailure>, CallError>;

/// Receives a guest's notifications during a call, at a bounded rate. It must not block.
pub type NotificationHandler = Arc<dyn Fn(GuestNotification) + Send + Sync>;

/// What a guest can read about the request that it serves.
pub struct CallContext {
    /// Selects the instances that may serve the call, and the user's storage bucket.
    pub caller: Caller,
    /// The client's capabilities, as JSON.
    pub client_capabilities: Arc<str>,
    /// The request's `_meta`, as JSON.
    pub meta: Option<Box<str>>,
    /// For a resource read, the declared URI or template that the caller was authorized for.
    pub declared_uri: Option<Box<str>>,
    /// Present if this call is a retry after the app requested input.
    pub input_responses: Option<InputResponses>,
    /// `None` if the client does not receive notifications.
    pub notification_handler: Option<NotificationHandler>,
}

/// The client's responses to an app's input requests.
pub struct InputResponses {
    /// The responses that `input.find-response` can return.
    pub bound_responses: Arc<BoundResponses>,
    /// For `request.answers`: a JSON object of responses to the requests of the previous run.
    pub replayed_responses: Option<String>,
    /// The state that the app returned with its input requests.
    pub state: Option<String>,
}

/// A notification from a running guest to the client. The app's secrets are masked in it.
#[derive(Debug)]
pub enum GuestNotification {
    /// A progress report.
    Progress {
        /// The amount of work that is done. Always finite.
        progress: f64,
        /// The total amount of work, if it is known. Always finite.
        total: Option<f64>,
        /// A description of the current step.
        message: Option<String>,
    },
    /// A log message.
    Log {
        /// Its severity.
        level: AppLogLevel,
        /// Its text.
        message: String,
    },
}
