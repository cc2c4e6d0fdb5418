//! Hands the target a copy of an input, and collects what the run left behind.

use super::options::{self, LOG_VARIABLE};
use super::process::Process;
use crate::program::Program;
use crate::secrets;
use anyhow::{Context, Result};
use fuzzpilot_controller::config::Environment;
use fuzzpilot_controller::{process, queue};
use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use serde::{Deserialize, Serialize};
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::AtomicBool;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use tempfile::TempDir;

const LONGEST_LOG: u64 = 1 << 20;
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
    scratch: TempDir,
    input: PathBuf,
    logs: PathBuf,
}

impl Executor {
    pub fn new(program: &Program, limits: Limits) -> Result<Self> {
        let scratch = TempDir::with_prefix("fpctl-").context("cannot make a temporary folder")?;
        let logs = std::path::absolute(scratch.path().join("logs"))?;
        fs::create_dir(&logs)?;
        let input = (program.input_file.clone())
            .unwrap_or_else(|| logs.with_file_name(program.input_name("input")));
        let mut environment = secrets::environment()?;
        if let Some(name) = &program.key_variable {
            environment.remove(OsStr::new(name));
        }
        let own = (program.variables.iter()).map(|(name, value)| (name.into(), value.into()));
        environment.extend(own.collect::<Vec<(OsString, OsString)>>());
        // An instrumented target would take these for a fuzzer's.
        environment.retain(|name, _| !name.as_encoded_bytes().starts_with(b"__AFL_"));
        options::add_reporting(&mut environment, program, &logs.join("log"));
        let mut probed = environment.clone();
        options::add_probe(&mut probed)?;
        let words = program.words(&input);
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
            input,
            logs,
        })
    }

    pub fn set_variable(&mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) {
        for command in &mut self.commands {
            command.env(&name, &value);
        }
        (self.environment).insert(name.as_ref().into(), value.as_ref().into());
    }

    pub fn run(&mut self, input: &[u8], stop: &AtomicBool) -> Result<Ending> {
        self.run_command(0, input, stop)
    }

    pub(super) fn run_without_probe(&mut self, input: &[u8], stop: &AtomicBool) -> Result<Ending> {
        self.run_command(1, input, stop)
    }

    fn run_command(&mut self, which: usize, input: &[u8], stop: &AtomicBool) -> Result<Ending> {
        let (stdin, _turn) = self.place(input)?;
        let mut process = Process::start(self.commands[which].stdin(stdin))
            .with_context(|| format!("cannot run the target {:?}", self.program.path))?;
        let ending = process.wait(self.limits, stop)?;
        if ending == Ending::OutOfMemory {
            process.signal(Signal::ABORT);
            let grace = Limits {
                time: LAST_WORDS,
                memory_mb: self.limits.memory_mb.saturating_mul(2),
            };
            process.wait(grace, stop)?;
        }
        self.output.stderr = String::from_utf8_lossy(&process.stderr).into_owned();
        drop(process);
        self.output.log = self.take_log()?;
        Ok(ending)
    }

    /// Even for the same input the file is checked, as the target may have changed or removed it.
    pub(super) fn place(&self, input: &[u8]) -> Result<(Stdio, Option<MutexGuard<'static, ()>>)> {
        let turn = (self.program.input_file.as_ref())
            .map(|_| FIXED_FILE.lock().unwrap_or_else(PoisonError::into_inner));
        if queue::read_head(&self.input, input.len() as u64 + 1).as_deref() != Some(input) {
            let _ = fs::remove_file(&self.input);
            (fs::write(&self.input, input))
                .with_context(|| format!("cannot write {:?}", self.input))?;
        }
        let stdin = match self.program.reads_stdin() {
            true => File::open(&self.input)?.into(),
            false => Stdio::null(),
        };
        Ok((stdin, turn))
    }

    pub(super) fn take_log(&self) -> Result<String> {
        let mut files: Vec<PathBuf> = (fs::read_dir(&self.logs)?.flatten())
            .map(|entry| entry.path())
            .collect();
        files.sort();
        let mut log = Vec::new();
        for file in files {
            let room = LONGEST_LOG.saturating_sub(log.len() as u64);
            log.extend(queue::read_head(&file, room).unwrap_or_default());
            fs::remove_file(file)?;
        }
        Ok(String::from_utf8_lossy(&log).into_owned())
    }

    pub(super) fn input_path(&self) -> &Path {
        &self.input
    }

    pub(super) fn scratch(&self) -> &Path {
        self.scratch.path()
    }
}

impl Drop for Executor {
    /// A daemon that the target started has left its process group.
    fn drop(&mut self) {
        let mut setting = OsString::from(format!("{LOG_VARIABLE}="));
        setting.push(self.logs.join("log"));
        process::kill_marked(setting.as_encoded_bytes());
    }
}
