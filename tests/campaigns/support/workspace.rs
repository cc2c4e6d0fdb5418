//! A temporary folder with seeds and a recipe store, and the commands that run in it.

use super::{Fuzzer, Instance, Target, afl_tool, library};
use serde_json::json;
use std::env;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::TempDir;

/// Declare it before its fuzzers, so that they are dropped first.
pub struct Workspace(TempDir);

impl Workspace {
    pub fn new() -> Self {
        Self::with_seed(b"plain words to begin with\n")
    }

    pub fn with_seed(seed: &[u8]) -> Self {
        let workspace = Self(tempfile::tempdir().unwrap());
        workspace.write("seeds/seed", seed);
        fs::create_dir(workspace.path("store")).unwrap();
        workspace
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes a file in one step, so that a running campaign never sees part of it.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let (draft, path) = (self.path("draft"), self.path(name));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&draft, content).unwrap();
        fs::rename(draft, path).unwrap();
    }

    /// Writes the program `./target`.
    pub fn write_target(&self, content: impl AsRef<[u8]>) -> &'static Path {
        // Installed by a child: a file that this process has open for writing may be inherited by
        // another test's fork, and could then not be executed.
        self.write("target.draft", content);
        super::succeed(self.command("install").args(["target.draft", "target"]));
        Path::new("./target")
    }

    /// Writes `./target` as a script that runs `commands`, then the gates on stdin.
    /// afl-fuzz accepts it only with `AFL_SKIP_BIN_CHECK`.
    pub fn write_script_target(&self, commands: &str) -> &'static Path {
        std::os::unix::fs::symlink(Target::ForkingGates.path(), self.path("gates")).unwrap();
        self.write_target(format!("#!/bin/sh\n{commands}\nexec ./gates\n"))
    }

    /// Puts `<name>.json`, a recipe with one word, in the store.
    pub fn add_recipe(&self, name: &str, word: &str) {
        self.write(
            &format!("store/{name}.json"),
            json!({"tokens": [word]}).to_string(),
        );
    }

    pub fn instance(&self, name: &str) -> Instance {
        Instance::new(self.path("out").join(name))
    }

    /// Runs in this folder with the library loaded, and with none of the caller's settings.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let afl_folder = afl_tool("afl-fuzz").parent().unwrap().to_owned();
        let callers_path = env::var_os("PATH").unwrap();
        let path = std::iter::once(afl_folder).chain(env::split_paths(&callers_path));
        let mut command = Command::new(program);
        command
            .current_dir(self.0.path())
            .env_clear()
            .env("PATH", env::join_paths(path).unwrap())
            .env("AFL_CUSTOM_MUTATOR_LIBRARY", library())
            .env("AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES", "1")
            .env("AFL_NO_AFFINITY", "1")
            .env("AFL_SKIP_CPUFREQ", "1")
            .env("FUZZPILOT_RECIPE_STORE", "store");
        command
    }

    /// afl-fuzz on `target`. It starts from `seeds/` unless `options` has `-i`.
    pub fn afl_fuzz(&self, options: &[&str], target: &Path) -> Command {
        let mut command = self.command(afl_tool("afl-fuzz"));
        if !options.contains(&"-i") {
            command.args(["-i", "seeds"]);
        }
        // A busy machine must not make a seed time out.
        command
            .args(["-o", "out", "-t", "5000"])
            .args(options)
            .arg("--")
            .arg(target);
        command
    }

    /// Starts a campaign on the persistent gates.
    pub fn fuzz(&self, options: &[&str], variables: &[(&str, &str)]) -> Fuzzer {
        let mut command = self.afl_fuzz(options, Target::PersistentGates.path());
        self.start(command.envs(variables.iter().copied()))
    }

    /// Starts a command that runs the default instance.
    pub fn start(&self, command: &mut Command) -> Fuzzer {
        Fuzzer::start(command, self.instance("default"))
    }
}
