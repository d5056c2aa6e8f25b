//! Counts the current thread's page faults, which bound the memory that it has made private.
//!
//! A page of a linear memory costs nothing until it is written, and the first write is a fault of
//! the thread that runs the guest. The count is an upper bound, because it includes reads of shared
//! pages and the host's own allocations.

/// A reading of the counter. It is valid only on the thread that took it.
pub(super) struct PageFaultCounter {
    start_bytes: usize,
}

impl PageFaultCounter {
    /// Returns `None` on a system where faults do not bound private memory.
    pub(super) fn start_counting() -> Option<Self> {
        let start_bytes = platform::read_faulted_bytes()?;
        Some(Self { start_bytes })
    }

    /// Returns the total size of the pages that have faulted since the start.
    pub(super) fn read_faulted_bytes(&self) -> usize {
        platform::read_faulted_bytes().map_or(usize::MAX, |end| end.wrapping_sub(self.start_bytes))
    }
}

#[cfg(target_os = "linux")]
mod platform {
    use std::fs;
    use std::mem::MaybeUninit;
    use std::path::PathBuf;
    use std::sync::LazyLock;

    const HUGE_PAGE_DIRECTORY: &str = "/sys/kernel/mm/transparent_hugepage";

    /// A kernel emulator such as gVisor reports no faults. A thread that has run has had some.
    static ARE_FAULTS_VALID: LazyLock<bool> = LazyLock::new(|| {
        read_fault_count().is_some_and(|count| count > 0) && are_huge_pages_disabled()
    });

    pub(super) fn read_faulted_bytes() -> Option<usize> {
        if !*ARE_FAULTS_VALID {
            return None;
        }
        Some(read_fault_count()?.wrapping_mul(read_page_size()))
    }

    #[expect(unsafe_code, reason = "neither std nor rustix has getrusage")]
    fn read_fault_count() -> Option<usize> {
        let mut usage = MaybeUninit::<libc::rusage>::zeroed();
        // SAFETY: the pointer is valid for writes, and `rusage` consists of integers, so it is
        // initialized whichever fields the call writes.
        let (status, usage) = unsafe {
            let status = libc::getrusage(libc::RUSAGE_THREAD, usage.as_mut_ptr());
            (status, usage.assume_init())
        };
        (status == 0).then_some((usage.ru_minflt + usage.ru_majflt) as usize)
    }

    #[expect(unsafe_code, reason = "std has no function for the page size")]
    fn read_page_size() -> usize {
        // SAFETY: `sysconf` has no preconditions.
        unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
    }

    /// With transparent huge pages, one fault can allocate 2 MiB. The `wasmpane` binary disables
    /// them for its process. Otherwise, no page size may be enabled without `madvise`.
    fn are_huge_pages_disabled() -> bool {
        let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
        if status.lines().any(|line| line == "THP_enabled:\t0") {
            return true;
        }
        let Ok(entries) = fs::read_dir(HUGE_PAGE_DIRECTORY) else {
            return false;
        };
        let mut directories = vec![PathBuf::from(HUGE_PAGE_DIRECTORY)];
        directories.extend(entries.flatten().map(|entry| entry.path()));
        !directories.iter().any(|directory| {
            fs::read_to_string(directory.join("enabled"))
                .is_ok_and(|modes| modes.contains("[always]"))
        })
    }
}

#[cfg(not(target_os = "linux"))]
mod platform {
    pub(super) fn read_faulted_bytes() -> Option<usize> {
        None
    }
}
