//! The libFuzzer process that mutates by itself. It ends at each crash, and is then started again.

use super::executor::receive;
use super::harness::{Harness, Hook, connect};
use crate::engines::afl::diagnosis;
use crate::instance::Run;
use crate::instance::engine_process::EngineProcess;
use crate::instance::folder::Fault;
use crate::instance::work_folder::WorkFolder;
use anyhow::{Result, bail, ensure};
use fuzzpilot_base::cancel::POLL_INTERVAL;
use fuzzpilot_base::files;
use std::fs;
use std::io::{ErrorKind, Write};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

/// In the names of its finds.
pub const ORIGIN: &str = "op:libfuzzer";
/// libFuzzer passes over a longer word.
const MAX_TOKEN_BYTES: usize = 64;
/// After listing its corpus, rest this many times as long as that took.
const REST_FACTOR: u32 = 50;

/// What libFuzzer has saved.
pub enum Found {
    Entry(Vec<u8>),
    Fault(Fault, Vec<u8>),
}

/// libFuzzer's own fuzzing, over all the restarts of one run.
pub struct OwnStage<'a> {
    /// libFuzzer reads what we add here within a second.
    pub corpus: WorkFolder,
    pub edges: usize,
    pub total_edges: usize,
    /// Whether any start has got past the corpus.
    pub is_past_seeds: bool,
    /// It has ended by a flag of the user's, such as `-runs`.
    pub has_finished: bool,
    harness: &'a Harness,
    artifacts: WorkFolder,
    defaults: Vec<String>,
    takes_turns: bool,
    process: Option<Process>,
    /// Whether it has told of a find since its corpus was listed.
    has_news: bool,
    next_listing: Instant,
}

struct Process {
    engine: EngineProcess,
    /// If it takes turns.
    socket: Option<UnixStream>,
    is_waiting: bool,
    is_past_seeds: bool,
    execs: u64,
}

impl<'a> OwnStage<'a> {
    /// With `takes_turns`, libFuzzer runs only during [`Self::work`].
    pub fn new(
        run: &Run,
        harness: &'a Harness,
        tokens: &[Vec<u8>],
        takes_turns: bool,
    ) -> Result<Self> {
        let corpus = WorkFolder::empty(run, "corpus")?;
        let dictionary = corpus.write_dictionary(run, tokens, MAX_TOKEN_BYTES)?;
        let seconds = run.time_limit().as_secs_f64().ceil();
        let mut defaults = vec![format!("-timeout={seconds}"), "-close_fd_mask=3".into()];
        defaults.extend(dictionary.map(|path| format!("-dict={}", path.display())));
        Ok(Self {
            corpus,
            edges: 0,
            total_edges: 0,
            is_past_seeds: false,
            has_finished: false,
            harness,
            artifacts: WorkFolder::kept(run, "artifacts")?,
            defaults,
            takes_turns,
            process: None,
            has_news: false,
            next_listing: Instant::now(),
        })
    }

    /// Lets libFuzzer fuzz for about `time`, and returns what it has saved.
    pub fn work(&mut self, time: Duration, run: &mut Run) -> Result<Vec<Found>> {
        let mut process = match self.process.take() {
            Some(process) => process,
            None => self.start(run)?,
        };
        let has_ended = self.wait(&mut process, time, run)?;
        self.process = Some(process);
        match has_ended {
            true => self.end(run),
            false => Ok(self.new_entries(false)),
        }
    }

    /// Ends the process if there is one, and returns all that is left.
    pub fn end(&mut self, run: &Run) -> Result<Vec<Found>> {
        let Some(mut process) = self.process.take() else {
            return Ok(Vec::new());
        };
        let status = process.engine.end()?;
        self.read_log(&mut process, run);
        self.has_finished = status.success() && process.is_past_seeds;
        let (mut found, mut is_corpus_mended) = (self.new_entries(true), false);
        for (path, input) in self.artifacts.new_files() {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let fault = match name.split('-').next() {
                Some("slow") => None,
                Some("timeout") => Some(Fault::Hang),
                _ => Some(Fault::Crash),
            };
            // An entry that fails would end each start.
            is_corpus_mended |= fault.is_some() && self.corpus.remove(&input);
            found.extend(fault.map(|fault| Found::Fault(fault, input)));
            fs::remove_file(&path)?;
        }
        self.artifacts.new_files();
        if !process.is_past_seeds && !run.is_over() {
            let is_empty =
                |item: &Found| matches!(item, Found::Fault(_, input) if input.is_empty());
            if found.iter().any(is_empty) {
                bail!("the harness fails on an empty input, which libFuzzer runs at each start");
            }
            ensure!(
                is_corpus_mended,
                "libFuzzer does not start: {}",
                process.engine.last_words()
            );
            ensure!(
                !files::is_empty(&self.corpus.path),
                diagnosis::ALL_SEEDS_FAIL
            );
        }
        Ok(found)
    }

    fn start(&mut self, run: &mut Run) -> Result<Process> {
        let mut required = vec![
            format!("-artifact_prefix={}/", self.artifacts.path.display()),
            format!("-seed={}", 1 + run.rng.below(i32::MAX as usize)),
            self.corpus.path.display().to_string(),
        ];
        let fixed = [
            "-verbosity=1",
            "-print_final_stats=1",
            "-print_funcs=0",
            "-reload=1",
            "-detect_leaks=0",
        ];
        required.extend(fixed.map(String::from));
        required.extend(self.takes_turns.then(|| "-cross_over=1".into()));
        let hook = self.takes_turns.then_some(Hook::Pause);
        let mut command = self.harness.command(hook, &self.defaults, &required);
        let socket = hook.map(|_| connect(&mut command)).transpose()?;
        socket
            .iter()
            .try_for_each(|it| it.set_read_timeout(Some(POLL_INTERVAL)))?;
        Ok(Process {
            engine: EngineProcess::start(command)?,
            socket,
            is_waiting: false,
            is_past_seeds: false,
            execs: 0,
        })
    }

    /// Returns whether the process has ended.
    fn wait(&mut self, process: &mut Process, time: Duration, run: &Run) -> Result<bool> {
        let (deadline, mut has_had_turn) = (run.cancel().within(time), false);
        while !run.is_over() {
            self.read_log(process, run);
            let Some(socket) = &mut process.socket else {
                let is_due = deadline.sleep(POLL_INTERVAL).is_err();
                if process.engine.has_ended()? {
                    return Ok(true);
                } else if is_due {
                    break;
                }
                continue;
            };
            if process.is_waiting {
                if std::mem::replace(&mut has_had_turn, true) {
                    break;
                }
                // If it has ended, the next read tells.
                let _ = socket.write_all(&(time.as_millis() as u32).to_ne_bytes());
            }
            match receive(socket, &mut [0], time, run.cancel()) {
                Ok(()) => (process.is_waiting, process.is_past_seeds) = (true, true),
                Err(cause) if cause.kind() == ErrorKind::TimedOut => process.is_waiting = false,
                Err(_) => return Ok(true),
            }
        }
        Ok(false)
    }

    fn read_log(&mut self, process: &mut Process, run: &Run) {
        let before = process.execs;
        process.engine.read(&run.context, |line| {
            let words = Vec::from_iter(line.split_whitespace());
            let number = |word: &str| word.trim_start_matches(['#', '(']).parse::<u64>().ok();
            match words[..] {
                [count, event, "cov:", edges, ..] if count.starts_with('#') => {
                    process.execs = process.execs.max(number(count).unwrap_or(0));
                    self.edges = self.edges.max(number(edges).unwrap_or(0) as usize);
                    process.is_past_seeds |= event == "INITED";
                    self.has_news |= event != "pulse";
                    return event != "INITED";
                }
                ["stat::number_of_executed_units:", count] => {
                    process.execs = process.execs.max(number(count).unwrap_or(0));
                }
                ["INFO:", "Loaded", _, "modules", count, ..] => {
                    self.total_edges = number(count).unwrap_or(0) as usize;
                }
                _ => {}
            }
            false
        });
        self.is_past_seeds |= process.is_past_seeds;
        run.folder.statistics.figures().execs += process.execs - before;
    }

    fn new_entries(&mut self, is_last: bool) -> Vec<Found> {
        let began = Instant::now();
        if !is_last && (!self.has_news || began < self.next_listing) {
            return Vec::new();
        }
        let files = self.corpus.new_files();
        (self.has_news, self.next_listing) = (false, began + began.elapsed() * REST_FACTOR);
        files
            .into_iter()
            .map(|(_, input)| Found::Entry(input))
            .collect()
    }
}
