//! Converts catalog events to one client's change notifications.
//!
//! The listener compares the current snapshot with the last one that it saw, so the client is
//! notified only of changes that are visible at its endpoint and with its scopes.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;
use wasmpane_model::json::JsonObject;

use crate::catalog::{CatalogEvent, CatalogSnapshot, ListKind};
use crate::encode::list::compute_list_fingerprint;
use crate::encode::payload::{MessagePayload, OutboundSender};
use crate::methods::resource_scopes::find_unsatisfied_scopes;
use crate::protocol::endpoint::EndpointContext;

/// The changes that a client has subscribed to. Each flag selects the changes of one list.
pub(super) struct ChangeFilter<'a> {
    pub tools: bool,
    pub prompts: bool,
    /// Includes the list of resource templates.
    pub resources: bool,
    /// A legacy client can change these while the stream is open. The lock is released before any
    /// notification is sent.
    pub subscribed_uris: &'a Mutex<BTreeSet<String>>,
}

/// One client's subscription to the events of a catalog.
pub(super) struct ChangeListener {
    events: Receiver<CatalogEvent>,
    /// `None` until the catalog's first load.
    last_snapshot: Option<Arc<CatalogSnapshot>>,
}

struct ChangeNotification {
    method: &'static str,
    params: Value,
}

impl ChangeListener {
    /// Subscribes before it reads the snapshot, so that every later snapshot has an event.
    pub(super) fn new(context: &EndpointContext) -> Self {
        let events = context.catalog.subscribe_to_events();
        Self {
            events,
            last_snapshot: context.catalog.current_snapshot(),
        }
    }

    /// Sends notifications until `outbound` or the catalog is closed. `meta` is the `_meta` of each
    /// notification.
    pub(super) async fn forward_changes(
        mut self,
        context: &EndpointContext,
        filter: &ChangeFilter<'_>,
        meta: Option<&JsonObject>,
        outbound: &OutboundSender,
    ) {
        loop {
            let event = match self.events.recv().await {
                Ok(event) => Some(event),
                Err(RecvError::Lagged(_)) => None,
                Err(RecvError::Closed) => return,
            };
            let notifications = self.collect_notifications(context, filter, event.as_ref());
            for mut notification in notifications.await {
                if let Some(meta) = meta {
                    notification.params["_meta"] = meta.clone().into();
                }
                let payload =
                    MessagePayload::new_notification(notification.method, notification.params);
                if outbound.send(payload).await.is_err() {
                    return;
                }
            }
        }
    }

    /// Returns the notifications for `event`, which is `None` if the listener has missed events.
    async fn collect_notifications(
        &mut self,
        context: &EndpointContext,
        filter: &ChangeFilter<'_>,
        event: Option<&CatalogEvent>,
    ) -> Vec<ChangeNotification> {
        let mut notifications = Vec::new();
        let Some(current) = context.catalog.current_snapshot() else {
            return notifications;
        };
        let previous = self.last_snapshot.replace(Arc::clone(&current));
        let diff = SnapshotDiff {
            context,
            // No list was served before the first load, so that load is not a change.
            previous: previous.as_ref().unwrap_or(&current),
            current: &current,
        };
        for method in diff.list_changed_methods(filter).await {
            let params = json!({});
            notifications.push(ChangeNotification { method, params });
        }
        for uri in filter.subscribed_uris.lock().iter() {
            if diff.is_resource_updated(uri, event) {
                notifications.push(ChangeNotification {
                    method: "notifications/resources/updated",
                    params: json!({"uri": uri}),
                });
            }
        }
        notifications
    }
}

/// Two snapshots, as one caller sees them at one endpoint.
struct SnapshotDiff<'a> {
    context: &'a EndpointContext,
    previous: &'a Arc<CatalogSnapshot>,
    current: &'a Arc<CatalogSnapshot>,
}

impl SnapshotDiff<'_> {
    /// Returns the notification method of each changed list that `filter` selects.
    async fn list_changed_methods(&self, filter: &ChangeFilter<'_>) -> Vec<&'static str> {
        let mut methods = Vec::new();
        if Arc::ptr_eq(self.previous, self.current) {
            return methods;
        }
        if filter.tools && self.is_list_changed(ListKind::Tools).await {
            methods.push("notifications/tools/list_changed");
        }
        if filter.prompts && self.is_list_changed(ListKind::Prompts).await {
            methods.push("notifications/prompts/list_changed");
        }
        if filter.resources
            && (self.is_list_changed(ListKind::Resources).await
                || self.is_list_changed(ListKind::Templates).await)
        {
            methods.push("notifications/resources/list_changed");
        }
        methods
    }

    async fn is_list_changed(&self, kind: ListKind) -> bool {
        let previous = self.compute_fingerprint(self.previous, kind).await;
        previous != self.compute_fingerprint(self.current, kind).await
    }

    /// Returns `None` if `snapshot` does not have the endpoint.
    async fn compute_fingerprint(&self, snapshot: &CatalogSnapshot, kind: ListKind) -> Option<u64> {
        let endpoint = snapshot.get_endpoint(self.context.app.as_deref())?;
        let lists = &endpoint.list_cache;
        if !lists.is_large() {
            return Some(compute_list_fingerprint(
                endpoint,
                kind,
                &self.context.caller,
            ));
        }
        let endpoint = endpoint.clone();
        let caller = self.context.caller.clone();
        let compute = move || compute_list_fingerprint(&endpoint, kind, &caller);
        Some(lists.run_blocking(compute).await)
    }

    /// Whether the caller may read `uri`, and either `event` names it or its app was replaced.
    fn is_resource_updated(&self, uri: &str, event: Option<&CatalogEvent>) -> bool {
        let endpoint = self.current.get_endpoint(self.context.app.as_deref());
        let Some(resolved) = endpoint.and_then(|endpoint| endpoint.resolve_resource(uri)) else {
            return false;
        };
        let owner = resolved.item.app();
        let resource = resolved.item.resource();
        let is_named_by_event = match event {
            Some(CatalogEvent::ResourceUpdated {
                app,
                uri: updated_uri,
            }) => {
                // An event that names a template updates every URI of that template.
                *app == owner.id.name
                    && (**updated_uri == *resolved.app_uri || **updated_uri == resource.uri)
            }
            Some(CatalogEvent::SnapshotReplaced) => false,
            // A missed event may have named any resource.
            None => true,
        };
        let is_app_replaced = match self.previous.get_app(&owner.id.name) {
            Some(previous) => {
                previous.digest() != owner.digest() || previous.config != owner.config
            }
            None => true,
        };
        (is_named_by_event || is_app_replaced)
            && find_unsatisfied_scopes(&resolved, &self.context.caller).is_none()
    }
}
