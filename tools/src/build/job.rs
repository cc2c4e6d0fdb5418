//! One profile's build: copy the tree, run the command, look at the result.

use super::products::Products;
use super::profile::Profile;
use super::tree::Tree;
use super::{compilers, copies};
use crate::Context;
use anyhow::{Context as _, Result, bail, ensure};
use fuzzpilot_base::environment::Environment;
use fuzzpilot_base::files;
use fuzzpilot_base::process::{self, Capture, Child};
use std::ffi::OsString;
use std::fmt;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::time::Duration;

const GRACE: Duration = Duration::from_secs(2);
/// How much of a failed build's log is searched for the cause.
const MAX_LOG_BYTES: u64 = 1 << 20;

/// The build worked, but this program of it is not one for libFuzzer.
#[derive(Debug)]
pub struct NoHarness(pub PathBuf);

impl fmt::Display for NoHarness {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let program = self.0.display();
        write!(
            out,
            "{program} is no libFuzzer program: compile with $CC or $CXX, and link an LLVMFuzzerTestOneInput with $LIB_FUZZING_ENGINE"
        )
    }
}

/// What the builds of all profiles have in common.
pub struct Job {
    pub tree: Tree,
    /// As the user gave it.
    pub output: PathBuf,
    pub command: Vec<OsString>,
    /// The command without its secrets.
    pub shown_command: Vec<String>,
    pub environment: Environment,
    pub context: Context,
}

impl Job {
    pub fn folder(&self, profile: Profile) -> PathBuf {
        self.output.join(profile.name())
    }

    pub fn log(&self, profile: Profile) -> PathBuf {
        self.folder(profile).with_extension("log")
    }

    /// Replaces any earlier result. Succeeds only with an instrumented program.
    pub fn build(&self, profile: Profile) -> Result<Products> {
        let copy = self.output.canonicalize()?.join(profile.name());
        let command = self.command_in(&copy, profile)?;
        if copy.exists() {
            fs::remove_dir_all(&copy)
                .with_context(|| format!("cannot remove {}", copy.display()))?;
        }
        self.tree.copy_to(&copy, &self.context)?;
        copies::note(&copy, &self.tree, &self.shown_command)?;
        let status = self.run(command)?;
        ensure!(
            status.success(),
            "the command failed ({status}): {}see {}",
            match self.lacks_lld(profile) {
                true => "afl-clang-lto cannot find its linker, so install the package lld; ",
                false => "",
            },
            self.log(profile).display()
        );

        let products = Products::of(&copy, profile)?;
        match (&products.programs[..], products.plain_programs.first()) {
            ([], None) => bail!(
                "the command made no program in {}: have it link one below the folder that it starts in",
                self.folder(profile).display()
            ),
            ([], Some(plain)) if profile == Profile::Libfuzzer => bail!(NoHarness(plain.clone())),
            ([], Some(plain)) => bail!(
                "{} lacks the instrumentation: have the command compile with $CC or $CXX, as in sh -c 'make CC=$CC CXX=$CXX'",
                plain.display()
            ),
            _ => Ok(products),
        }
    }

    fn lacks_lld(&self, profile: Profile) -> bool {
        let log = files::read_tail(&self.log(profile), MAX_LOG_BYTES).unwrap_or_default();
        let is_complaint = |line: &str| line.contains("invalid linker") && line.contains("lld");
        profile == Profile::Lto && String::from_utf8_lossy(&log).lines().any(is_complaint)
    }

    fn command_in(&self, copy: &Path, profile: Profile) -> Result<Command> {
        let relocate = |word: &OsString| self.tree.relocate(word.as_ref(), copy);
        let mut words = self.command.iter().map(relocate);
        // A leak in a generator that the build runs must not fail the build.
        let mut environment = Environment::from([("ASAN_OPTIONS".into(), "detect_leaks=0".into())]);
        environment.extend(self.environment.clone());
        compilers::install(profile, &copy.with_extension("bin"), &mut environment)?;
        let mut command =
            process::command(words.next().context("the command is empty")?, &environment);
        let log = File::create(self.log(profile))?;

        command
            .args(words)
            .current_dir(copy)
            .stdout(log.try_clone()?)
            .stderr(log)
            .env("PWD", copy);
        Ok(command)
    }

    fn run(&self, mut command: Command) -> Result<ExitStatus> {
        self.context.cancel.check()?;
        let program = &self.command[0];
        let mut child = Child::spawn(&mut command, Capture::Nothing).with_context(|| {
            format!("cannot start {program:?} (for a shell's syntax, use sh -c '...')")
        })?;
        child.wait(&self.context.cancel, |_| false)?;
        Ok(child.end(GRACE)?)
    }
}
