//! The locks by which one process at a time works in a folder, and who holds them.

use crate::Context;
use anyhow::{Context as _, Result};
use fuzzpilot_base::files;
use std::fs::{self, File, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Locks `path` until the returned file is closed. Gives `notice` as a warning if it has to wait.
pub(crate) fn take(path: &Path, notice: &str, context: &Context) -> Result<File> {
    let file = File::options().append(true).create(true).open(path);
    let file = file.with_context(|| format!("cannot create {path:?}"))?;
    let mut locked = file.try_lock();
    if let Err(TryLockError::WouldBlock) = locked {
        context.warn(notice);
    }
    while let Err(TryLockError::WouldBlock) = locked {
        context.cancel.sleep(POLL_INTERVAL)?;
        locked = file.try_lock();
    }
    locked.with_context(|| format!("cannot lock {path:?}"))?;
    Ok(file)
}

/// The process of ours on this machine that has locked a file or folder.
///
/// It is read from the kernel's list, since trying the lock could make a starting process fail.
pub fn holder(path: &Path) -> Option<i32> {
    let identity = |path: &Path| path.metadata().ok().map(|it| (it.dev(), it.ino()));
    let (wanted, real) = (identity(path)?, path.canonicalize().ok()?);
    let list = fs::read_to_string("/proc/locks").ok()?;
    // A line is `1: FLOCK ADVISORY WRITE 4711 08:01:1234 0 EOF`. On some file systems, its device
    // differs from the file's, so the process's open files decide.
    let holder_in = |line: &str| match Vec::from_iter(line.split_whitespace())[..] {
        [_, "FLOCK", _, _, pid, file, ..] if file.ends_with(&format!(":{}", wanted.1)) => {
            pid.parse().ok()
        }
        _ => None,
    };
    list.lines().filter_map(holder_in).find(|pid: &i32| {
        let mut open = files::children(format!("/proc/{pid}/fd").as_ref());
        open.any(|link| {
            fs::read_link(&link).is_ok_and(|it| it == real) && identity(&link) == Some(wanted)
        })
    })
}
