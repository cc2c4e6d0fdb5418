//! A view of AFL++'s coverage map.

use memmap2::{MmapOptions, MmapRaw};
use std::fs::File;
use std::mem::MaybeUninit;
use std::ptr;

pub(crate) enum CoverageMap {
    SystemV {
        start: *mut u8,
        len: usize,
    },
    /// AFL++ built with `USEMMAP`.
    Posix(MmapRaw),
}

impl CoverageMap {
    /// Only for the main thread, which alone changes the environment.
    pub fn attach() -> Option<Self> {
        let name = std::env::var("__AFL_SHM_ID").ok()?;
        let Ok(id) = name.parse() else {
            let file = File::options()
                .read(true)
                .write(true)
                .open(format!("/dev/shm{name}"))
                .ok()?;
            let map = MmapOptions::new().map_raw(&file);
            return map.ok().map(Self::Posix);
        };
        let mut segment = MaybeUninit::<libc::shmid_ds>::uninit();
        // SAFETY: `segment` is read only after `shmctl` has filled it, and the kernel picks the
        // address, so no mapping of ours is replaced.
        unsafe {
            if libc::shmctl(id, libc::IPC_STAT, segment.as_mut_ptr()) != 0 {
                return None;
            }
            let start = libc::shmat(id, ptr::null(), 0);
            (start as isize != -1).then(|| Self::SystemV {
                start: start.cast(),
                len: segment.assume_init().shm_segsz,
            })
        }
    }

    /// The last execution's trace.
    ///
    /// # Safety
    /// The target must not run while the slice is in use.
    pub unsafe fn trace(&mut self) -> &mut [u8] {
        let (start, len) = match self {
            Self::SystemV { start, len } => (*start, *len),
            Self::Posix(map) => (map.as_mut_ptr(), map.len()),
        };
        // SAFETY: the mapping lasts as long as `self`, and by the caller's promise nothing else
        // uses it.
        unsafe { std::slice::from_raw_parts_mut(start, len) }
    }
}

impl Drop for CoverageMap {
    fn drop(&mut self) {
        if let Self::SystemV { start, .. } = self {
            // SAFETY: `shmat` returned this address, and no slice outlives `self`.
            unsafe { libc::shmdt(start.cast()) };
        }
    }
}
