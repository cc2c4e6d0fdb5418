//! The support crate, and what only fpctl's tests need.

pub use fuzzpilot_test_support::*;
use std::process::Command;

/// Runs fpctl in a workspace.
pub trait Fpctl {
    /// fpctl with the words of `line`, split as a shell would.
    fn fpctl(&self, line: &str) -> Command;
}

impl Fpctl for Workspace {
    fn fpctl(&self, line: &str) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_fpctl"));
        command.env("FUZZPILOT_LIBRARY", library());
        command.args(shlex::split(line).unwrap());
        command
    }
}

/// Commits all that is in a folder of the workspace, which becomes a repository if it is none.
pub fn commit_all(workspace: &Workspace, folder: &str, subject: &str) {
    let script = r#"cd "$0"; git init -q; git add .; git -c user.name=t -c user.email=t@example.invalid commit -qm "$1""#;
    succeed(
        workspace
            .command("sh")
            .args(["-ec", script, folder, subject]),
    );
}

/// The live process of an instance in `out` that has written its figures.
pub fn fuzzer_of(workspace: &Workspace, instance: &str) -> Option<u32> {
    let stats = workspace.read_or_empty(&format!("out/{instance}/fuzzer_stats"));
    let line = stats.lines().find(|line| line.starts_with("fuzzer_pid"))?;
    let pid = line.split_once(':')?.1.trim().parse().ok()?;
    (!processes::has_ended(pid)).then_some(pid)
}

/// Waits until the instance is fuzzing, and returns its process.
#[track_caller]
pub fn wait_for_fuzzer(running: &mut Running, workspace: &Workspace, instance: &str) -> u32 {
    let mut pid = None;
    running.wait_until(instance, |_| {
        pid = fuzzer_of(workspace, instance);
        pid.is_some()
    });
    pid.unwrap()
}

/// The environment of each program that `running` has started in the workspace.
pub fn environments_below(running: &Running, workspace: &Workspace) -> Vec<String> {
    // Between its fork and its exec, a child shows its parent's command line and environment.
    let own = processes::command_line(running.id());
    let mut started = workspace.processes();
    started.retain(|&pid| processes::command_line(pid).is_some_and(|line| Some(line) != own));
    started
        .into_iter()
        .filter_map(processes::environment)
        .collect()
}

/// fpctl as `cargo build` leaves it, with the library beside it.
pub fn built_fpctl(workspace: &Workspace, line: &str) -> Command {
    if !workspace.path("bin/fpctl").exists() {
        workspace.install(env!("CARGO_BIN_EXE_fpctl"), "bin/fpctl");
        workspace.install(library(), "bin/libfuzzpilot.so");
    }
    let mut command = workspace.command(workspace.path("bin/fpctl"));
    command.args(shlex::split(line).unwrap());
    command
}
