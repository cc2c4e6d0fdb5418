//! The arena's memory, seen only as atomic words.
#![allow(unsafe_code)]

use super::ArenaError;
use memmap2::{MmapMut, MmapOptions, MmapRaw};
use std::fs::{File, TryLockError};
use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::atomic::AtomicU32;

/// A mapping is the arena's memory, backed by a file or private to this process.
pub(super) struct Mapping {
    memory: MmapRaw,
    /// A writer's lock lasts as long as its file stays open.
    file: Option<File>,
}

impl Mapping {
    pub fn create(path: &Path, words: usize) -> Result<Self, ArenaError> {
        // Never truncated: that would kill attached readers with SIGBUS.
        let file = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(path)?;
        file.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => ArenaError::InUse,
            TryLockError::Error(cause) => cause.into(),
        })?;
        let old_len = file.metadata()?.len();
        // Growing a file past `ulimit -f` would end the process with SIGXFSZ, so check first.
        if (words * 4) as libc::rlim_t > file_size_limit() {
            return Err(io::Error::from_raw_os_error(libc::EFBIG).into());
        }
        // The file is sparse: only what `reserve` asks for takes room on the disk.
        if old_len < (words * 4) as u64 {
            file.set_len((words * 4) as u64)?;
        }
        let memory = MmapOptions::new().len(words * 4).map_raw(&file)?;
        Ok(Self {
            memory,
            file: Some(file),
        })
    }

    pub fn anonymous(words: usize) -> Result<Self, ArenaError> {
        Ok(Self {
            memory: MmapMut::map_anon(words * 4)?.into(),
            file: None,
        })
    }

    pub fn read_only(path: &Path) -> Result<Self, ArenaError> {
        let memory = MmapOptions::new().map_raw_read_only(&File::open(path)?)?;
        Ok(Self { memory, file: None })
    }

    /// Puts disk blocks behind the first `words`. On a full disk, touching a page without one
    /// would be SIGBUS.
    pub fn reserve(&self, words: usize) -> io::Result<()> {
        let Some(file) = &self.file else {
            return Ok(());
        };
        // SAFETY: the call takes only integers, and the descriptor is open.
        match unsafe { libc::posix_fallocate(file.as_raw_fd(), 0, (words * 4) as libc::off_t) } {
            0 => Ok(()),
            status => Err(io::Error::from_raw_os_error(status)),
        }
    }

    pub fn words(&self) -> &[AtomicU32] {
        // SAFETY: the mapping is page-aligned, lives as long as `self`, and any bits are a valid
        // `AtomicU32`. Every process reaches it through atomics alone. A read-only mapping belongs
        // to a `Reader`, which makes only relaxed loads, the one access allowed on such memory.
        unsafe { std::slice::from_raw_parts(self.memory.as_ptr().cast(), self.memory.len() / 4) }
    }
}

fn file_size_limit() -> libc::rlim_t {
    let mut limit = libc::rlimit {
        rlim_cur: libc::RLIM_INFINITY,
        rlim_max: libc::RLIM_INFINITY,
    };
    // SAFETY: the pointer is to an `rlimit`, which the call only fills in.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    limit.rlim_cur
}
