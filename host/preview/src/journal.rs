//! A tracing layer that keeps the host's recent log for the page: guest output, denials, CSP
//! violations and the host's own messages.

use std::{collections::VecDeque, fmt, sync::Arc};

use futures_util::{Stream, StreamExt, stream};
use serde::Serialize;
use tokio::sync::watch;
use tracing::{
    Level, Subscriber,
    field::{Field, Visit},
};
use tracing_subscriber::layer::{Context, Layer};

/// A page that connects late, or reads slowly, receives at most this many past entries.
const JOURNAL_CAPACITY: usize = 500;

/// The most recent log entries. Install it as a [`Layer`]; clones share the same entries.
// The watch channel is both the buffer's lock and its change notification. Each reader tracks its
// own position, so coalesced notifications lose no entry and a slow reader never delays logging.
#[derive(Clone, Default)]
pub struct LogJournal(watch::Sender<JournalBuffer>);

#[derive(Default)]
struct JournalBuffer {
    /// The last [`JOURNAL_CAPACITY`] entries, oldest first.
    entries: VecDeque<Arc<JournalEntry>>,
    /// The number of entries ever written.
    written_count: usize,
}

impl JournalBuffer {
    fn push_entry(&mut self, entry: JournalEntry) {
        if self.entries.len() == JOURNAL_CAPACITY {
            self.entries.pop_front();
        }
        self.entries.push_back(Arc::new(entry));
        self.written_count += 1;
    }

    /// Returns the retained entries that follow the first `read_count` ever written.
    fn get_entries_after(&self, read_count: usize) -> Vec<Arc<JournalEntry>> {
        let unread_count = self.written_count - read_count;
        let start = self.entries.len().saturating_sub(unread_count);
        self.entries.range(start..).cloned().collect()
    }
}

/// One log event, serialized as a `LogEntry` of `types.d.ts`.
#[derive(Default, Serialize)]
pub(crate) struct JournalEntry {
    level: String,
    source: &'static str,
    app: Option<String>,
    message: String,
    /// How the author can fix the problem.
    hint: Option<String>,
}

impl LogJournal {
    /// Yields the retained entries, and then each new one.
    pub(crate) fn stream_entries(&self) -> impl Stream<Item = Arc<JournalEntry>> + use<> {
        let batches = stream::unfold(
            (self.0.subscribe(), 0),
            async |(mut receiver, read_count)| {
                let (batch, read_count) = {
                    let buffer = receiver
                        .wait_for(|buffer| buffer.written_count > read_count)
                        .await
                        .ok()?;
                    (buffer.get_entries_after(read_count), buffer.written_count)
                };
                Some((stream::iter(batch), (receiver, read_count)))
            },
        );
        batches.flatten()
    }
}

impl<S: Subscriber> Layer<S> for LogJournal {
    fn on_event(&self, event: &tracing::Event<'_>, _: Context<'_, S>) {
        let level = *event.metadata().level();
        let source = match event.metadata().target() {
            target @ ("guest" | "denial" | "fault" | "csp") => target,
            target if target.starts_with("wasmpane") && level <= Level::INFO => "host",
            _ => return,
        };
        let mut entry = JournalEntry {
            level: level.as_str().to_ascii_lowercase(),
            source,
            ..JournalEntry::default()
        };
        event.record(&mut entry);
        self.0.send_modify(|buffer| buffer.push_entry(entry));
    }
}

impl Visit for JournalEntry {
    fn record_str(&mut self, field: &Field, value: &str) {
        match field.name() {
            "app" => self.app = Some(value.into()),
            "hint" => self.hint = Some(value.into()),
            "message" => self.message.insert_str(0, value),
            // The preview serves only the default tenant.
            "tenant" => {}
            name => self.message += &format!(" {name}={value}"),
        }
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }
}

#[cfg(test)]
mod tests {
    use tracing_subscriber::layer::SubscriberExt;

    use super::*;

    #[tokio::test]
    async fn a_late_reader_receives_the_retained_entries_and_then_each_new_one() {
        let journal = LogJournal::default();
        let subscriber = tracing_subscriber::registry().with(journal.clone());
        let _subscriber_guard = tracing::subscriber::set_default(subscriber);
        for number in 0..JOURNAL_CAPACITY + 7 {
            tracing::info!(target: "guest", app = "notes", "{number}");
        }

        let mut messages = Box::pin(journal.stream_entries().map(|entry| entry.message.clone()));
        let retained: Vec<_> = messages.by_ref().take(JOURNAL_CAPACITY).collect().await;
        let expected: Vec<_> = (7..JOURNAL_CAPACITY + 7)
            .map(|number| number.to_string())
            .collect();
        assert_eq!(retained, expected);

        tracing::warn!(target: "hyper", "an event from a dependency");
        tracing::warn!(target: "denial", tool = "fetch", "denied");
        assert_eq!(messages.next().await.unwrap(), "denied tool=fetch");
    }
}
