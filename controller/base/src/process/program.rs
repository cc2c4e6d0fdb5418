//! Finds programs, and runs them with a given environment.

use super::{Capture, Child};
use crate::cancel::{Cancel, Cancelled};
use crate::environment::Environment;
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};

/// The executable file that a shell with this environment would run for `name`.
pub fn find_program(name: impl AsRef<OsStr>, environment: &Environment) -> Option<PathBuf> {
    which::which_in(name, environment.get(OsStr::new("PATH")), ".").ok()
}

/// A command that has exactly this environment, and no input or output until it is given some.
pub fn command(program: impl AsRef<OsStr>, environment: &Environment) -> Command {
    let mut command = Command::new(program);
    command.env_clear().envs(environment);
    command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    command
}

/// The stack that a child gets and the most that it may get, in bytes. `u64::MAX` is no limit.
pub fn stack_limit() -> (u64, u64) {
    let limit = getrlimit(Resource::Stack);
    let bytes = |limit: Option<u64>| limit.unwrap_or(u64::MAX);
    (bytes(limit.current), bytes(limit.maximum))
}

/// Gives the command's process this much stack, or else the most that it may have.
pub fn limit_stack(command: &mut Command, bytes: u64) {
    let maximum = getrlimit(Resource::Stack).maximum;
    let current = Some(bytes.min(maximum.unwrap_or(u64::MAX))).filter(|&it| it != u64::MAX);
    let set_up = move || Ok(setrlimit(Resource::Stack, Rlimit { current, maximum })?);
    // SAFETY: `set_up` makes one system call, and neither allocates nor locks.
    unsafe { command.pre_exec(set_up) };
}

/// What a program that ran to its end left.
pub struct Output {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

/// Runs a program to its end, and returns how it ended and what it wrote to standard error.
/// Fails if it cannot start, or is cancelled.
pub fn run(command: &mut Command, cancel: &Cancel) -> io::Result<(ExitStatus, String)> {
    let mut child = Child::spawn(command, Capture::Stderr)?;
    let status = child.wait(cancel, |_| false)?;
    let status = status.ok_or_else(|| io::Error::other(Cancelled))?;
    Ok((status, child.output.text()))
}

/// Like [`run`], with `input` as its standard input, and also returns its standard output.
pub fn output(command: &mut Command, input: &[u8], cancel: &Cancel) -> io::Result<Output> {
    // Unlike pipes, files in memory cannot block either side.
    let in_memory = || memfd_create("fpctl", MemfdFlags::CLOEXEC).map(File::from);
    let (stdin, mut written) = (in_memory()?, in_memory()?);
    stdin.write_all_at(input, 0)?;
    let (status, stderr) = run(command.stdin(stdin).stdout(written.try_clone()?), cancel)?;
    let mut stdout = Vec::new();
    written.rewind()?;
    written.read_to_end(&mut stdout)?;
    Ok(Output {
        status,
        stdout,
        stderr,
    })
}
