//! Waits for another fpctl to finish with a folder.

use crate::Context;
use anyhow::{Context as _, Result};
use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::Duration;

const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Locks `path` until the returned file is closed. Gives `notice` as a warning if it has to wait.
pub fn take(path: &Path, notice: &str, context: &Context) -> Result<File> {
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
