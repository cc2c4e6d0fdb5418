//! Finds a child's descendants by a variable that they inherit.

use rustix::process::{Pid, Signal, kill_process};
use std::time::UNIX_EPOCH;
use std::{fs, process, thread};

/// A variable that only one child is given. Dropping it kills every process that has it.
///
/// Fork servers and daemons leave their parent's process group, so nothing else finds them.
pub struct Mark(String);

impl Mark {
    /// The name is unique, so that the descendants of a descendant keep the outer mark too.
    pub fn unique() -> Self {
        let (thread, now) = (
            thread::current().id(),
            UNIX_EPOCH.elapsed().unwrap_or_default(),
        );
        let name = format!(
            "FPCTL_CHILD_{}_{thread:?}_{}",
            process::id(),
            now.as_nanos()
        );
        Self(name.replace(['(', ')'], ""))
    }

    /// The variable's name. Its value does not matter.
    pub fn name(&self) -> &str {
        &self.0
    }

    pub(super) fn processes(&self) -> impl Iterator<Item = Pid> {
        let is_marked = |pid: &i32| {
            let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
            environment
                .split(|&byte| byte == 0)
                .any(|setting| setting.starts_with(self.0.as_bytes()))
        };
        numbered_entries("/proc")
            .filter(is_marked)
            .filter_map(Pid::from_raw)
    }
}

impl Drop for Mark {
    fn drop(&mut self) {
        // A process may have ended by itself meanwhile.
        self.processes()
            .for_each(|pid| _ = kill_process(pid, Signal::KILL));
    }
}

pub(super) fn numbered_entries(folder: &str) -> impl Iterator<Item = i32> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}
