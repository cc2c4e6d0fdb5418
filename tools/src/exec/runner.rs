//! Hands the target a copy of an input, and collects what the run left behind.

use super::input_watch::InputWatch;
use super::scratch::Scratch;
use super::start_up::{finishing_inputs, longest_start};
use super::{reporting, targets, usage};
use crate::{Context, settings};
use anyhow::{Context as _, Result, bail};
use fuzzpilot_base::cancel::Cancel;
use fuzzpilot_base::environment::Environment;
use fuzzpilot_base::process::{self, Capture, Child, Signal};
use fuzzpilot_base::secrets::{Redactor, Secrets};
use fuzzpilot_campaign::target::{PLACEHOLDER, Target};
use humantime::format_duration;
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, absolute};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

/// How long a target that is over its memory limit may take to write its stack.
const ABORT_TIME: Duration = Duration::from_millis(300);

/// So many inputs share a process in [`Runner::run_together`].
pub(super) const BATCH_INPUTS: usize = 50;

/// What one run may use before it is stopped.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    pub time: Duration,
    /// Resident memory.
    pub memory_mb: u64,
}

impl Limits {
    /// A start from scratch, perhaps of a slower build, takes longer than a run in afl-fuzz.
    pub fn of(target: &Target) -> Self {
        let time = 3 * target.timeout.unwrap_or_default();
        Self {
            time: time.max(Duration::from_secs(3)),
            memory_mb: target.address_space_mb.unwrap_or(0).max(2048),
        }
    }

    /// Waits until the child ends or passes a limit. In the second case it is left running.
    pub(crate) fn wait_for(self, child: &mut Child, cancel: &Cancel) -> io::Result<Ending> {
        let (began, mut stopped_by) = (Instant::now(), Ending::Interrupted);
        let status = child.wait(cancel, |child| {
            usage::limit_processor_time(child.pid());
            if usage::resident_bytes(child.pid()) >> 20 > self.memory_mb {
                stopped_by = Ending::OutOfMemory;
            } else if usage::has_run_for(child.pid(), self.time, began) {
                stopped_by = Ending::TimedOut;
            }
            stopped_by != Ending::Interrupted
        })?;
        let exited = status.and_then(|status| status.code()).map(Ending::Exited);
        let signal = status.and_then(|status| status.signal());
        Ok((exited.or(signal.map(Ending::Signalled))).unwrap_or(stopped_by))
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self::of(&Target::default())
    }
}

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Exited(i32),
    Signalled(i32),
    TimedOut,
    OutOfMemory,
    Interrupted,
}

/// Runs one target again and again, in a scratch folder of its own.
///
/// A run gives its [`Ending`]. An error means that the target could not be run.
pub struct Runner {
    pub(crate) target: Target,
    pub(crate) limits: Limits,
    /// What sanitizers or the probe reported in the latest run, in any of its processes.
    pub(crate) log: String,
    pub(crate) stderr: String,
    /// Whether the latest run opened or read its input.
    pub(crate) has_read_input: bool,
    input_watch: InputWatch,
    /// Blanks the secrets that the target prints.
    redactor: Redactor,
    /// Allowed beyond the time limit: twice the start-up, which is measured when a run first passes that limit.
    start_up: Option<Duration>,
    /// Whether the target takes many inputs at once. Found out when it is first asked.
    takes_batches: Option<bool>,
    /// Without the probe.
    pub(crate) environment: Environment,
    with_probe: Command,
    without_probe: Command,
    /// These take effect by staying open.
    _probe: [File; 2],
    pub(crate) scratch: Scratch,
}

impl Runner {
    pub fn new(target: &Target, limits: Limits, context: &Context) -> Result<Self> {
        let scratch = Scratch::new(target)?;
        let mut environment = target.environment(&settings::child_environment(context)?);
        environment.insert(scratch.folder.mark().into(), "1".into());
        let key_variable = target.key_variable.as_deref();
        let mut redactor = Secrets { key_variable }.redactor(&environment);
        redactor.add_arguments(&target.args);
        reporting::anchor_libraries(&mut environment, &target.working_folder);
        reporting::add_reporting(&mut environment, target, &scratch.log);
        let mut probed = environment.clone();
        let probe = reporting::add_probe(&mut probed).context("cannot load the probe")?;
        let words = target.words(&scratch.input);
        let [with_probe, without_probe] = [&probed, &environment].map(|variables| {
            let mut command = process::command(&words[0], variables);
            command.args(&words[1..]);
            command.current_dir(&scratch.working_folder);
            command
        });
        Ok(Self {
            target: target.clone(),
            limits,
            log: String::new(),
            stderr: String::new(),
            has_read_input: false,
            input_watch: InputWatch::new(),
            redactor,
            start_up: None,
            takes_batches: None,
            environment,
            with_probe,
            without_probe,
            _probe: probe,
            scratch,
        })
    }

    /// The probe costs time, and gives a fatal signal its stack.
    pub fn run(&mut self, input: &[u8], has_probe: bool, cancel: &Cancel) -> Result<Ending> {
        let ending = self.run_for(self.time_allowed(), input, has_probe, cancel)?;
        if ending != Ending::TimedOut || self.start_up.is_some() {
            return Ok(ending);
        }
        let left = (self.log.clone(), self.stderr.clone(), self.has_read_input);
        let start_up = 2 * self.measure_start_up(input, cancel)?;
        self.start_up = Some(start_up);
        if cancel.is_cancelled() {
            Ok(Ending::Interrupted)
        } else if start_up > self.limits.time / 4 {
            self.run_for(self.time_allowed(), input, has_probe, cancel)
        } else {
            (self.log, self.stderr, self.has_read_input) = left;
            Ok(ending)
        }
    }

    /// Runs a full batch of files in one process of a libFuzzer-style harness, since a start takes
    /// far longer than an input. Returns whether all ran with nothing to report. If not, the caller
    /// must run each alone.
    pub(crate) fn run_together(&mut self, files: &[&Path], cancel: &Cancel) -> Result<bool> {
        let target = &self.target;
        let is_plain = target.args == [PLACEHOLDER] && target.post_processing.is_empty();
        let has_driver = || targets::has_driver(target).unwrap_or(false);
        if files.len() < BATCH_INPUTS
            || !is_plain
            || !*self.takes_batches.get_or_insert_with(has_driver)
        {
            return Ok(false);
        }
        let words = target.words(&absolute(files[0])?);
        let mut command = process::command(&words[0], &self.environment);
        command
            .args(&words[1..])
            .args(files[1..].iter().flat_map(absolute));
        let mut child = Child::spawn_quickly(
            command.current_dir(&self.scratch.working_folder),
            Capture::Stderr,
        )?;
        let ending = self.limits.wait_for(&mut child, cancel)?;
        child.end(Duration::ZERO)?;
        self.scratch.folder.check_room()?;
        Ok(self.scratch.take_log()?.is_empty() && ending == Ending::Exited(0))
    }

    /// The time limit, and the time that the target needs to start.
    pub(crate) fn time_allowed(&self) -> Duration {
        (self.limits.time).saturating_add(self.start_up.unwrap_or_default())
    }

    /// What a run on a harmless input takes or, if none is known, how long `input` stays unread.
    fn measure_start_up(&mut self, input: &[u8], cancel: &Cancel) -> Result<Duration> {
        let harmless = finishing_inputs(&self.target);
        let patience = longest_start(&self.target).saturating_add(self.limits.time);
        if harmless.is_empty() {
            return self.time_until_read(input, patience, cancel);
        }
        for input in &harmless {
            let began = Instant::now();
            if self.run_for(patience, input, false, cancel)? != Ending::TimedOut {
                return Ok(began.elapsed());
            }
        }
        let (program, time) = (&self.target.path, format_duration(patience));
        bail!(
            "{program:?} does not finish even the campaign's queue entries within {time}: \
             check that it ends outside afl-fuzz, or raise --timeout"
        )
    }

    /// Zero if the last run got as far as its input, or if this one does not.
    fn time_until_read(
        &mut self,
        input: &[u8],
        patience: Duration,
        cancel: &Cancel,
    ) -> Result<Duration> {
        if self.has_read_input || input.is_empty() {
            return Ok(Duration::ZERO);
        }
        let (began, mut child) = (Instant::now(), self.spawn(input, false)?);
        let moment = Limits {
            time: Duration::ZERO,
            ..self.limits
        };
        let (mut is_read, mut ending) = (false, Ending::TimedOut);
        while !is_read && ending == Ending::TimedOut && began.elapsed() < patience {
            ending = moment.wait_for(&mut child, cancel)?;
            is_read = self.input_watch.was_read();
        }
        drop(child);
        self.scratch.take_log()?;
        Ok(if is_read {
            began.elapsed()
        } else {
            Duration::ZERO
        })
    }

    fn run_for(
        &mut self,
        time: Duration,
        input: &[u8],
        has_probe: bool,
        cancel: &Cancel,
    ) -> Result<Ending> {
        let mut child = self.spawn(input, has_probe)?;
        let ending = Limits {
            time,
            ..self.limits
        }
        .wait_for(&mut child, cancel)?;
        if ending == Ending::OutOfMemory {
            child.signal(Signal::ABORT);
            let grace = Limits {
                time: ABORT_TIME,
                memory_mb: self.limits.memory_mb.saturating_mul(2),
            };
            grace.wait_for(&mut child, cancel)?;
        }
        child.end(Duration::ZERO)?;
        self.scratch.folder.check_room()?;
        self.has_read_input = self.input_watch.was_read();
        self.stderr = self.redactor.hide(&child.output.text());
        self.log = self.scratch.take_log()?;
        Ok(ending)
    }

    fn spawn(&mut self, input: &[u8], has_probe: bool) -> Result<Child> {
        let stdin = self.place(input)?;
        self.input_watch.begin(&self.scratch.input);
        let command = if has_probe {
            &mut self.with_probe
        } else {
            &mut self.without_probe
        };
        Child::spawn_quickly(command.stdin(stdin), Capture::Stderr)
            .with_context(|| format!("cannot run the target {:?}", self.target.path))
    }

    /// Writes the input's file, and returns the standard input for a run.
    pub(crate) fn place(&mut self, input: &[u8]) -> Result<Stdio> {
        self.scratch.write_input(input)?;
        Ok(match self.target.reads_stdin() {
            true => File::open(&self.scratch.input)?.into(),
            false => Stdio::null(),
        })
    }
}
