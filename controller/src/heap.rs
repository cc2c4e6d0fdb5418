//! The one call into the C library's allocator.
#![allow(unsafe_code)]

/// Returns freed memory to the system. glibc would keep the many small blocks of a parsed file for
/// as long as afl-fuzz runs.
pub(crate) fn release_freed_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: the call takes only an integer, and locks the allocator as `malloc` does.
    unsafe {
        libc::malloc_trim(0);
    }
}
