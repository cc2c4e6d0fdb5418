//! A running afl-fuzz, and what its output tells.

use super::{Instance, Launch, find_program};
use crate::pool::lock;
use anyhow::{Context, Result};
use fuzzpilot_base::process::{Supervised, kill_marked};
use fuzzpilot_campaign::afl::abort;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant, UNIX_EPOCH};

/// afl-fuzz finishes its execution and saves its state first.
const GRACE: Duration = Duration::from_secs(10);
/// A child that outlives afl-fuzz may keep the pipe open.
const LAST_WORDS_WAIT: Duration = Duration::from_secs(1);
/// Marks all that one start of afl-fuzz starts, so that it can be ended if afl-fuzz is killed.
const MARK: &str = "FPCTL_FUZZER";
const MAX_LINE_BYTES: u64 = 4096;
/// For each start. `AFL_DEBUG_CHILD` would otherwise fill the disk.
const MAX_LOG_BYTES: usize = 16 << 20;
/// Printed for each queue entry that is fuzzed, which adds up to gigabytes.
const FUZZING_LINE: &str = "[*] Fuzzing test case #";
const CYCLE_LINE: &str = "[*] Entering queue cycle";

/// Words in afl-fuzz's last message, and what they mean for the user.
const EXPLANATIONS: [(&str, &str); 6] = [
    ("valid input seed", ALL_SEEDS_FAIL),
    ("All test cases time out", ALL_SEEDS_FAIL),
    (
        "results in a timeout",
        "a seed takes too long: remove it, or allow more milliseconds with --afl '-t 5000'",
    ),
    ("Fork server", DIES_AT_START),
    (
        "Timeout while initializing",
        "the target starts too slowly: raise AFL_FORKSRV_INIT_TMOUT",
    ),
    (
        "No instrumentation",
        "the target gives no coverage: build it with afl-clang-fast",
    ),
];
const ALL_SEEDS_FAIL: &str =
    "every seed crashes the target or times out: add one that it handles, and check its arguments";
const DIES_AT_START: &str = "the target dies before it reads an input: run it by hand to see why, \
    and lift any memory limit";
const HARNESS_GIVEN_FILE: &str = "the target dies before it reads an input: leave out @@, as a \
    libFuzzer-style harness takes its input from afl-fuzz directly";
/// In the `main` that AFL++ gives such a harness.
const DRIVER_MARK: &[u8] = b"LLVMFuzzerRunDriver";

#[derive(Default)]
struct Heard {
    has_begun: bool,
    abort: Option<String>,
    notices: Vec<String>,
}

pub struct Fuzzer {
    process: Supervised,
    /// As `NAME=value`.
    mark: String,
    log: PathBuf,
    /// The target, if it is given `@@`.
    file_reader: Option<PathBuf>,
    heard: Arc<Mutex<Heard>>,
    listener: JoinHandle<()>,
}

impl Fuzzer {
    /// Appends the output to `log`. The fuzzer ends with the calling thread, or when dropped.
    pub fn start(launch: &Launch, instance: &Instance, log: &Path) -> Result<Self> {
        let mut command = launch.command(instance);
        let file = File::options().append(true).create(true).open(log);
        let file = file.with_context(|| format!("cannot write {log:?}"))?;
        let (reader, writer) = io::pipe()?;
        let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let value = format!("{}-{:?}-{now}", std::process::id(), thread::current().id());
        command
            .env(MARK, &value)
            .stdin(Stdio::null())
            .stdout(writer.try_clone()?)
            .stderr(writer);
        let process = Supervised::spawn(&mut command)
            .with_context(|| format!("cannot start {:?}", command.get_program()))?;
        let heard = Arc::default();
        let shared = Arc::clone(&heard);
        let listener = thread::Builder::new().spawn(move || listen(reader, file, &shared))?;
        let log = log.to_owned();
        Ok(Self {
            process,
            mark: format!("{MARK}={value}"),
            log,
            file_reader: find_program(&launch.target, &launch.environment)
                .filter(|_| launch.passes_file()),
            heard,
            listener,
        })
    }

    /// Whether it has got past the seeds.
    pub fn has_begun(&self) -> bool {
        lock(&self.heard).has_begun
    }

    /// The library's messages since the last call, and word of seeds that crash.
    pub fn take_notices(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.heard).notices)
    }

    pub fn has_ended(&mut self) -> Result<bool> {
        Ok(self.process.try_wait()?.is_some())
    }

    /// Asks it to end, and returns at once.
    pub fn interrupt(&mut self) {
        self.process.interrupt();
    }

    /// Ends it if need be, and clears up. Returns the cause and the fix if it failed.
    pub fn end(&mut self) -> Result<Option<String>> {
        let status = self.process.end(GRACE)?;
        if !status.success() {
            // A persistent target waits stopped between inputs, and a hung one would spin for ever.
            kill_marked(self.mark.as_bytes());
        }
        let deadline = Instant::now() + LAST_WORDS_WAIT;
        while !self.listener.is_finished() && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(5));
        }
        Ok((!status.success()).then(|| self.explain(status)))
    }

    fn explain(&self, status: ExitStatus) -> String {
        let (log, heard) = (&self.log, lock(&self.heard));
        let Some(abort) = &heard.abort else {
            return format!("afl-fuzz ended with {status}: see {log:?}");
        };
        match EXPLANATIONS.iter().find(|(words, _)| abort.contains(words)) {
            Some(&(_, DIES_AT_START)) if self.file_reader.as_deref().is_some_and(is_harness) => {
                format!("{HARNESS_GIVEN_FILE} (see {log:?})")
            }
            Some((_, explanation)) => format!("{explanation} (see {log:?})"),
            None => format!("afl-fuzz gave up with \"{abort}\": see {log:?}"),
        }
    }
}

fn is_harness(program: &Path) -> bool {
    fs::read(program).is_ok_and(|bytes| memchr::memmem::find(&bytes, DRIVER_MARK).is_some())
}

fn listen(output: impl Read, mut log: impl Write, heard: &Mutex<Heard>) {
    let (mut output, mut bytes, mut logged) = (BufReader::new(output), Vec::new(), 0);
    while let Ok(1..) = (&mut output)
        .take(MAX_LINE_BYTES)
        .read_until(b'\n', &mut bytes)
    {
        let text = String::from_utf8_lossy(&bytes);
        let line = console::strip_ansi_codes(&text).replace(char::is_control, "");
        bytes.clear();
        let is_routine = lock(heard).note(&line);
        if !is_routine && logged < MAX_LOG_BYTES {
            logged += line.len() + 1;
            // A full disk must not block the fuzzer on its pipe.
            let _ = log.write_all(format!("{line}\n").as_bytes());
        }
    }
}

impl Heard {
    /// Returns whether the line is not worth keeping.
    fn note(&mut self, line: &str) -> bool {
        let after = |mark: &str| {
            line.split_once(mark)
                .map(|(_, rest)| rest.trim().to_owned())
        };
        if let Some(notice) = after("[fuzzpilot] ") {
            self.notices.push(notice);
        } else if let Some(cause) = abort::reason(line) {
            self.abort = Some(cause);
        } else if let Some((cause, abort)) = after("OS message :").zip(self.abort.as_mut()) {
            *abort = format!("{abort}: {cause}");
        } else if line.contains("results in a crash") {
            let seed = line
                .split_once("orig:")
                .and_then(|(_, rest)| rest.rsplit_once("' results"));
            let seed = seed.map_or("", |(name, _)| name);
            self.notices.push(format!(
                "the seed {seed:?} crashes the target, so it is not fuzzed"
            ));
        } else if line.contains(FUZZING_LINE) {
            self.has_begun = true;
            return true;
        }
        line.is_empty() || line.contains(CYCLE_LINE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_log_is_plain_and_free_of_routine_lines() {
        let output = "\x1b[1;94m[*] \x1b[0mFuzzing test case #0 (1 total)...\x1b[0m\n\n\
            [fuzzpilot] a word\n\
            \x1b[?25h\x0f[-]  SYSTEM ERROR : \x1b[0mUnable to create 'x'\n   OS message : No space\n";
        let (mut log, heard) = (Vec::new(), Mutex::default());
        listen(output.as_bytes(), &mut log, &heard);
        let heard = lock(&heard);
        assert!(heard.has_begun);
        assert_eq!(heard.notices, ["a word"]);
        assert_eq!(
            heard.abort.as_deref(),
            Some("Unable to create 'x': No space")
        );
        let log = String::from_utf8(log).unwrap();
        assert_eq!((log.lines().count(), log.contains('\x1b')), (3, false));
    }

    #[test]
    fn endless_output_is_read_but_not_kept() {
        let output = io::repeat(b'x').take(MAX_LOG_BYTES as u64 + (1 << 20));
        let mut log = Vec::new();
        listen(output, &mut log, &Mutex::default());
        assert!(log.len() < MAX_LOG_BYTES + 2 * MAX_LINE_BYTES as usize);
    }
}
