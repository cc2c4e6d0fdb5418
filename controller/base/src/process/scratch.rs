//! A temporary folder for child processes, of which nothing outlasts us.

use super::{Mark, Watchdog};
use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, absolute};
use std::time::Duration;
use tempfile::TempDir;

/// Time for AFL++'s tools to remove their shared memory.
const GRACE: Duration = Duration::from_millis(500);
/// Room for a long report of a sanitizer.
const MIN_FREE_BYTES: u64 = 256 << 10;

/// A temporary folder, with a mark for the processes that work in it.
///
/// They are ended and the folder is removed when this is dropped, and also if we are killed.
pub struct ScratchFolder {
    /// The fields are dropped in this order: the processes end before their folder goes.
    mark: Mark,
    folder: TempDir,
    _watchdog: Watchdog,
}

impl ScratchFolder {
    /// How the name of each begins.
    pub const PREFIX: &str = "fpctl-";

    /// `parent` is `TMPDIR` or its substitute, as errors say.
    pub fn new_in(parent: &Path) -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        // It gets copies of the user's files.
        (builder.prefix(Self::PREFIX)).permissions(Permissions::from_mode(0o700));
        let folder = absolute(parent).and_then(|parent| builder.tempdir_in(parent));
        let folder = folder.map_err(|cause| {
            let message = format!("cannot write in {parent:?} ({cause}): set TMPDIR");
            io::Error::new(cause.kind(), message)
        })?;
        let mark = Mark::unique();
        Ok(Self {
            _watchdog: Watchdog::start(&mark, GRACE, Some(folder.path()))?,
            mark,
            folder,
        })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// The variable to give each process, with any value.
    pub fn mark(&self) -> &str {
        self.mark.name()
    }

    /// Sanitizers and AFL++'s tools say nothing when a write fails, so what they leave on a full
    /// disk would read as a run in which nothing happened.
    pub fn check_room(&self) -> io::Result<()> {
        let disk = rustix::fs::statvfs(self.path())?;
        // A file system without such a limit reports a total of 0.
        let lacks_bytes = disk.f_blocks > 0 && disk.f_bavail * disk.f_frsize < MIN_FREE_BYTES;
        if lacks_bytes || disk.f_files > 0 && disk.f_favail == 0 {
            let parent = self.path().with_file_name("");
            let message = format!("{parent:?} is full: make room there, or set TMPDIR");
            return Err(io::Error::new(io::ErrorKind::StorageFull, message));
        }
        Ok(())
    }
}
