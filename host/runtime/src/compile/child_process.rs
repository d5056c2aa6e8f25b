//! Runs the compiler for an untrusted component in a child process, because a small input can cost
//! the compiler hours of CPU time or gigabytes of memory. `child_main` is the child's side.

use std::path::Path;
use std::process::{Output, Stdio};
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use bytesize::ByteSize;
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

use crate::compile::engine::MemoryLayout;

/// The largest legitimate apps, which contain a whole interpreter, need a tenth of this.
pub(super) const MAX_COMPILER_MEMORY: ByteSize = ByteSize::gib(4);
/// Added to the CPU time limit to get the timeout for a child that hangs without using the CPU.
const MAX_COMPILER_IDLE_TIME: Duration = Duration::from_mins(10);

/// Runs `program` on `component`, and returns its standard output if it succeeds.
pub(super) async fn run_compiler(
    program: &Path,
    component: &[u8],
    layout: MemoryLayout,
    cpu_time_limit: Duration,
) -> anyhow::Result<Vec<u8>> {
    let child = spawn_compiler(program, component.len(), layout, cpu_time_limit)?;
    let timeout = cpu_time_limit + MAX_COMPILER_IDLE_TIME;
    let output = match tokio::time::timeout(timeout, collect_output(child, component)).await {
        Ok(output) => output?,
        Err(_) => return Err(build_limit_error(cpu_time_limit)),
    };
    match output.status.code() {
        Some(0) => Ok(output.stdout),
        Some(1) => {
            let stderr = String::from_utf8_lossy(&output.stderr);
            bail!("{}", stderr.trim().trim_start_matches("error: "))
        }
        // A process that exceeds a resource limit is killed by a signal or aborts.
        _ => Err(build_limit_error(cpu_time_limit)),
    }
}

fn spawn_compiler(
    program: &Path,
    component_bytes: usize,
    layout: MemoryLayout,
    cpu_time_limit: Duration,
) -> anyhow::Result<Child> {
    let seconds = cpu_time_limit.as_secs().max(1);
    let mut command = Command::new(program);
    command.args(["compile", "--seconds", &seconds.to_string()]);
    command.args(["--bytes", &component_bytes.to_string()]);
    // `program` may be `/proc/self/exe`, which would be a useless name in a process list.
    #[cfg(unix)]
    command.arg0("wasmpane");
    if layout == MemoryLayout::Compact {
        command.arg("--compact");
    }
    command
        .env_clear()
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .context("cannot start the compiler")
}

/// Writes `input` to `child` while reading its output, so that no full pipe can block either side.
async fn collect_output(mut child: Child, input: &[u8]) -> anyhow::Result<Output> {
    let mut stdin = child.stdin.take().context("the compiler has no input")?;
    // The pipe stays open until the child has ended. The child exits if it closes earlier, which
    // the operating system ensures however this process ends.
    // A write error is ignored: if the child stops reading, its exit status has the cause.
    let (_, output) = tokio::join!(stdin.write_all(input), child.wait_with_output());
    Ok(output?)
}

fn build_limit_error(cpu_time_limit: Duration) -> anyhow::Error {
    anyhow!(
        "compiling was stopped at its limit of {} of processor time or {MAX_COMPILER_MEMORY} of \
         memory",
        humantime::format_duration(cpu_time_limit)
    )
}
