//! A temporary folder in which C programs are built and fuzzers run.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};
use tempfile::TempDir;

pub fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Cargo builds the shared libraries beside the test executable.
pub fn library(name: &str) -> PathBuf {
    env::current_exe().unwrap().with_file_name(name)
}

/// Runs a command that must succeed, and returns what it printed.
pub fn run(command: &mut Command) -> String {
    let output = command
        .output()
        .unwrap_or_else(|cause| panic!("cannot run {command:?}: {cause}"));
    let [stdout, stderr] =
        [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    assert!(
        output.status.success(),
        "{command:?}: {}\n{stdout}\n{stderr}",
        output.status
    );
    stdout.into_owned()
}

fn afl_fuzz() -> PathBuf {
    env::var_os("FUZZPILOT_TEST_AFL_FUZZ").map_or("afl-fuzz".into(), PathBuf::from)
}

pub struct Workshop(TempDir);

impl Workshop {
    /// Holds `seeds`, with one seed.
    pub fn new() -> Self {
        let workshop = Self(TempDir::new().unwrap());
        fs::create_dir(workshop.path("seeds")).unwrap();
        fs::write(workshop.path("seeds/plain"), "open the door").unwrap();
        workshop
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// A command that runs in the folder, free of the caller's fuzzer settings.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(&self.0).env_clear();
        command.envs(env::var_os("PATH").map(|path| ("PATH", path)));
        command
    }

    /// Builds `output` from `sources` and the C API, with warnings as errors.
    pub fn compile(&self, compiler: &str, flags: &[&str], sources: &[&str], output: &str) {
        run(self
            .command(compiler)
            .args(["-Wall", "-Wextra", "-Wpedantic", "-Werror", "-I"])
            .arg(source("include"))
            .args(flags)
            .args(sources.iter().map(|path| source(path)))
            .arg(library("libfuzzpilot_c.so"))
            .args(["-o", output]));
    }

    /// Builds the locked target for AFL++.
    pub fn compile_afl_target(&self) {
        run(self
            .command(afl_fuzz().with_file_name("afl-clang-fast"))
            .arg(source("tests/c_api/locked_target.c"))
            .args(["-o", "target"]));
    }

    /// A campaign on that target, which ends at its first crash or at `limit`.
    pub fn afl_fuzz(&self, mutator: &Path, output: &str, limit: [&str; 2]) -> Command {
        let switches = [
            "AFL_BENCH_UNTIL_CRASH",
            "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES",
            "AFL_NO_AFFINITY",
            "AFL_NO_UI",
            "AFL_SKIP_CPUFREQ",
        ];
        let mut command = self.command(afl_fuzz());
        command
            .envs(switches.map(|name| (name, "1")))
            .env("AFL_CUSTOM_MUTATOR_LIBRARY", mutator)
            .args(["-i", "seeds", "-o", output, "-s", "1", "-t", "5000"])
            .args(limit)
            .args(["--", "./target"]);
        command
    }
}
