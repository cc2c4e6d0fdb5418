//! Ends the copies of the target that have outlived their afl-fuzz.

use fuzzpilot_base::cancel::{Cancel, POLL_INTERVAL};
use fuzzpilot_campaign::afl::leftovers::{is_locked, with_lock};
use rustix::process::{Pid, Signal, kill_process};
use std::path::Path;
use std::time::Duration;

/// A killed process keeps its lock until it has run once more.
const MAX_WAIT: Duration = Duration::from_secs(10);

/// Ends those that keep the folder locked, and waits until it is free or is another's.
pub fn unlock(instance: &Path) {
    let deadline = Cancel::default().within(MAX_WAIT);
    let mut has_killed = false;
    while is_locked(instance) {
        let pids = with_lock(instance);
        has_killed |= !pids.is_empty();
        for pid in pids.into_iter().filter_map(Pid::from_raw) {
            // It may have ended meanwhile.
            let _ = kill_process(pid, Signal::KILL);
        }
        if !has_killed || deadline.sleep(POLL_INTERVAL).is_err() {
            return;
        }
    }
}
