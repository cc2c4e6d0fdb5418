//! The one way to wait: for a condition.

use std::thread;
use std::time::{Duration, Instant};

/// Only a failing test waits this long.
const MAX_WAIT: Duration = Duration::from_secs(120);
const POLL_INTERVAL: Duration = Duration::from_millis(25);

/// Polls `condition`, and says whether it came to hold before the deadline.
#[must_use]
pub fn eventually(mut condition: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + MAX_WAIT;
    while !condition() {
        if Instant::now() > deadline {
            return false;
        }
        thread::sleep(POLL_INTERVAL);
    }
    true
}

/// Polls `condition`, and panics with `what` if it does not come to hold.
#[track_caller]
pub fn wait_until(what: &str, condition: impl FnMut() -> bool) {
    assert!(eventually(condition), "waited in vain for {what}");
}
