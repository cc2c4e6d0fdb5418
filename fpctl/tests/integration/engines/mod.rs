//! Every engine, binaries without source, and the solver, each run for real.

mod binary_only;
mod each;
mod libfuzzer;
mod solver;
mod together;
mod transparency;

use crate::support::*;
use serde_json::Value;
use std::path::Path;

const LIBFUZZER: &str = "clang -DHARNESS -fsanitize=fuzzer";

/// Builds a source file of this folder once for all tests, and puts the program at `name`.
fn install(workspace: &Workspace, compiler: &str, source: &str, libraries: &str, name: &str) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/integration/engines");
    let line = format!("{compiler} {} {libraries}", quoted(folder.join(source)));
    workspace.install(build_once(&line), name);
}

/// A workspace with `planted.c` as `./target`.
fn planted(compiler: &str) -> Workspace {
    let workspace = Workspace::new();
    install(
        &workspace,
        &format!("{compiler} -g -O1"),
        "planted.c",
        "",
        "target",
    );
    workspace
}

fn saved(workspace: &Workspace, folder: &str) -> Vec<String> {
    let mut names = workspace.list_or_empty(&format!("out/{folder}"));
    names.retain(|name| name.starts_with("id:"));
    names
}

/// Runs a campaign in `out` until `is_done`, stops it, and returns what it printed.
#[track_caller]
fn run_until(workspace: &Workspace, options: &str, mut is_done: impl FnMut() -> bool) -> String {
    let mut running = Running::start(&mut workspace.fpctl(&format!("run -o out {options}")));
    running.wait_until(options, |_| is_done());
    assert_eq!(running.interrupt(), Some(130), "{}", running.output());
    wait_until("the end of all processes", || {
        workspace.processes().is_empty()
    });
    running.output()
}

#[track_caller]
fn run_until_crash(workspace: &Workspace, options: &str) -> String {
    let has_crash = || !saved(workspace, "default/crashes").is_empty();
    run_until(workspace, &format!("-i seeds {options}"), has_crash)
}

fn bug_titles(workspace: &Workspace) -> Vec<String> {
    let findings = succeed_with_json(&mut workspace.fpctl("triage out --no-hangs --json"));
    let title = |bug: &Value| bug["title"].as_str().unwrap().to_owned();
    findings["bugs"]
        .as_array()
        .unwrap()
        .iter()
        .map(title)
        .collect()
}

#[track_caller]
fn assert_one_bug_in(workspace: &Workspace, function: &str) {
    let titles = bug_titles(workspace);
    assert!(
        matches!(&titles[..], [only] if only.ends_with(function)),
        "{titles:?}"
    );
}
