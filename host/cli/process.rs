//! Process-wide settings and signal handlers for the commands that run apps.

use std::path::PathBuf;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

const ALLOCATOR_TRIM_INTERVAL: Duration = Duration::from_secs(5);
/// The conventional exit status after SIGINT.
const INTERRUPTED_EXIT_STATUS: i32 = 130;

/// Prepares the process to run apps. Call it before the host is built, which reads the limit on
/// open files.
pub(crate) fn configure_process() {
    raise_open_file_limit();
    tokio::spawn(trim_allocator_periodically());
}

/// Returns a path that runs this program. On Linux it is the running version even after an upgrade
/// has replaced or removed the file, so a compiler process always matches its server.
pub(crate) fn find_own_executable() -> Option<PathBuf> {
    let kernel_link = PathBuf::from("/proc/self/exe");
    if cfg!(target_os = "linux") && kernel_link.exists() {
        return Some(kernel_link);
    }
    std::env::current_exe().ok()
}

/// Apps hold files and connections, and the usual soft limit of 1,024 exists only for programs
/// that use `select`.
#[cfg(unix)]
fn raise_open_file_limit() {
    use rustix::process::{Resource, getrlimit, setrlimit};

    // macOS rejects a soft limit above OPEN_MAX.
    const TARGET: u64 = if cfg!(target_os = "macos") {
        10_240
    } else {
        65_536
    };
    let mut limit = getrlimit(Resource::Nofile);
    let target = limit.maximum.map_or(TARGET, |maximum| maximum.min(TARGET));
    if limit.current.is_some_and(|current| current < target) {
        limit.current = Some(target);
        // The host adapts to whichever limit is in force.
        let _ = setrlimit(Resource::Nofile, limit);
    }
}

#[cfg(not(unix))]
fn raise_open_file_limit() {}

/// mimalloc returns freed memory to the system only while it allocates, so an idle server would
/// otherwise keep its peak size.
async fn trim_allocator_periodically() {
    loop {
        tokio::time::sleep(ALLOCATOR_TRIM_INTERVAL).await;
        let _ = tokio::task::spawn_blocking(|| mimalloc::collect(true)).await;
    }
}

/// Returns a token that the first interrupt or termination signal cancels. A second signal ends
/// the process immediately.
pub(crate) fn listen_for_shutdown_signals() -> anyhow::Result<CancellationToken> {
    #[cfg(unix)]
    use tokio::signal::unix::{SignalKind, signal};
    #[cfg(unix)]
    let mut interrupt = signal(SignalKind::interrupt())?;
    #[cfg(unix)]
    let mut terminate = signal(SignalKind::terminate())?;
    #[cfg(windows)]
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    #[cfg(windows)]
    let mut terminate = tokio::signal::windows::ctrl_close()?;

    let shutdown = CancellationToken::new();
    let token = shutdown.clone();
    tokio::spawn(async move {
        loop {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
            if token.is_cancelled() {
                std::process::exit(INTERRUPTED_EXIT_STATUS);
            }
            tracing::info!("stopping once the calls in flight have finished");
            token.cancel();
        }
    });
    Ok(shutdown)
}
