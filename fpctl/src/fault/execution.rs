//! Hands the target a copy of an input, and collects what the run left behind.

use super::options::{self, LOG_VARIABLE};
use super::process::Process;
use super::scratch::Scratch;
use crate::pool::lock;
use crate::program::Program;
use crate::secrets;
use anyhow::{Context, Result};
use fuzzpilot_base::cancel::Cancel;
use fuzzpilot_base::environment::Environment;
use fuzzpilot_base::process;
use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use serde::{Deserialize, Serialize};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::process::{Command, Stdio};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

/// For a target that is over its memory limit to write its stack.
const LAST_WORDS: Duration = Duration::from_millis(300);

/// Held while the one file that a target opens by itself is in use.
static FIXED_FILE: Mutex<()> = Mutex::new(());

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    pub time: Duration,
    /// Resident memory.
    pub memory_mb: u64,
}

impl Limits {
    /// A start from scratch, perhaps of a slower build, takes longer than a run in afl-fuzz.
    pub fn of(program: &Program) -> Self {
        let time = 3 * program.timeout.unwrap_or_default();
        Self {
            time: time.max(Duration::from_secs(3)),
            memory_mb: program.address_space_mb.unwrap_or(0).max(2048),
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self::of(&Program::default())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Exited(i32),
    Signalled(i32),
    TimedOut,
    OutOfMemory,
    Interrupted,
}

/// What the latest run wrote.
#[derive(Default)]
pub(super) struct Output {
    /// From sanitizers or the probe, in any of its processes.
    pub log: String,
    pub stderr: String,
}

pub struct Executor {
    pub(super) program: Program,
    pub(super) limits: Limits,
    pub(super) output: Output,
    /// Without the probe.
    pub(super) environment: Environment,
    /// With the probe, and without.
    commands: [Command; 2],
    pub(super) scratch: Scratch,
}

impl Executor {
    pub fn new(program: &Program, limits: Limits) -> Result<Self> {
        let input = (program.input_file.clone()).unwrap_or(program.input_name("input").into());
        let scratch = Scratch::new(&input)?;
        let mut environment = secrets::environment()?;
        if let Some(name) = &program.key_variable {
            environment.remove(OsStr::new(name));
        }
        let own = (program.variables.iter()).map(|(name, value)| (name.into(), value.into()));
        environment.extend(own.collect::<Vec<(OsString, OsString)>>());
        // An instrumented target would take these for a fuzzer's.
        environment.retain(|name, _| !name.as_encoded_bytes().starts_with(b"__AFL_"));
        options::add_reporting(&mut environment, program, &scratch.log);
        let mut probed = environment.clone();
        options::add_probe(&mut probed)?;
        let words = program.words(&scratch.input);
        let commands = [&probed, &environment].map(|variables| {
            let mut command = Command::new(&words[0]);
            command
                .args(&words[1..])
                .current_dir(&program.working_folder);
            command.env_clear().envs(variables);
            command
        });
        let no_cores = Rlimit {
            current: Some(0),
            ..getrlimit(Resource::Core)
        };
        setrlimit(Resource::Core, no_cores)?;
        Ok(Self {
            program: program.clone(),
            limits,
            output: Output::default(),
            environment,
            commands,
            scratch,
        })
    }

    pub fn set_variable(&mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) {
        for command in &mut self.commands {
            command.env(&name, &value);
        }
        (self.environment).insert(name.as_ref().into(), value.as_ref().into());
    }

    pub fn run(&mut self, input: &[u8], cancel: &Cancel) -> Result<Ending> {
        self.run_command(0, input, cancel)
    }

    pub(super) fn run_without_probe(&mut self, input: &[u8], cancel: &Cancel) -> Result<Ending> {
        self.run_command(1, input, cancel)
    }

    fn run_command(&mut self, which: usize, input: &[u8], cancel: &Cancel) -> Result<Ending> {
        let (stdin, _turn) = self.place(input)?;
        let mut process = Process::start(self.commands[which].stdin(stdin))
            .with_context(|| format!("cannot run the target {:?}", self.program.path))?;
        let ending = process.wait(self.limits, cancel)?;
        if ending == Ending::OutOfMemory {
            process.signal(Signal::ABORT);
            let grace = Limits {
                time: LAST_WORDS,
                memory_mb: self.limits.memory_mb.saturating_mul(2),
            };
            process.wait(grace, cancel)?;
        }
        self.output.stderr = String::from_utf8_lossy(&process.stderr).into_owned();
        drop(process);
        self.output.log = self.scratch.take_log()?;
        Ok(ending)
    }

    /// The standard input for a run, and its turn at a fixed file.
    pub(super) fn place(
        &mut self,
        input: &[u8],
    ) -> Result<(Stdio, Option<MutexGuard<'static, ()>>)> {
        let turn = (self.program.input_file.as_ref()).map(|_| lock(&FIXED_FILE));
        self.scratch.write_input(input)?;
        let stdin = match self.program.reads_stdin() {
            true => File::open(&self.scratch.input)?.into(),
            false => Stdio::null(),
        };
        Ok((stdin, turn))
    }
}

impl Drop for Executor {
    /// A daemon that the target started has left its process group.
    fn drop(&mut self) {
        let mut setting = OsString::from(format!("{LOG_VARIABLE}="));
        setting.push(&self.scratch.log);
        process::kill_marked(setting.as_encoded_bytes());
    }
}
