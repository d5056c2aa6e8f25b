//! Blocking line I/O on the standard streams.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};

use bytes::Bytes;
use tokio::sync::mpsc;
use wasmpane_mcp::MessagePayload;

const BUFFER_BYTES: usize = 64 << 10;

pub(super) enum InputLine {
    Message(Bytes),
    /// The line was longer than the limit, and has been discarded.
    TooLong,
}

/// Sends each non-empty line of standard input, until the input ends or `sender` is closed.
pub(super) fn read_input_lines(
    max_line_bytes: usize,
    sender: &mpsc::Sender<InputLine>,
) -> io::Result<()> {
    let mut input = BufReader::with_capacity(BUFFER_BYTES, io::stdin().lock());
    loop {
        let mut line = Vec::new();
        let mut limited_input = input.by_ref().take(max_line_bytes as u64 + 1);
        if limited_input.read_until(b'\n', &mut line)? == 0 {
            return Ok(());
        }
        if line.len() > max_line_bytes && !line.ends_with(b"\n") {
            if sender.blocking_send(InputLine::TooLong).is_err() {
                return Ok(());
            }
            input.skip_until(b'\n')?;
        } else if !line.trim_ascii().is_empty()
            && sender
                .blocking_send(InputLine::Message(line.into()))
                .is_err()
        {
            return Ok(());
        }
    }
}

/// Writes each payload as one line of standard output, until every sender is dropped.
pub(super) fn write_output_lines(mut receiver: mpsc::Receiver<MessagePayload>) -> io::Result<()> {
    // Holding the lock on standard output would block the embedder's `println!` forever.
    let mut output = BufWriter::with_capacity(BUFFER_BYTES, io::stdout());
    while let Some(payload) = receiver.blocking_recv() {
        for part in &payload.into_parts() {
            output.write_all(part)?;
        }
        output.write_all(b"\n")?;
        if receiver.is_empty() {
            output.flush()?;
        }
    }
    Ok(())
}
