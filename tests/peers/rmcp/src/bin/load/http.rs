//! The load over HTTP/1.1: one request at a time on each connection.

use std::time::Instant;

use anyhow::{Context, ensure};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
    task::JoinSet,
};

use crate::{LoadRun, format_excerpt};

struct HttpConnection {
    stream: BufReader<TcpStream>,
    request: Vec<u8>,
    line: String,
    body: Vec<u8>,
}

pub(crate) async fn run_load(run: &'static LoadRun, address: &str) -> anyhow::Result<()> {
    let mut connections = Vec::new();
    for _ in 0..run.plan.connections {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        connections.push(HttpConnection {
            stream: BufReader::new(stream),
            request: Vec::new(),
            line: String::new(),
            body: Vec::new(),
        });
    }
    connections[0].send_request(run).await?;
    run.set_first_reply(&connections[0].body)?;
    let mut tasks = JoinSet::new();
    for mut connection in connections {
        tasks.spawn_local(async move {
            loop {
                let sent = Instant::now();
                let id = connection.send_request(run).await?;
                ensure!(
                    run.check_reply(&connection.body)? == id || !run.plan.echoes_id,
                    "a reply has another request's id"
                );
                if !run.record_latency(sent) {
                    return Ok(());
                }
            }
        });
    }
    tasks.join_all().await.into_iter().collect()
}

impl HttpConnection {
    /// Sends the next request and reads the body of its response. Returns the request's id.
    async fn send_request(&mut self, run: &LoadRun) -> anyhow::Result<u32> {
        self.request.clear();
        self.body.clear();
        let id = run.next_request(&mut self.request);
        self.stream.write_all(&self.request).await?;
        let is_ok = self.read_line().await?.starts_with("HTTP/1.1 200");
        let mut length = None;
        while let Some((name, value)) = self.read_line().await?.split_once(':') {
            if name.eq_ignore_ascii_case("content-length") {
                length = Some(value.trim().parse()?);
            }
        }
        match length {
            Some(length) => self.read_body(length).await?,
            None => self.read_chunks().await?,
        }
        ensure!(
            is_ok,
            "a request was rejected: {}",
            format_excerpt(&self.body)
        );
        Ok(id)
    }

    async fn read_chunks(&mut self) -> anyhow::Result<()> {
        loop {
            let length = usize::from_str_radix(self.read_line().await?, 16)
                .context("a chunk has no length")?;
            self.read_body(length).await?;
            self.read_line().await?;
            if length == 0 {
                return Ok(());
            }
        }
    }

    async fn read_line(&mut self) -> anyhow::Result<&str> {
        self.line.clear();
        ensure!(
            self.stream.read_line(&mut self.line).await? > 0,
            "the server closed a connection"
        );
        Ok(self.line.trim_end())
    }

    async fn read_body(&mut self, length: usize) -> anyhow::Result<()> {
        self.body.reserve(length);
        let mut rest = (&mut self.stream).take(length as u64);
        while rest.limit() > 0 {
            ensure!(
                rest.read_buf(&mut self.body).await? > 0,
                "a body was truncated"
            );
        }
        Ok(())
    }
}
