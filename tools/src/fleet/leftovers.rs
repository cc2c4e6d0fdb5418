//! Ends the copies of the target that have outlived their afl-fuzz, and keep its folder locked.

use fuzzpilot_base::cancel::{Cancel, POLL_INTERVAL};
use fuzzpilot_campaign::afl::lock;
use rustix::process::{Pid, Signal, kill_process};
use std::path::Path;
use std::time::Duration;

/// A killed process keeps its lock until it has run once more.
const MAX_WAIT: Duration = Duration::from_secs(10);

/// Before a start, for those of an earlier command.
pub fn end_earlier(instance: &Path) {
    if lock::is_held(instance) && !lock::leftovers(instance).is_empty() {
        end(instance);
    }
}

/// After our own afl-fuzz has ended. Returns once the folder is free, or is another's.
pub fn end(instance: &Path) {
    let deadline = Cancel::default().within(MAX_WAIT);
    let mut was_unexplained = false;
    while lock::is_held(instance) {
        let heirs = lock::heirs(instance);
        // A dying process drops out of the list a moment before its lock is released.
        let is_anothers = heirs.is_empty() && was_unexplained;
        was_unexplained = heirs.is_empty();
        for pid in heirs.into_iter().filter_map(Pid::from_raw) {
            // It may have ended meanwhile.
            let _ = kill_process(pid, Signal::KILL);
        }
        if is_anothers || deadline.sleep(POLL_INTERVAL).is_err() {
            return;
        }
    }
}
