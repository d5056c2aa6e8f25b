//! The load over a child's standard input and output.

use std::{collections::HashMap, process::Stdio, time::Instant};

use anyhow::{Context, ensure};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    process::{ChildStdout, Command},
};

use crate::LoadRun;

/// Runs the load, and returns the child's final /proc/PID/status, which has its memory usage.
pub(crate) async fn run_load(run: &LoadRun) -> anyhow::Result<String> {
    let (program, arguments) = run
        .plan
        .command
        .split_first()
        .context("there is no command")?;
    let mut child = Command::new(program)
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()?;
    let mut input = child.stdin.take().context("the child has no stdin")?;
    let output = child.stdout.take().context("the child has no stdout")?;
    let mut output = BufReader::with_capacity(1 << 16, output);
    let mut line = Vec::new();
    let mut requests = Vec::new();
    for (index, message) in run.plan.handshake.iter().enumerate() {
        input.write_all(message.as_bytes()).await?;
        if index == 0 {
            read_line(&mut output, &mut line).await?;
        }
    }
    run.next_request(&mut requests);
    input.write_all(&requests).await?;
    run.set_first_reply(read_line(&mut output, &mut line).await?)?;

    let mut in_flight = HashMap::new();
    let mut should_continue = true;
    while should_continue {
        requests.clear();
        while in_flight.len() < run.plan.connections {
            in_flight.insert(run.next_request(&mut requests), Instant::now());
        }
        input.write_all(&requests).await?;
        loop {
            let id = run.check_reply(read_line(&mut output, &mut line).await?)?;
            should_continue = run.record_latency(
                in_flight
                    .remove(&id)
                    .context("a reply has an id that was not sent")?,
            );
            if output.buffer().is_empty() {
                break;
            }
        }
    }
    Ok(std::fs::read_to_string(format!(
        "/proc/{}/status",
        child.id().context("the child has ended")?
    ))?)
}

async fn read_line<'a>(
    output: &mut BufReader<ChildStdout>,
    line: &'a mut Vec<u8>,
) -> anyhow::Result<&'a [u8]> {
    line.clear();
    ensure!(
        output.read_until(b'\n', line).await? > 0,
        "the server closed its output"
    );
    Ok(line)
}
