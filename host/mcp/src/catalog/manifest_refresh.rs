//! Coalesces the requests to describe an app again, so that each app has at most one refresh task.

use std::collections::HashMap;

use parking_lot::Mutex;
use wasmpane_model::AppName;

/// The apps whose manifests are being refreshed.
#[derive(Default)]
pub(super) struct ManifestRefreshQueue {
    /// An app has an entry exactly while it has a refresh task. The value says whether a request is
    /// pending. The task checks the value and removes the entry under one lock, so a concurrent
    /// request is either seen by that task or starts a new one.
    is_pending_by_app: Mutex<HashMap<AppName, bool>>,
}

impl ManifestRefreshQueue {
    /// Records a request for `app`. Returns `true` if the caller must start the app's refresh task.
    pub(super) fn add_request(&self, app: &AppName) -> bool {
        let previous = self.is_pending_by_app.lock().insert(app.clone(), true);
        previous.is_none()
    }

    /// Consumes the pending request for `app`. Returns `false` if there is none, in which case the
    /// calling refresh task must end.
    pub(super) fn take_request(&self, app: &AppName) -> bool {
        let mut is_pending_by_app = self.is_pending_by_app.lock();
        if let Some(is_pending) = is_pending_by_app.get_mut(app)
            && *is_pending
        {
            *is_pending = false;
            return true;
        }
        is_pending_by_app.remove(app);
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn requests_during_a_refresh_are_coalesced_into_one() {
        let queue = ManifestRefreshQueue::default();
        let app = "notes".parse().unwrap();
        assert!(queue.add_request(&app));
        assert!(queue.take_request(&app));

        assert!(!queue.add_request(&app));
        assert!(!queue.add_request(&app));
        assert!(queue.take_request(&app));
        assert!(!queue.take_request(&app));

        assert!(queue.add_request(&app), "the first task has ended");
    }
}
