//! One bounded run of `analyzeHeadless`.

use super::GhidraError;
use fuzzpilot_base::cancel::Cancel;
use fuzzpilot_base::environment::Environment;
use fuzzpilot_base::files::read_tail;
use fuzzpilot_base::process::{self, Capture, Child};
use std::fs::File;
use std::io;
use std::path::Path;
use std::time::Duration;

const LOG: &str = "ghidra.log";
const MAX_LOG_BYTES: u64 = 64 << 20;
const LOG_TAIL_BYTES: u64 = 16 << 10;
const MAX_QUOTE_CHARS: usize = 200;

/// What Ghidra and Java need. Everything else, keys above all, stays with us.
const PASSED_VARIABLES: [&str; 10] = [
    "PATH",
    "HOME",
    "JAVA_HOME",
    "LANG",
    "LC_ALL",
    "TMPDIR",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "GHIDRA_MAXMEM",
    "GHIDRA_HEADLESS_MAXMEM",
];

/// If afl-fuzz is killed, only our own child is signalled, and the launcher does not pass signals
/// on to Java. This shell ends the whole group.
const WATCHDOG: &str = r#"trap 'kill -s KILL -- -$$' TERM; "$0" "$@" & wait $!"#;

pub(super) struct Headless<'a> {
    pub launcher: &'a Path,
    pub binary: &'a Path,
    pub folder: &'a Path,
    pub timeout: Duration,
}

impl Headless<'_> {
    pub fn run(
        &self,
        arguments: &[String],
        environment: &Environment,
        cancel: &Cancel,
    ) -> Result<(), GhidraError> {
        let io_error = |cause| self.io_error(cause);
        let log = File::create(self.folder.join(LOG)).map_err(io_error)?;
        let mut passed = environment.clone();
        passed.retain(|name, _| PASSED_VARIABLES.iter().any(|passed| name == passed));
        let mut command = process::command("/bin/sh", &passed);
        command
            .args(["-c", WATCHDOG])
            .arg(self.launcher)
            .args(arguments)
            .current_dir(self.folder)
            .stdout(log.try_clone().map_err(io_error)?)
            .stderr(log.try_clone().map_err(io_error)?);

        // Every way out drops this, which ends Ghidra.
        let mut ghidra = Child::spawn(&mut command, Capture::Nothing).map_err(io_error)?;
        let is_flooding = || log.metadata().is_ok_and(|file| file.len() > MAX_LOG_BYTES);
        let ending = ghidra.wait(&cancel.within(self.timeout), |_| is_flooding());
        match ending.map_err(io_error)? {
            Some(status) if status.success() => Ok(()),
            Some(status) => Err(self.failure(&status.to_string())),
            None if cancel.is_cancelled() => Err(GhidraError::Stopped),
            None if is_flooding() => {
                Err(self.failure(&format!("it logged over {} MiB", MAX_LOG_BYTES >> 20)))
            }
            None => Err(GhidraError::TimedOut(self.timeout)),
        }
    }

    pub fn io_error(&self, cause: io::Error) -> GhidraError {
        GhidraError::Io {
            binary: self.binary.to_owned(),
            folder: self.folder.to_owned(),
            cause,
        }
    }

    /// Adds Ghidra's own words to `cause`.
    pub fn failure(&self, cause: &str) -> GhidraError {
        let log = self.folder.join(LOG);
        let cause = match last_error(&log) {
            Some(error) => format!("{cause}, after {error:?}"),
            None => cause.to_owned(),
        };
        GhidraError::Failed { cause, log }
    }
}

/// The last error near the end of the log, or else its last line.
fn last_error(log: &Path) -> Option<String> {
    let tail = read_tail(log, LOG_TAIL_BYTES).ok()?;
    let tail = String::from_utf8_lossy(&tail);
    let error = tail.lines().rfind(|line| line.starts_with("ERROR"));
    let line = error.or(tail.trim_end().lines().next_back())?;
    Some(line.trim().chars().take(MAX_QUOTE_CHARS).collect())
}
