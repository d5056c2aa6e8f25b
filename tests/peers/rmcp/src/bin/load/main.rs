//! Sends the same requests repeatedly, over HTTP or stdio, and compares every reply with the first.
//!
//! It reads a [`LoadPlan`] on standard input, and prints the rate and the latencies.

mod http;
mod stdio;

use std::{
    cell::{Cell, OnceCell, RefCell},
    fs, io,
    ops::Range,
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use serde::Deserialize;
use serde_json::json;

/// The id in a request template. Each request that is sent gets a new id of the same length.
const FIRST_ID: u32 = 100_000_000;
const ID_KEY: &[u8] = br#""id":100000000"#;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct LoadPlan {
    /// The address of an HTTP server. Without one, `command` is started and used over stdio.
    address: Option<String>,
    #[serde(default)]
    command: Vec<String>,
    /// Sent once over stdio, before the load. The first is a request.
    #[serde(default)]
    handshake: Vec<String>,
    /// Whole HTTP requests or lines, sent in rotation.
    requests: Vec<String>,
    /// Requests in flight at once.
    connections: usize,
    seconds: f64,
    /// Where the first reply is saved, for the caller to validate.
    reply_file: PathBuf,
    /// Whether replies repeat the id of their request.
    echoes_id: bool,
}

/// A message, and where its id is.
struct MessageTemplate {
    bytes: Vec<u8>,
    id: Range<usize>,
}

impl MessageTemplate {
    fn new(bytes: &[u8]) -> anyhow::Result<Self> {
        let start = bytes
            .windows(ID_KEY.len())
            .position(|window| window == ID_KEY);
        let start =
            start.with_context(|| format!("there is no id in {}", format_excerpt(bytes)))?;
        Ok(Self {
            bytes: bytes.into(),
            id: start + br#""id":"#.len()..start + ID_KEY.len(),
        })
    }
}

/// One measurement.
struct LoadRun {
    plan: LoadPlan,
    requests: Vec<MessageTemplate>,
    sent: Cell<u32>,
    /// The first reply, and the time to measure: it starts after a warm-up of a quarter of its
    /// length.
    first: OnceCell<(MessageTemplate, Range<Instant>)>,
    latencies: RefCell<Vec<Duration>>,
}

impl LoadRun {
    /// Appends the next request to `out`, and returns its id.
    fn next_request(&self, out: &mut Vec<u8>) -> u32 {
        let number = self.sent.replace(self.sent.get() + 1);
        let MessageTemplate { bytes, id } = &self.requests[number as usize % self.requests.len()];
        for part in [
            &bytes[..id.start],
            (FIRST_ID + number).to_string().as_bytes(),
            &bytes[id.end..],
        ] {
            out.extend_from_slice(part);
        }
        FIRST_ID + number
    }

    /// Keeps the reply to the first request, which all others must equal.
    fn set_first_reply(&self, reply: &[u8]) -> anyhow::Result<()> {
        fs::write(&self.plan.reply_file, reply)?;
        let length = Duration::from_secs_f64(self.plan.seconds);
        let start = Instant::now() + length / 4;
        self.first
            .set((MessageTemplate::new(reply)?, start..start + length))
            .ok()
            .context("the first reply is already set")
    }

    /// Checks `reply`, and returns its id.
    fn check_reply(&self, reply: &[u8]) -> anyhow::Result<u32> {
        let (MessageTemplate { bytes, id }, _) =
            self.first.get().context("the first reply is not set")?;
        let is_same = reply.len() == bytes.len()
            && reply[..id.start] == bytes[..id.start]
            && reply[id.end..] == bytes[id.end..];
        ensure!(
            is_same,
            "a reply differs from the first: {}",
            format_excerpt(reply)
        );
        Ok(str::from_utf8(&reply[id.clone()])?.parse()?)
    }

    /// Counts a request that was `sent` and has now been answered, and returns whether to send
    /// more.
    fn record_latency(&self, sent: Instant) -> bool {
        let now = Instant::now();
        let Some((_, measured)) = self.first.get() else {
            return false;
        };
        if measured.contains(&now) {
            self.latencies.borrow_mut().push(now - sent);
        }
        now < measured.end
    }
}

fn format_excerpt(bytes: &[u8]) -> String {
    String::from_utf8_lossy(&bytes[..bytes.len().min(400)]).into()
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let plan: LoadPlan = serde_json::from_str(&io::read_to_string(io::stdin())?)?;
    let requests = plan
        .requests
        .iter()
        .map(|request| MessageTemplate::new(request.as_bytes()))
        .collect::<anyhow::Result<_>>()?;
    let run = &*Box::leak(Box::new(LoadRun {
        plan,
        requests,
        sent: Cell::new(0),
        first: OnceCell::new(),
        latencies: RefCell::default(),
    }));
    // A sleeping client would make the server pay for waking it at each reply, which one on another
    // machine does not.
    tokio::spawn(async {
        loop {
            tokio::task::yield_now().await;
        }
    });
    let status = match &run.plan.address {
        Some(address) => tokio::task::LocalSet::new()
            .run_until(http::run_load(run, address))
            .await
            .map(|()| None)?,
        None => Some(stdio::run_load(run).await?),
    };
    let mut latencies = run.latencies.take();
    latencies.sort_unstable();
    let milliseconds = |quantile: f64| {
        latencies
            .get((latencies.len() as f64 * quantile) as usize)
            .map(|time| time.as_secs_f64() * 1e3)
    };
    let rate = latencies.len() as f64 / run.plan.seconds;
    println!(
        "{}",
        json!({"rate": rate, "p50": milliseconds(0.5), "p99": milliseconds(0.99), "status": status})
    );
    Ok(())
}
