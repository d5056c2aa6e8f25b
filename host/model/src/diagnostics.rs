//! Collects all the errors or warnings about one input, and formats them as one message.

use std::fmt;

/// More messages would obscure the first ones, and let a malicious app fill the log.
const MAX_STORED_MESSAGES: usize = 50;
const MAX_TEXT_BYTES: usize = 600;

/// A bounded list of errors or warnings, which lets the user fix a file in one pass.
#[derive(Debug, Default)]
pub struct Diagnostics {
    messages: Vec<String>,
    /// Includes the messages that were not stored.
    total_count: usize,
}

impl Diagnostics {
    /// Records `message` for `location`. The message should say how to fix the problem.
    pub fn add_message(&mut self, location: impl fmt::Display, message: impl fmt::Display) {
        self.total_count += 1;
        if !self.is_full() {
            let location = sanitize_text(location);
            // The alternate format includes an `anyhow::Error`'s chain of causes.
            let message = sanitize_text(format_args!("{message:#}"));
            self.messages.push(format!("{location}: {message}"));
        }
    }

    /// Returns the value of `result`, or records its error for `location` and returns `None`.
    pub fn record_error<T>(
        &mut self,
        location: impl fmt::Display,
        result: anyhow::Result<T>,
    ) -> Option<T> {
        match result {
            Ok(value) => Some(value),
            Err(error) => {
                self.add_message(location, error);
                None
            }
        }
    }

    /// Returns whether nothing was recorded.
    pub fn is_empty(&self) -> bool {
        self.total_count == 0
    }

    /// Returns whether further messages would be counted but not stored.
    pub fn is_full(&self) -> bool {
        self.messages.len() == MAX_STORED_MESSAGES
    }

    /// Returns `Ok(value)` if nothing was recorded, and otherwise `Err(self)`.
    pub fn into_result<T>(self, value: T) -> Result<T, Self> {
        if self.is_empty() {
            Ok(value)
        } else {
            Err(self)
        }
    }

    /// Returns the stored messages. Each is a single line that starts with its location.
    pub fn messages(&self) -> &[String] {
        &self.messages
    }

    /// Returns one error that names `file` and lists the messages.
    pub fn to_file_error(&self, file: impl fmt::Display) -> anyhow::Error {
        let noun = if self.total_count == 1 {
            "problem"
        } else {
            "problems"
        };
        let mut report = format!("{file} has {} {noun}:", self.total_count);
        for message in &self.messages {
            report += &format!("\n  - {message}");
        }
        let omitted_count = self.total_count - self.messages.len();
        if omitted_count > 0 {
            report += &format!("\n  and {omitted_count} more");
        }
        anyhow::Error::msg(report)
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.messages.join("; "))
    }
}

impl std::error::Error for Diagnostics {}

/// Returns `text` as one line of bounded length, without terminal control characters.
///
/// Long text is truncated in the middle, because the end of an error message states the fix.
pub fn sanitize_text(text: impl fmt::Display) -> String {
    let mut text = text.to_string();
    if text.len() > MAX_TEXT_BYTES {
        let prefix_end = text.floor_char_boundary(MAX_TEXT_BYTES / 2);
        let suffix_start = text.floor_char_boundary(text.len() - MAX_TEXT_BYTES / 2);
        text.replace_range(prefix_end..suffix_start, "…");
    }
    text.replace(char::is_control, " ")
}
