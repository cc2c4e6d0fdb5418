//! Finds a child's descendants by a variable that they inherit.

use crate::files::children;
use rustix::process::{Pid, Signal, kill_process};
use std::path::Path;
use std::time::UNIX_EPOCH;
use std::{fs, process, thread};

/// A variable that only one child is given. Dropping it kills every process that has it.
///
/// Fork servers and daemons leave their parent's process group, so nothing else finds them.
pub struct Mark(String);

impl Mark {
    /// The name is unique, so that the descendants of a descendant keep the outer mark too.
    pub fn unique() -> Self {
        let (pid, thread) = (process::id(), thread::current().id());
        let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let name = format!("FPCTL_CHILD_{pid}_{thread:?}_{now}");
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
    children(Path::new(folder)).filter_map(|path| path.file_name()?.to_str()?.parse().ok())
}
