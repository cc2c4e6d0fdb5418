//! Set-up for a thread that lives inside afl-fuzz.

use std::io;
use std::mem::{MaybeUninit, zeroed};
use std::thread::{self, JoinHandle};

/// Spawns a thread that takes no signals: AFL++'s handlers must interrupt its own thread.
pub fn spawn_without_signals(
    name: &str,
    work: impl FnOnce() + Send + 'static,
) -> io::Result<JoinHandle<()>> {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: both pointers are to signal sets; `sigfillset` fills the first before it is read.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
    }
    let thread = thread::Builder::new().name(name.to_owned()).spawn(work);
    // SAFETY: the call above filled `before`; with a valid first argument it cannot fail.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut()) };
    thread
}

/// Lets the calling thread leave the core to which AFL++ pinned itself.
pub fn allow_every_core() {
    // SAFETY: a CPU set is plain bits, every index is below `CPU_SETSIZE`, and the size is the
    // set's own. The kernel drops the cores that we may not use; on failure nothing changes.
    unsafe {
        let mut cores: libc::cpu_set_t = zeroed();
        (0..libc::CPU_SETSIZE as usize).for_each(|core| libc::CPU_SET(core, &mut cores));
        libc::sched_setaffinity(0, size_of_val(&cores), &cores);
    }
}
