//! One profile's build: copy the tree, run the command, look at the result.

use super::copies;
use super::products::Products;
use super::profile::Profile;
use super::tree::Tree;
use crate::Context;
use anyhow::{Context as _, Result, bail, ensure};
use fuzzpilot_base::environment::{Environment, remove_prefixed};
use fuzzpilot_base::files;
use fuzzpilot_base::process::{self, Capture, Child, find_program};
use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::time::Duration;
use std::{env, fmt};

/// Each wrapper's variable, its name, and its suffix to the C compiler's name.
const WRAPPERS: [(&str, &str, &str); 2] = [("CC", "fpctl-cc", ""), ("CXX", "fpctl-c++", "++")];
/// Starts of variables that choose the instrumentation, which is the profile's to choose.
const OVERRULED: [&str; 6] = [
    "AFL_USE_",
    "AFL_CMPLOG",
    "AFL_LLVM_CMPLOG",
    "AFL_GCC_CMPLOG",
    "AFL_LLVM_INSTRUMENT",
    "AFL_CC_COMPILER",
];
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
        let compiler = profile.compiler();
        ensure!(
            find_program(compiler, &self.environment).is_some(),
            "{compiler} is not on PATH: install the packages afl++, clang and libclang-rt-dev"
        );
        for (_, tool) in profile.tools() {
            ensure!(
                find_program(tool, &self.environment).is_some(),
                "{tool} is not on PATH: install the package llvm"
            );
        }
        let copy = self.output.canonicalize()?.join(profile.name());
        if copy.exists() {
            fs::remove_dir_all(&copy)
                .with_context(|| format!("cannot remove {}", copy.display()))?;
        }
        self.tree.copy_to(&copy, &self.context)?;
        copies::note(&copy, &self.tree, &self.shown_command)?;
        let status = self.run(self.command_in(&copy, profile)?)?;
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
        remove_prefixed(&mut environment, &OVERRULED);
        let mut command =
            process::command(words.next().context("the command is empty")?, &environment);
        let log = File::create(self.log(profile))?;

        command
            .args(words)
            .current_dir(copy)
            .stdout(log.try_clone()?)
            .stderr(log)
            .envs(WRAPPERS.map(|(variable, name, _)| (variable, name)))
            .envs(profile.tools().iter().copied())
            .env("PATH", self.path_with_wrappers(copy, profile)?)
            .env("PWD", copy)
            .env("LIB_FUZZING_ENGINE", "-fsanitize=fuzzer")
            .env("FPCTL_PROFILE", profile.name());
        Ok(command)
    }

    /// The wrappers go on `PATH`, because make would split a path in `CC` at its spaces.
    fn path_with_wrappers(&self, copy: &Path, profile: Profile) -> Result<OsString> {
        let folder = copy.with_extension("bin");
        fs::create_dir_all(&folder)?;
        for (_, name, suffix) in WRAPPERS {
            let wrapper = folder.join(name);
            let compiler = format!("{}{suffix}", profile.compiler());
            fs::write(&wrapper, profile.wrapper(&compiler))?;
            fs::set_permissions(&wrapper, Permissions::from_mode(0o755))?;
        }
        let path = self.environment.get(OsStr::new("PATH"));
        let others = path.into_iter().flat_map(env::split_paths);
        env::join_paths([folder].into_iter().chain(others))
            .context("the output folder cannot go on PATH: choose one with no `:` in its path")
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
