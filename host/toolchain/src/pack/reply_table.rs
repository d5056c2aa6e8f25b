//! The precomputed replies of a packed app.

use std::collections::BTreeMap;

use anyhow::ensure;
use serde_json::Value;

/// Replies by tool name or resource URI. `None` selects the default reply of `app.wat`.
#[derive(Default)]
pub(super) struct ReplyTable(BTreeMap<String, Option<Value>>);

impl ReplyTable {
    /// Fails if `key` already has a different reply. The host rejects conflicting declarations, but
    /// it cannot detect this conflict, because replies are not in the manifest.
    pub(super) fn insert_reply(&mut self, key: &str, reply: Option<Value>) -> anyhow::Result<()> {
        let Some(existing_reply) = self.0.get(key) else {
            self.0.insert(key.to_owned(), reply);
            return Ok(());
        };
        // An empty key stands for a missing one, which has been reported already.
        ensure!(
            *existing_reply == reply || key.is_empty(),
            "{key:?} is declared twice with different content; rename or remove one"
        );
        Ok(())
    }

    /// Iterates over the keys that have their own reply, in sorted order.
    pub(super) fn iter_replies(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.0
            .iter()
            .filter_map(|(key, reply)| Some((key.as_str(), reply.as_ref()?)))
    }
}
