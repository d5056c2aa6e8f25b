//! Forwards a guest's progress and log messages to a client that requested them.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::mpsc::WeakSender;
use wasmpane_model::AppName;
use wasmpane_runtime::{GuestNotification, NotificationHandler};

use crate::encode::payload::MessagePayload;
use crate::protocol::log_level::McpLogLevel;
use crate::protocol::request::RequestContext;

/// The size to which the text of a progress or log notification is truncated.
pub const MAX_NOTIFICATION_TEXT_BYTES: usize = 8 << 10;

/// Returns `None` if the client requested neither progress nor log messages.
pub(super) fn create_notification_handler(
    request: &RequestContext<'_>,
    app: &AppName,
) -> Option<NotificationHandler> {
    let raw_token = request.message.progress_token();
    let progress_token = raw_token.and_then(|token| serde_json::from_str(token.as_json()).ok());
    let min_log_level = request.client.log_level;
    if progress_token.is_none() && min_log_level.is_none() {
        return None;
    }
    let forwarder = NotificationForwarder {
        outbound: request.outbound.downgrade(),
        app: app.clone(),
        progress_token,
        min_log_level,
        last_progress: Mutex::new(f64::NEG_INFINITY),
    };
    Some(Arc::new(move |notification| {
        forwarder.forward_notification(notification)
    }))
}

struct NotificationForwarder {
    /// Weak, so that a handler that outlives its request does not keep the stream open.
    outbound: WeakSender<MessagePayload>,
    app: AppName,
    progress_token: Option<Value>,
    min_log_level: Option<McpLogLevel>,
    /// The protocol requires progress to increase strictly. The lock makes the comparison and the
    /// update one step.
    last_progress: Mutex<f64>,
}

impl NotificationForwarder {
    fn forward_notification(&self, notification: GuestNotification) {
        let payload = match notification {
            GuestNotification::Progress {
                progress,
                total,
                message,
            } => self.encode_progress(progress, total, message.as_deref()),
            GuestNotification::Log { level, message } => {
                self.encode_log_message(level.into(), &message)
            }
        };
        if let Some(payload) = payload
            && let Some(outbound) = self.outbound.upgrade()
        {
            // The guest must not wait for a slow client, so a full queue drops the notification.
            let _ = outbound.try_send(payload);
        }
    }

    fn encode_progress(
        &self,
        progress: f64,
        total: Option<f64>,
        message: Option<&str>,
    ) -> Option<MessagePayload> {
        let token = self.progress_token.as_ref()?;
        let mut last_progress = self.last_progress.lock();
        if !progress.is_finite() || progress <= *last_progress {
            return None;
        }
        *last_progress = progress;

        let mut params = json!({"progressToken": token, "progress": progress});
        if let Some(total) = total.filter(|total| total.is_finite()) {
            params["total"] = total.into();
        }
        if let Some(message) = message {
            params["message"] = truncate_text(message).into();
        }
        Some(MessagePayload::new_notification(
            "notifications/progress",
            params,
        ))
    }

    fn encode_log_message(&self, level: McpLogLevel, message: &str) -> Option<MessagePayload> {
        if level < self.min_log_level? {
            return None;
        }
        let params = json!({"level": level, "logger": self.app, "data": truncate_text(message)});
        Some(MessagePayload::new_notification(
            "notifications/message",
            params,
        ))
    }
}

fn truncate_text(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_NOTIFICATION_TEXT_BYTES)]
}
