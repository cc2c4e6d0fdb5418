//! Sets up campaigns that load the library.

use super::{Fuzzer, Instance};
use fuzzpilot_test_support::{Fixture, Workspace, library};
use serde_json::json;
use std::fs;
use std::path::Path;
use std::process::Command;

/// What a workspace needs to run afl-fuzz with the library.
pub trait Campaigns {
    /// Also holds `store`, an empty recipe store.
    fn with_store() -> Self;

    /// Holds the store, and this seed in place of the usual one.
    fn with_seed(seed: &[u8]) -> Self;

    /// Writes the program `./target`.
    fn write_target(&self, content: impl AsRef<[u8]>) -> &'static Path;

    /// Writes `./target` as a script that runs `commands`, then the gates on stdin.
    /// afl-fuzz accepts it only with `AFL_SKIP_BIN_CHECK`.
    fn write_script_target(&self, commands: &str) -> &'static Path;

    /// Puts `<name>.json`, a recipe with one word, in the store.
    fn add_recipe(&self, name: &str, word: &str);

    fn instance(&self, name: &str) -> Instance;

    /// A command whose environment names the library and the store.
    fn with_library(&self, program: impl AsRef<Path>) -> Command;

    /// afl-fuzz on `target`. It starts from `seeds/` unless `options` has `-i`.
    fn afl_fuzz(&self, options: &[&str], target: impl AsRef<Path>) -> Command;

    /// Starts a campaign on the persistent gates.
    fn fuzz(&self, options: &[&str], variables: &[(&str, &str)]) -> Fuzzer;

    /// Starts a command that runs the default instance.
    fn start(&self, command: &mut Command) -> Fuzzer;
}

impl Campaigns for Workspace {
    fn with_store() -> Self {
        let workspace = Self::new();
        fs::create_dir(workspace.path("store")).unwrap();
        workspace
    }

    fn with_seed(seed: &[u8]) -> Self {
        let workspace = Self::with_store();
        workspace.write("seeds/seed", seed);
        workspace
    }

    fn write_target(&self, content: impl AsRef<[u8]>) -> &'static Path {
        self.write_program("target", content);
        Path::new("./target")
    }

    fn write_script_target(&self, commands: &str) -> &'static Path {
        std::os::unix::fs::symlink(Fixture::ForkingGates.path(), self.path("gates")).unwrap();
        self.write_target(format!("#!/bin/sh\n{commands}\nexec ./gates\n"))
    }

    fn add_recipe(&self, name: &str, word: &str) {
        self.write(
            &format!("store/{name}.json"),
            json!({"tokens": [word]}).to_string(),
        );
    }

    fn instance(&self, name: &str) -> Instance {
        Instance {
            folder: self.path("out").join(name),
        }
    }

    fn with_library(&self, program: impl AsRef<Path>) -> Command {
        let mut command = self.command(program.as_ref());
        command
            .env("AFL_CUSTOM_MUTATOR_LIBRARY", library())
            .env("AFL_SKIP_CPUFREQ", "1")
            .env("FUZZPILOT_RECIPE_STORE", "store");
        command
    }

    fn afl_fuzz(&self, options: &[&str], target: impl AsRef<Path>) -> Command {
        let mut command = self.with_library("afl-fuzz");
        if !options.contains(&"-i") {
            command.args(["-i", "seeds"]);
        }
        // A busy machine must not make a seed time out.
        command
            .args(["-o", "out", "-t", "5000"])
            .args(options)
            .arg("--")
            .arg(target.as_ref());
        command
    }

    fn fuzz(&self, options: &[&str], variables: &[(&str, &str)]) -> Fuzzer {
        let mut command = self.afl_fuzz(options, Fixture::PersistentGates.path());
        self.start(command.envs(variables.iter().copied()))
    }

    fn start(&self, command: &mut Command) -> Fuzzer {
        Fuzzer::start(command, self.instance("default"))
    }
}
