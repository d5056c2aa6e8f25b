//! The body of the compiler process that `child_process` starts.

use std::io::{self, Read, Write};
use std::time::Duration;
use std::{process, thread};

use wasmtime::Engine;

use crate::compile::engine::{MemoryLayout, build_base_config};
use crate::compile::machine_code::MachineCode;
use crate::threads::lower_thread_priority;

/// Reads a component from standard input, and writes its machine code for `layout` to standard
/// output.
///
/// With `component_bytes`, it reads that many bytes, and ends the process if standard input closes
/// afterwards, so the compiler never outlives its parent. Without it, it reads to the end of file.
///
/// Call this only in the process that is started as
/// [`SandboxOptions::compiler_program`](crate::SandboxOptions::compiler_program). It lowers the
/// priority of the thread and, on Unix, irreversibly limits the process to `cpu_time_limit` (in
/// whole seconds) and 4 GiB of memory.
///
/// # Errors
///
/// Fails if the input is not a valid app. The process must then print the error to standard error
/// and exit with status 1.
pub fn compile_standard_input(
    layout: MemoryLayout,
    cpu_time_limit: Duration,
    component_bytes: Option<usize>,
) -> anyhow::Result<()> {
    set_process_limits(cpu_time_limit)?;
    lower_thread_priority();
    let mut component = vec![0; component_bytes.unwrap_or(0)];
    if component_bytes.is_some() {
        io::stdin().read_exact(&mut component)?;
        thread::Builder::new().spawn(exit_when_input_closes)?;
    } else {
        io::stdin().read_to_end(&mut component)?;
    }
    let engine = Engine::new(&build_base_config(layout))?;
    let code = MachineCode::compile_in_process(&engine, &component)?;
    let mut stdout = io::stdout();
    stdout.write_all(code.as_bytes())?;
    Ok(stdout.flush()?)
}

fn exit_when_input_closes() {
    // An error also means that the parent has ended.
    let _ = io::copy(&mut io::stdin(), &mut io::sink());
    process::exit(1);
}

#[cfg(unix)]
fn set_process_limits(cpu_time_limit: Duration) -> io::Result<()> {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    use crate::compile::child_process::MAX_COMPILER_MEMORY;

    let requested_limits = [
        (Resource::Cpu, cpu_time_limit.as_secs()),
        (Resource::Data, MAX_COMPILER_MEMORY.as_u64()),
        (Resource::Core, 0),
    ];
    for (resource, requested_limit) in requested_limits {
        let hard_limit = getrlimit(resource).maximum.unwrap_or(u64::MAX);
        let limit = Some(requested_limit.min(hard_limit));
        let limits = Rlimit {
            current: limit,
            maximum: limit,
        };
        setrlimit(resource, limits)?;
    }
    Ok(())
}

/// Only the parent's timeout applies on other systems.
#[cfg(not(unix))]
fn set_process_limits(_cpu_time_limit: Duration) -> io::Result<()> {
    Ok(())
}
