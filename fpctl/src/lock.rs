//! Waits for another fpctl to finish with a folder.

use crate::terminal::{Interrupt, warn};
use anyhow::{Context, Result};
use std::fs::{File, TryLockError};
use std::path::Path;
use std::thread;
use std::time::Duration;

const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Prints `notice` if it has to wait. `None` after an interrupt.
pub fn take(path: &Path, mut notice: Option<&str>, interrupt: &Interrupt) -> Result<Option<File>> {
    let file = File::create(path).with_context(|| format!("cannot create {path:?}"))?;
    while !interrupt.has_come() {
        match file.try_lock() {
            Ok(()) => return Ok(Some(file)),
            Err(TryLockError::WouldBlock) => thread::sleep(POLL_INTERVAL),
            Err(cause) => return Err(cause).with_context(|| format!("cannot lock {path:?}")),
        }
        notice.take().into_iter().for_each(warn);
    }
    Ok(None)
}
