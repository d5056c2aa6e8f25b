//! `wasmpane:app/request`, `routing` and `input`: the request that is being served, and
//! notifications to its client.

use std::time::Instant;

use wasmpane_model::input::compute_request_digest;
use wasmpane_model::{Caller, TenantName, TokenBucket};
use wasmtime::component::{HasData, Linker};

use crate::bindings::{input, request, routing};
use crate::call::{CallContext, GuestNotification};
use crate::logging::AppLogger;

const NOTIFICATIONS_PER_SECOND: u32 = 50;
const NOTIFICATION_BURST: u32 = 200;

/// The call that an instance is serving.
pub(crate) struct ActiveCall {
    pub(crate) context: CallContext,
    notification_limiter: TokenBucket,
}

impl ActiveCall {
    pub(crate) fn new(context: CallContext) -> Self {
        Self {
            context,
            notification_limiter: TokenBucket::new(NOTIFICATIONS_PER_SECOND, NOTIFICATION_BURST),
        }
    }

    /// Builds and sends a notification, if the call has a handler and is within its rate limit.
    pub(super) fn send_notification(&mut self, build: impl FnOnce() -> GuestNotification) {
        if let Some(handler) = &self.context.notification_handler
            && self.notification_limiter.try_acquire(Instant::now())
        {
            handler(build());
        }
    }
}

/// The state that the interface uses.
pub(crate) struct RequestCapability<'a> {
    pub(crate) tenant: &'a TenantName,
    pub(crate) logger: &'a AppLogger,
    pub(crate) active_call: Option<&'a mut ActiveCall>,
}

impl HasData for RequestCapability<'static> {
    type Data<'a> = RequestCapability<'a>;
}

pub(crate) fn add_to_linker<T: 'static>(
    linker: &mut Linker<T>,
    get_capability: fn(&mut T) -> RequestCapability<'_>,
) -> wasmtime::Result<()> {
    input::add_to_linker::<T, RequestCapability<'static>>(linker, get_capability)?;
    routing::add_to_linker::<T, RequestCapability<'static>>(linker, get_capability)?;
    request::add_to_linker::<T, RequestCapability<'static>>(linker, get_capability)
}

impl RequestCapability<'_> {
    fn get_context(&self) -> Option<&CallContext> {
        Some(&self.active_call.as_ref()?.context)
    }
}

impl input::Host for RequestCapability<'_> {
    fn find_response(&mut self, key: String, request_json: String) -> Option<String> {
        let input = self.get_context()?.input_responses.as_ref()?;
        let bound = input.bound_responses.get(&key)?;
        let is_same_request = bound.request_digest == compute_request_digest(&request_json);
        is_same_request.then(|| bound.response_json.clone())
    }
}

impl routing::Host for RequestCapability<'_> {
    fn declared_uri(&mut self) -> Option<String> {
        self.get_context()?.declared_uri.as_deref().map(Into::into)
    }
}

impl request::Host for RequestCapability<'_> {
    fn caller(&mut self) -> Option<request::Identity> {
        let caller = &self.get_context()?.caller;
        let subject = caller.guest_id()?;
        let scopes = match caller {
            Caller::Subject(authenticated) => authenticated.scopes.clone(),
            Caller::Local | Caller::Anonymous => Vec::new(),
        };
        Some(request::Identity {
            tenant: self.tenant.to_string(),
            subject,
            scopes,
        })
    }

    fn client_capabilities(&mut self) -> String {
        match self.get_context() {
            Some(context) => context.client_capabilities.as_ref().into(),
            None => "{}".into(),
        }
    }

    fn meta(&mut self) -> String {
        let meta = self
            .get_context()
            .and_then(|context| context.meta.as_deref());
        meta.unwrap_or("{}").into()
    }

    fn answers(&mut self) -> Option<request::Answered> {
        let input = self.get_context()?.input_responses.as_ref()?;
        if input.replayed_responses.is_none() && input.state.is_none() {
            return None;
        }
        Some(request::Answered {
            responses: input.replayed_responses.as_deref().unwrap_or("{}").into(),
            state: input.state.clone(),
        })
    }

    fn progress(&mut self, progress: f64, total: Option<f64>, message: Option<String>) {
        // JSON cannot represent infinity or NaN.
        if let Some(call) = &mut self.active_call
            && progress.is_finite()
        {
            call.send_notification(|| GuestNotification::Progress {
                progress,
                total: total.filter(|total| total.is_finite()),
                message: message.map(|text| self.logger.mask_and_truncate(&text).into()),
            });
        }
    }
}
