//! Ends marked processes after we have been killed, when no destructor of ours runs.

use super::child::detach;
use super::{Capture, Child, Mark, command};
use crate::environment::Environment;
use std::io::{self, PipeWriter};
use std::path::Path;
use std::time::Duration;

/// Takes the mark, the grace in tenths of a second and a folder. `read` returns when our end of the pipe
/// closes. Killing is repeated because a process may fork between the search and the signal.
const SCRIPT: &str = r#"
read -r _
mark=$1 grace=$2
send() {
  found=$(grep -lsz "^$mark=" /proc/[0-9]*/environ | cut -d/ -f3)
  [ -n "$found" ] && { kill "-$1" $found; true; }
}
send TERM
while [ "$grace" -gt 0 ] && send 0; do sleep 0.1; grace=$((grace - 1)); done
for _ in 1 2 3 4 5 6 7 8; do send KILL || break; done
[ -z "$3" ] || rm -rf -- "$3"
"#;

/// A shell that waits for our death, and then ends every process with a [`Mark`].
///
/// Dropping it ends only the shell.
pub(super) struct Watchdog {
    /// Declared first, so that the shell is gone before its pipe closes.
    _shell: Child,
    _pipe: PipeWriter,
}

impl Watchdog {
    /// The processes get SIGTERM, and after `grace` SIGKILL. Then `folder` is removed.
    pub fn start(mark: &Mark, grace: Duration, folder: Option<&Path>) -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        // With no `PATH`, a shell searches the system's own folders.
        let mut shell = command("/bin/sh", &Environment::new());
        shell.args(["-c", SCRIPT, "fpctl-watchdog", mark.name()]);
        shell
            .arg((grace.as_millis() / 100).to_string())
            .args(folder);
        detach(shell.current_dir("/").stdin(reader), None);
        Ok(Self {
            _shell: Child::spawn_quickly(&mut shell, Capture::Nothing)?,
            _pipe: writer,
        })
    }
}
