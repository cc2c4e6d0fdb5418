//! Waits for another fpctl to finish with a folder.

use crate::Context;
use anyhow::{Context as _, Result};
use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::Duration;

const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Gives `notice` as a warning if it has to wait.
pub fn take(path: &Path, notice: &str, context: &Context) -> Result<File> {
    let file = File::create(path).with_context(|| format!("cannot create {path:?}"))?;
    let mut notice = Some(notice);
    loop {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => notice
                .take()
                .into_iter()
                .for_each(|notice| context.warn(notice)),
            locked => {
                return locked
                    .map(|()| file)
                    .with_context(|| format!("cannot lock {path:?}"));
            }
        }
        context.cancel.sleep(POLL_INTERVAL)?;
    }
}
