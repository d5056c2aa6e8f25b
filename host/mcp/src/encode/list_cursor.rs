//! The position in a paginated list, in a form that stays valid when the list changes.
//!
//! A list is sorted by app name, and within an app it is in manifest order. A cursor therefore
//! names an app, so that changes to other apps do not move it. Within that app, it identifies both
//! the entries before it and the entries after it, and is valid while either of them is unchanged.

use std::fmt;

use wasmpane_model::Digest;

/// Identifies an entry of a list, independently of its published name and its contents.
#[derive(Clone, Copy)]
pub(crate) struct ListEntryKey<'a> {
    pub app: &'a str,
    /// The name or URI that the app declares.
    pub name: &'a str,
}

/// The start of a page.
pub struct ListCursor {
    /// The app of the page's first entry.
    app: String,
    /// That app's entries on earlier pages.
    served: EntrySequence,
    /// That app's other entries.
    remaining: EntrySequence,
}

/// A summary of consecutive entries of one app.
#[derive(PartialEq)]
struct EntrySequence {
    entry_count: usize,
    names_hash: String,
}

impl EntrySequence {
    fn from_keys(keys: &[ListEntryKey<'_>]) -> Self {
        let names: Vec<&str> = keys.iter().map(|key| key.name).collect();
        Self {
            entry_count: keys.len(),
            names_hash: Digest::compute(names.join("\n")).to_short_hex(),
        }
    }

    fn parse(text: &str) -> Option<Self> {
        let (entry_count, names_hash) = text.split_once('-')?;
        Some(Self {
            entry_count: entry_count.parse().ok()?,
            names_hash: names_hash.into(),
        })
    }
}

impl ListCursor {
    /// Creates the cursor of the page that starts at `keys[start]`.
    pub(crate) fn new(keys: &[ListEntryKey<'_>], start: usize) -> Self {
        let app = keys[start].app;
        let app_start = keys.partition_point(|key| key.app < app);
        let app_end = keys.partition_point(|key| key.app <= app);
        Self {
            app: app.into(),
            served: EntrySequence::from_keys(&keys[app_start..start]),
            remaining: EntrySequence::from_keys(&keys[start..app_end]),
        }
    }

    /// Parses the text that `Display` writes. Returns `None` if `text` is malformed.
    pub fn parse(text: &str) -> Option<Self> {
        let (app, sequences) = text.split_once(':')?;
        let (served, remaining) = sequences.split_once(':')?;
        Some(Self {
            app: app.into(),
            served: EntrySequence::parse(served)?,
            remaining: EntrySequence::parse(remaining)?,
        })
    }

    /// Returns the index in `keys` at which the page starts. Returns `None` if the app's entries
    /// have changed on both sides of the cursor, so that any index might skip or repeat one.
    pub(crate) fn find_start(&self, keys: &[ListEntryKey<'_>]) -> Option<usize> {
        let app_start = keys.partition_point(|key| key.app < &*self.app);
        let app_end = keys.partition_point(|key| key.app <= &*self.app);
        let app_keys = &keys[app_start..app_end];
        if app_keys.is_empty() {
            return Some(app_start);
        }
        if let Some(served) = app_keys.get(..self.served.entry_count)
            && EntrySequence::from_keys(served) == self.served
        {
            return Some(app_start + served.len());
        }
        let offset = app_keys.len().checked_sub(self.remaining.entry_count)?;
        let is_remainder_unchanged =
            EntrySequence::from_keys(&app_keys[offset..]) == self.remaining;
        is_remainder_unchanged.then_some(app_start + offset)
    }
}

impl fmt::Display for ListCursor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.app)?;
        for sequence in [&self.served, &self.remaining] {
            write!(
                formatter,
                ":{}-{}",
                sequence.entry_count, sequence.names_hash
            )?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Parses entries like `a1`, which is the name `1` of the app `a`.
    fn parse_keys(list: &str) -> Vec<ListEntryKey<'_>> {
        list.split(' ')
            .map(|entry| entry.split_at(1))
            .map(|(app, name)| ListEntryKey { app, name })
            .collect()
    }

    #[test]
    fn a_cursor_skips_and_repeats_nothing_after_a_change() {
        let cursor = ListCursor::new(&parse_keys("a1 b1 b2 b3 b4 c1"), 3);
        let cursor = ListCursor::parse(&cursor.to_string()).unwrap();
        for (changed_list, expected_next_entry) in [
            ("a1 b1 b2 b3 b4 c1", Some("b3")),
            ("b1 b2 b3 b4 c1", Some("b3")),
            ("a0 a1 b1 b2 b3 b4 c1", Some("b3")),
            ("a1 b2 b3 b4 c1", Some("b3")),
            ("a1 b0 b1 b2 b3 b4 c1", Some("b3")),
            ("a1 b1 b2 b4 c1", Some("b4")),
            ("a1 b1 b2 c1", Some("c1")),
            ("a1 c1", Some("c1")),
            ("a1 b4 b3 b2 b1 c1", None),
        ] {
            let entries: Vec<&str> = changed_list.split(' ').collect();
            let start = cursor.find_start(&parse_keys(changed_list));
            let next_entry = start.map(|index| entries[index]);
            assert_eq!(next_entry, expected_next_entry, "{changed_list}");
        }
    }
}
