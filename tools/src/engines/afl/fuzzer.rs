//! A running afl-fuzz, and what its output tells.

use super::{FuzzJob, Instance, Role, diagnosis, kept};
use anyhow::{Context as _, Result};
use fuzzpilot_base::cancel::Cancel;
use fuzzpilot_base::process::{Capture, Child, Signal};
use fuzzpilot_base::text::without_colours;
use fuzzpilot_campaign::afl::abort;
use fuzzpilot_campaign::engine::Engine;
use parking_lot::Mutex;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

/// afl-fuzz finishes its execution and saves its state first.
const GRACE: Duration = Duration::from_secs(10);
/// A child that outlives afl-fuzz may keep the pipe open.
const MAX_OUTPUT_WAIT: Duration = Duration::from_secs(1);
const MAX_LINE_BYTES: u64 = 4096;
/// For each start. `AFL_DEBUG_CHILD` would otherwise fill the disk.
const MAX_LOG_BYTES: usize = 16 << 20;
/// Printed for each queue entry that is fuzzed, which adds up to gigabytes. The first tells that the
/// seeds have run, so `fpctl instance` prints one too.
pub const FUZZING_LINE: &str = "[*] Fuzzing test case #";
const CYCLE_LINE: &str = "[*] Entering queue cycle";

#[derive(Default)]
struct Observed {
    has_begun: bool,
    /// The lines from the last abort message on.
    abort: String,
    notices: Vec<String>,
    /// The names in the queue of the seeds that crash the target.
    crashing_seeds: Vec<String>,
    /// The instance that is to keep those seeds. One is enough, since all have the same.
    keeper: Option<PathBuf>,
}

/// One running afl-fuzz.
pub struct Fuzzer {
    child: Child,
    log: PathBuf,
    job: FuzzJob,
    observed: Arc<Mutex<Observed>>,
    listener: JoinHandle<()>,
}

impl Fuzzer {
    /// Appends the output to `log`. The fuzzer ends with the calling thread, or when dropped.
    pub fn start(job: &FuzzJob, instance: &Instance, log: &Path) -> Result<Self> {
        let job = job.of_engine(instance.engine);
        let (mut command, notices) = job.prepare(instance)?;
        let file = File::options().append(true).create(true).open(log);
        let file = file.with_context(|| format!("cannot write {log:?}"))?;
        let (reader, writer) = io::pipe()?;
        command.stdout(writer.try_clone()?).stderr(writer);
        let child = Child::spawn(&mut command, Capture::Nothing)
            .with_context(|| format!("cannot start {:?}", command.get_program()))?;
        let observed = Arc::new(Mutex::new(Observed {
            notices,
            keeper: (instance.role != Role::Secondary).then(|| instance.folder()),
            ..Observed::default()
        }));
        let shared = Arc::clone(&observed);
        let listener = thread::Builder::new().spawn(move || listen(reader, file, &shared))?;
        Ok(Self {
            child,
            log: log.to_owned(),
            job: job.clone(),
            observed,
            listener,
        })
    }

    /// Whether it has got past the seeds.
    pub fn has_begun(&self) -> bool {
        self.observed.lock().has_begun
    }

    /// The library's messages since the last call, and word of seeds that crash.
    pub fn take_notices(&self) -> Vec<String> {
        std::mem::take(&mut self.observed.lock().notices)
    }

    pub fn has_ended(&mut self) -> Result<bool> {
        Ok(self.child.try_wait()?.is_some())
    }

    /// Asks afl-fuzz to end, and returns at once.
    pub fn interrupt(&self) {
        self.child.signal(Signal::TERM);
    }

    /// Ends it if need be, and clears up. Returns the cause and the fix if it failed.
    pub fn end(&mut self) -> Result<Option<String>> {
        let status = self.child.end(GRACE)?;
        let deadline = Cancel::default().within(MAX_OUTPUT_WAIT);
        while !self.listener.is_finished() && deadline.sleep(Duration::from_millis(5)).is_ok() {}
        Ok((!status.success()).then(|| self.explain(status)))
    }

    fn explain(&self, status: ExitStatus) -> String {
        let (log, observed) = (&self.log, self.observed.lock());
        let engine = self.job.afl.engine;
        let abort = match abort::reason(&observed.abort) {
            Some(abort) if engine == Engine::Afl => abort,
            Some(cause) => return format!("{cause} (see {log:?})"),
            None if engine == Engine::Afl => {
                return format!("afl-fuzz ended with {status}: see {log:?}");
            }
            None => return format!("{engine} ended with {status}: see {log:?}"),
        };
        match diagnosis::explain(&abort, &self.job) {
            Some(explanation) => format!("{explanation} (see {log:?})"),
            None => format!("afl-fuzz gave up with \"{abort}\": see {log:?}"),
        }
    }
}

fn listen(output: impl Read, mut log: impl Write, observed: &Mutex<Observed>) {
    let (mut output, mut bytes, mut logged) = (BufReader::new(output), Vec::new(), 0);
    let mut read_line = |bytes: &mut _| (&mut output).take(MAX_LINE_BYTES).read_until(b'\n', bytes);
    while let Ok(1..) = read_line(&mut bytes) {
        let text = String::from_utf8_lossy(&bytes);
        let line = without_colours(&text).replace(char::is_control, "");
        bytes.clear();
        let is_routine = observed.lock().note(&line);
        if !is_routine && logged < MAX_LOG_BYTES {
            logged += line.len() + 1;
            // A full disk must not block the fuzzer on its pipe.
            let _ = log.write_all(format!("{line}\n").as_bytes());
        }
    }
}

impl Observed {
    /// Returns whether the line is not worth keeping.
    fn note(&mut self, line: &str) -> bool {
        if let Some((_, notice)) = line.split_once("[fuzzpilot] ") {
            self.notices.push(notice.trim().to_owned());
        } else if abort::reason(line).is_some() {
            self.abort = line.to_owned();
        } else if line.contains("OS message :") {
            self.abort += &format!("\n{line}");
        } else if let Some((start, _)) = line.rsplit_once("' results in a crash")
            && let Some((_, name)) = start.split_once("Test case '")
        {
            self.notices.push(kept::crashing_seed_notice(name));
            self.crashing_seeds.push(name.to_owned());
        } else if line.contains(FUZZING_LINE) {
            self.keep_crashing_seeds();
            self.has_begun = true;
            return true;
        }
        line.is_empty() || line.contains(CYCLE_LINE)
    }

    /// Called only once another seed has run well. If none does, the set-up is the likelier cause.
    fn keep_crashing_seeds(&mut self) {
        if let Some(instance) = self.keeper.take()
            && !self.crashing_seeds.is_empty()
            && let Err(cause) = kept::keep_crashing_seeds(&instance, &self.crashing_seeds)
        {
            self.notices
                .push(format!("cannot keep the crashing seeds: {cause}"));
        }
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
        let (mut log, observed) = (Vec::new(), Mutex::default());
        listen(output.as_bytes(), &mut log, &observed);
        let observed = observed.lock();
        assert!(observed.has_begun);
        assert_eq!(observed.notices, ["a word"]);
        assert_eq!(
            abort::reason(&observed.abort).as_deref(),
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
