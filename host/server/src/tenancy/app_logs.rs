//! Buffers the log lines of tenants' apps, and saves them for the admin API to read.
//!
//! Only lines about an app arrive here: its output, denials and faults. The host's own lines may
//! name its files and addresses, and are never shown to a tenant.

use std::collections::{BTreeMap, VecDeque};

use parking_lot::Mutex;
use wasmpane_model::{
    AppName, TenantName,
    services::{AppLogLevel, AppLogSink},
};
use wasmpane_store::{LogLine, Store, Timestamp};

/// Longer messages are truncated.
const MAX_MESSAGE_BYTES: usize = 2048;

/// The log lines that are not in the store yet, up to [`LogLine::MAX_RETAINED`] for each app.
#[derive(Default)]
pub(crate) struct AppLogBuffer {
    /// Oldest first. Never locked across an `await`, so writing a line never waits for the store.
    unsaved_lines: Mutex<BTreeMap<(TenantName, AppName), VecDeque<LogLine>>>,
}

impl AppLogBuffer {
    /// Saves the lines of every app. Stops at the first error.
    pub(super) async fn save_all_lines(&self, store: &Store) -> anyhow::Result<()> {
        let keys: Vec<_> = self.unsaved_lines.lock().keys().cloned().collect();
        for (tenant, app) in keys {
            self.save_app_lines(store, &tenant, &app).await?;
        }
        Ok(())
    }

    /// Saves the lines of one app. After an error, they are still in the buffer.
    pub async fn save_app_lines(
        &self,
        store: &Store,
        tenant: &TenantName,
        app: &AppName,
    ) -> anyhow::Result<()> {
        let key = (tenant.clone(), app.clone());
        let Some(mut lines) = self.unsaved_lines.lock().remove(&key) else {
            return Ok(());
        };
        let result = store
            .app_logs()
            .append_lines(tenant, app, lines.make_contiguous())
            .await;
        if result.is_err() {
            let mut unsaved_lines = self.unsaved_lines.lock();
            if let Some(newer_lines) = unsaved_lines.remove(&key) {
                lines.extend(newer_lines);
            }
            let excess_count = lines.len().saturating_sub(LogLine::MAX_RETAINED);
            lines.drain(..excess_count);
            unsaved_lines.insert(key, lines);
        }
        result
    }
}

impl AppLogSink for AppLogBuffer {
    /// Ignores debug lines, and the default tenant, which has no admin API.
    fn write_app_log(&self, tenant: &TenantName, app: &AppName, level: AppLogLevel, message: &str) {
        if tenant.is_default_tenant() {
            return;
        }
        let level = match level {
            AppLogLevel::Debug => return,
            AppLogLevel::Info => "info",
            AppLogLevel::Warning => "warn",
            AppLogLevel::Error => "error",
        };
        let line = LogLine {
            time: Timestamp::now(),
            level: level.into(),
            message: message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)].into(),
        };
        let mut unsaved_lines = self.unsaved_lines.lock();
        let lines = unsaved_lines
            .entry((tenant.clone(), app.clone()))
            .or_default();
        if lines.len() == LogLine::MAX_RETAINED {
            lines.pop_front();
        }
        lines.push_back(line);
    }
}
