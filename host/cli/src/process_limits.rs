//! Adapts the process to the limits that it was started under.

use libmimalloc_sys::{mi_option_arena_reserve, mi_option_purge_delay, mi_option_set_default};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Enough for the default limits on running calls. Upstream processes inherit it, and some programs
/// close every possible descriptor when they start, so a hard limit of a billion would stall them.
const OPEN_FILES: u64 = 65_536;

/// In KiB. The allocator's own choice is 1 GiB at a time.
const SMALL_ARENA: std::ffi::c_long = 128 << 10;

/// Raises the soft limit on open files, which is often only 1,024, as far as the hard one allows.
pub fn raise_open_files() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.unwrap_or(u64::MAX).min(OPEN_FILES);
    if current.is_some_and(|current| current < wanted)
        && let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum })
    {
        tracing::warn!("cannot raise the limit on open files to {wanted}: {error}");
    }
}

/// # Safety
///
/// No other thread may be running.
pub unsafe fn tune_allocator() {
    // By default freed memory is kept so long that each copy of a large result adds to the peak.
    // SAFETY: the caller vouches that nothing else reads the options.
    unsafe { mi_option_set_default(mi_option_purge_delay, 2) };
    if getrlimit(Resource::As).current.is_some() {
        // SAFETY: as above.
        unsafe { mi_option_set_default(mi_option_arena_reserve, SMALL_ARENA) };
    }
}
