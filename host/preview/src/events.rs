//! The server-sent events that give the page what MCP does not: the app that owns each published
//! name, the build status, unbuilt edits to views, and the log.

use std::sync::Arc;

use axum::{
    extract::State,
    response::sse::{Event, Sse},
};
use futures_util::{Stream, StreamExt, stream};
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::watch;
use wasmpane_mcp::catalog::{Catalog, CatalogEvent, PublishedApp};
use wasmpane_server::Host;

use crate::journal::LogJournal;

/// The status of the projects' builds.
#[derive(Clone, Default, Serialize)]
#[serde(tag = "state", rename_all = "lowercase")]
pub enum BuildStatus {
    /// The served apps match the saved sources.
    #[default]
    Ready,
    /// A build is in progress.
    Building,
    /// The last build failed, or the host rejected its app.
    Failed {
        /// The compiler's output or the host's error message.
        output: String,
    },
}

/// A view whose file has changed since its app was built.
#[derive(PartialEq, Serialize)]
pub struct ViewDraft {
    /// The HTML that the app serves.
    pub built: String,
    /// The HTML on disk, which the page shows instead.
    pub saved: String,
}

/// The sources that each connection to `/preview/events` subscribes to.
#[derive(Clone)]
pub(crate) struct EventSources {
    pub(crate) host: Host,
    pub(crate) journal: LogJournal,
    pub(crate) build_status: watch::Sender<BuildStatus>,
    pub(crate) view_drafts: watch::Sender<Vec<ViewDraft>>,
}

/// Sends the current state of each source, and then every change, until the host shuts down.
pub(crate) async fn stream_events(
    State(sources): State<EventSources>,
) -> Sse<impl Stream<Item = Result<Event, axum::Error>>> {
    let build_events = stream_watched_value("build", &sources.build_status);
    let draft_events = stream_watched_value("drafts", &sources.view_drafts);
    let app_events = stream_app_lists(sources.host.catalog().clone())
        .map(|apps| Event::default().event("apps").json_data(apps));
    let log_events = sources
        .journal
        .stream_entries()
        .map(|entry| Event::default().event("log").json_data(entry));
    let state_events = stream::select(stream::select(build_events, draft_events), app_events);
    let events = stream::select(state_events, log_events);
    Sse::new(events.take_until(sources.host.wait_for_shutdown()))
}

/// Yields the current value of `sender`, and then each new one, as events named `event_name`.
fn stream_watched_value<T: Serialize>(
    event_name: &'static str,
    sender: &watch::Sender<T>,
) -> impl Stream<Item = Result<Event, axum::Error>> + use<T> {
    let mut receiver = sender.subscribe();
    receiver.mark_changed();
    stream::unfold(receiver, move |mut receiver| async move {
        receiver.changed().await.ok()?;
        let event = Event::default()
            .event(event_name)
            .json_data(&*receiver.borrow_and_update());
        Some((event, receiver))
    })
}

/// Yields the apps of the current snapshot, and then those of each later one.
fn stream_app_lists(catalog: Arc<Catalog>) -> impl Stream<Item = Vec<Value>> {
    // The subscription precedes the first read of a snapshot, so no replacement is missed. A
    // lagging receiver may have skipped one, so its error counts as a replacement too.
    let replacements = stream::unfold(catalog.subscribe_to_events(), async |mut receiver| {
        while let Ok(CatalogEvent::ResourceUpdated { .. }) = receiver.recv().await {}
        Some(((), receiver))
    });
    stream::iter([()])
        .chain(replacements)
        .then(move |()| list_apps(catalog.clone()))
}

async fn list_apps(catalog: Arc<Catalog>) -> Vec<Value> {
    let snapshot = catalog.wait_for_snapshot().await;
    snapshot
        .merged_endpoint()
        .apps()
        .iter()
        .map(describe_app)
        .collect()
}

/// Returns an `AppSummary` of `types.d.ts`, which pairs each published name with the declared one.
fn describe_app(published: &PublishedApp) -> Value {
    let app = &published.app;
    let declared_tools = app.validated.tools.iter().map(|tool| &tool.listing.name);
    let declared_prompts = app
        .validated
        .prompts
        .iter()
        .map(|prompt| &prompt.listing.name);
    let declared_uris = app.validated.resources.iter().map(|resource| &resource.uri);
    json!({
        "name": app.id.name,
        "version": app.raw_manifest().version,
        "digest": app.digest().to_string(),
        "names": {
            "tool": published.tool_names.iter().zip(declared_tools).collect::<Vec<_>>(),
            "prompt": published.prompt_names.iter().zip(declared_prompts).collect::<Vec<_>>(),
            "resource": published.resource_uris.iter().zip(declared_uris).collect::<Vec<_>>(),
        },
    })
}
