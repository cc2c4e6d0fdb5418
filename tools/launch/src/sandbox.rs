//! Contains a project's code with bubblewrap: it can write in one folder, and has no network.

use anyhow::{Context as _, Result};
use fuzzpilot_base::cancel::Cancel;
use fuzzpilot_base::environment::{Environment, variable};
use fuzzpilot_base::process::{self, Capture, Child, find_program};
use fuzzpilot_base::secrets::{KEY_FILE_VARIABLE, Secrets, is_hidden_name};
use std::env;
use std::ffi::OsStr;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

/// Services listen on sockets in these, which a read-only mount would not stop anyone from using.
const EMPTIED: [&str; 2] = ["/tmp", "/run"];
const ISOLATION: &str = "--unshare-all --cap-drop ALL --die-with-parent --new-session \
    --ro-bind / / --dev /dev --proc /proc";
const GRACE: Duration = Duration::from_secs(2);

/// Starts the programs that run a project's code.
pub struct Sandbox {
    /// `None` if programs run uncontained.
    bubblewrap: Option<PathBuf>,
    /// The user's, without anything that looks like a secret.
    pub environment: Environment,
    /// Paths that stay visible even if they lie in an emptied folder.
    readable: Vec<PathBuf>,
    key_file: Option<PathBuf>,
    cancel: Cancel,
}

impl Sandbox {
    /// Programs run uncontained until [`Self::contain`] has succeeded.
    pub fn new(secrets: Secrets, environment: &Environment, cancel: &Cancel) -> Self {
        let path = environment.get(OsStr::new("PATH"));
        let key_file = variable(environment, KEY_FILE_VARIABLE);
        let key_file = key_file.and_then(|file| Path::new(&file).canonicalize().ok());
        let (mut passed, redactor) = (
            secrets.for_child(environment),
            secrets.redactor(environment),
        );
        passed.retain(|name, value| {
            let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
            let is_vital = ["PATH", "HOME"].contains(&&*name);
            is_vital || !is_hidden_name(&name) && redactor.hide_in_setting(&value) == value
        });
        Self {
            bubblewrap: None,
            environment: passed,
            readable: path.into_iter().flat_map(env::split_paths).collect(),
            key_file: key_file.filter(|file| file.is_file()),
            cancel: cancel.clone(),
        }
    }

    pub fn allow_reading(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        self.readable.extend(paths);
    }

    /// Turns containment on, or tells why it cannot work on this machine.
    pub fn contain(&mut self, folder: &Path) -> Result<(), String> {
        let found = find_program("bwrap", &self.environment);
        self.bubblewrap = Some(found.ok_or("the package bubblewrap is not installed")?);
        let cause = match process::run(&mut self.command("true", folder), &self.cancel) {
            Ok((status, _)) if status.success() => return Ok(()),
            Ok((_, complaint)) => complaint.trim().to_owned(),
            Err(cause) => cause.to_string(),
        };
        self.bubblewrap = None;
        Err(format!("bubblewrap does not work here ({cause})"))
    }

    pub fn is_contained(&self) -> bool {
        self.bubblewrap.is_some()
    }

    /// A command that starts in `folder`, and can write nowhere else.
    pub fn command(&self, program: impl AsRef<OsStr>, folder: &Path) -> Command {
        self.command_with(&[], program.as_ref(), folder)
    }

    pub fn command_with_network(&self, program: impl AsRef<OsStr>, folder: &Path) -> Command {
        // The resolver's settings are often a link into this folder.
        let resolver = "/run/systemd/resolve";
        let flags = ["--share-net", "--ro-bind-try", resolver, resolver];
        self.command_with(&flags, program.as_ref(), folder)
    }

    fn command_with(&self, flags: &[&str], program: &OsStr, folder: &Path) -> Command {
        let Some(bubblewrap) = &self.bubblewrap else {
            let mut command = process::command(program, &self.environment);
            command.current_dir(folder);
            return command;
        };
        let mut command = process::command(bubblewrap, &self.environment);
        command.env_remove("TMPDIR").args(ISOLATION.split(' '));
        for emptied in EMPTIED {
            command.args(["--tmpfs", emptied]);
        }
        let is_emptied = |path: &&PathBuf| {
            (EMPTIED.map(Path::new).iter()).any(|it| path.starts_with(it) && path != it)
        };
        for path in self.readable.iter().filter(is_emptied) {
            command.arg("--ro-bind-try").args([path, path]);
        }
        command.arg("--bind").args([folder, folder]);
        if let Some(file) = &self.key_file {
            command.args(["--ro-bind", "/dev/null"]).arg(file);
        }
        command.args(flags).arg("--chdir").arg(folder);
        command.arg("--").arg(program);
        command
    }

    /// Runs a command to its end, adds its output to `log`, and returns whether it succeeded.
    pub fn run_logged(&self, command: &mut Command, log: &Path) -> Result<bool> {
        let file = File::options().append(true).create(true).open(log);
        let file = file.with_context(|| format!("cannot write {log:?}"))?;
        command.stdout(file.try_clone()?).stderr(file);
        let mut child = Child::spawn(command, Capture::Nothing)
            .with_context(|| format!("cannot start {:?}", command.get_program()))?;
        child.wait(&self.cancel, |_| false)?;
        let status = child.end(GRACE)?;
        self.cancel.check()?;
        Ok(status.success())
    }

    /// Runs a command to its end, and returns what it wrote to standard error if it failed.
    pub fn complaint(&self, command: &mut Command) -> Result<Option<String>> {
        let (status, stderr) = process::run(command, &self.cancel)?;
        Ok((!status.success()).then_some(stderr))
    }

    /// What a command prints, or `None` if it fails.
    pub fn printed(&self, command: &mut Command) -> Option<String> {
        let output = process::output(command, b"", &self.cancel).ok()?;
        (output.status.success()).then(|| String::from_utf8_lossy(&output.stdout).into_owned())
    }
}
