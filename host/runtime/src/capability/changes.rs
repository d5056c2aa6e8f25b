//! Forwards the changes that an app announces through `wasmpane:app/host`. Above the rate limit,
//! changes are deduplicated and delayed instead of dropped, so the latest one still arrives.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::mpsc::UnboundedSender;
use wasmpane_model::{AppName, TokenBucket};

use crate::setup::{AppChange, AppEvent, AppSetup};

const CHANGES_PER_SECOND: u32 = 20;
const CHANGE_BURST: u32 = 50;
const FLUSH_DELAY: Duration = Duration::from_millis(250);
/// While this many changes are delayed, further resource changes are dropped.
const MAX_DELAYED_CHANGES: usize = 256;
/// A resource change with a longer URI is dropped.
const MAX_URI_BYTES: usize = 2048;

pub(crate) struct ChangeNotifier {
    app: AppName,
    event_sender: UnboundedSender<AppEvent>,
    backlog: Mutex<ChangeBacklog>,
}

/// A flush task is pending exactly when `delayed_changes` is not empty: the first insertion spawns
/// the task, the task empties the set, and both happen under the lock.
struct ChangeBacklog {
    rate_limiter: TokenBucket,
    delayed_changes: HashSet<AppChange>,
}

impl ChangeNotifier {
    pub(crate) fn new(setup: &AppSetup) -> Self {
        Self {
            app: setup.id.name.clone(),
            event_sender: setup.event_sender.clone(),
            backlog: Mutex::new(ChangeBacklog {
                rate_limiter: TokenBucket::new(CHANGES_PER_SECOND, CHANGE_BURST),
                delayed_changes: HashSet::new(),
            }),
        }
    }

    pub(super) fn announce_change(self: &Arc<Self>, change: AppChange) {
        let mut backlog = self.backlog.lock();
        if let AppChange::Resource(uri) = &change
            && (uri.len() > MAX_URI_BYTES || backlog.delayed_changes.len() >= MAX_DELAYED_CHANGES)
        {
            return;
        }
        if backlog.delayed_changes.is_empty() {
            if backlog.rate_limiter.try_acquire(Instant::now()) {
                self.send_event(change);
                return;
            }
            tokio::spawn(self.clone().flush_after_delay());
        }
        backlog.delayed_changes.insert(change);
    }

    async fn flush_after_delay(self: Arc<Self>) {
        tokio::time::sleep(FLUSH_DELAY).await;
        let changes = std::mem::take(&mut self.backlog.lock().delayed_changes);
        for change in changes {
            self.send_event(change);
        }
    }

    fn send_event(&self, change: AppChange) {
        let app = self.app.clone();
        // A closed channel means that the app's owner does not use the events.
        let _ = self.event_sender.send(AppEvent { app, change });
    }
}
