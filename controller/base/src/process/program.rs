//! Finds programs, and begins their commands.

use crate::environment::Environment;
use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::{Command, Stdio};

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
