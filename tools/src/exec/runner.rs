//! Hands the target a copy of an input, and collects what the run left behind.

use super::scratch::Scratch;
use super::{reporting, usage};
use crate::{Context, settings};
use anyhow::{Context as _, Result};
use fuzzpilot_base::cancel::Cancel;
use fuzzpilot_base::environment::Environment;
use fuzzpilot_base::process::{self, Capture, Child, Mark, Signal};
use fuzzpilot_campaign::target::Target;
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

/// How long a target that is over its memory limit may take to write its stack.
const ABORT_TIME: Duration = Duration::from_millis(300);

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
    /// Without the probe.
    pub(crate) environment: Environment,
    with_probe: Command,
    without_probe: Command,
    /// These two take effect by staying alive. The mark ends any daemon that the target started.
    _probe: File,
    _mark: Mark,
    pub(crate) scratch: Scratch,
}

impl Runner {
    pub fn new(target: &Target, limits: Limits, context: &Context) -> Result<Self> {
        let input = (target.input_file.clone()).unwrap_or(target.input_name("input").into());
        let (scratch, mark) = (Scratch::new(&input)?, Mark::unique());
        let mut environment = target.environment(&settings::child_environment(context)?);
        environment.insert(mark.name().into(), "1".into());
        reporting::add_reporting(&mut environment, target, &scratch.log);
        let mut probed = environment.clone();
        let probe = reporting::add_probe(&mut probed).context("cannot load the probe")?;
        let words = target.words(&scratch.input);
        let [with_probe, without_probe] = [&probed, &environment].map(|variables| {
            let mut command = process::command(&words[0], variables);
            command.args(&words[1..]);
            command.current_dir(&target.working_folder);
            command
        });
        Ok(Self {
            target: target.clone(),
            limits,
            log: String::new(),
            stderr: String::new(),
            environment,
            with_probe,
            without_probe,
            _probe: probe,
            _mark: mark,
            scratch,
        })
    }

    /// The probe costs time, and gives a fatal signal its stack.
    pub fn run(&mut self, input: &[u8], has_probe: bool, cancel: &Cancel) -> Result<Ending> {
        let stdin = self.place(input)?;
        let command = if has_probe {
            &mut self.with_probe
        } else {
            &mut self.without_probe
        };
        let mut child = Child::spawn_quickly(command.stdin(stdin), Capture::Stderr)
            .with_context(|| format!("cannot run the target {:?}", self.target.path))?;
        let ending = self.limits.wait_for(&mut child, cancel)?;
        if ending == Ending::OutOfMemory {
            child.signal(Signal::ABORT);
            let grace = Limits {
                time: ABORT_TIME,
                memory_mb: self.limits.memory_mb.saturating_mul(2),
            };
            grace.wait_for(&mut child, cancel)?;
        }
        child.end(Duration::ZERO)?;
        (self.stderr, self.log) = (child.output.text(), self.scratch.take_log()?);
        Ok(ending)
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
