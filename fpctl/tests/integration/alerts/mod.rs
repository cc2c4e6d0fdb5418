//! `fpctl status --watch` and `--test-alert`, against an HTTP server on loopback.

mod delivery;
mod live;
mod secrecy;
mod services;
mod watching;
mod webhook;

use crate::support::*;
use std::fs;

const VARIABLE: &str = "FUZZPILOT_WEBHOOK_URL";
/// The secret part of every URL.
const TOKEN: &str = "hush-0123456789";
/// Where a watcher records what it has raised, and what is still to be sent.
const RECORD: &str = "out/fpctl/alerts.json";
/// More than any disk has free.
const FULL_DISK: &str = "--min-free 999999999999";

/// Holds `out`, where one instance with no crash has fuzzed for ten hours up to now.
fn made_up() -> Workspace {
    let workspace = Workspace::new();
    let shape = crate::record::Shape {
        instances: 1,
        seconds: 36_000,
        queue_entries: 1,
        recipes: 1,
        is_plain: false,
    };
    crate::record::write(&workspace.path("out"), &shape).unwrap();
    fs::remove_dir_all(workspace.path("out/fuzzer00/crashes")).unwrap();
    workspace
}

/// The machine's disk is no concern unless `options` make it one.
fn watch(workspace: &Workspace, url: &str, options: &str) -> Running {
    let disk = if options.contains("--min-free") {
        ""
    } else {
        "--min-free 0"
    };
    let line = format!("status --watch --json out {disk} {options}");
    Running::start(workspace.fpctl(&line).env(VARIABLE, url))
}

/// Waits until the watcher has recorded the replies to all its posts so far. If it were ended
/// sooner, the next watcher would rightly send them again.
#[track_caller]
fn wait_until_all_is_sent(watcher: &mut Running, workspace: &Workspace) {
    watcher.wait_until("no unsent alert", |_| {
        workspace.read_json(RECORD)["unsent"] == serde_json::json!([])
    });
}

fn screens(watcher: &Running) -> usize {
    watcher.output().matches("\"totals\"").count()
}

/// Until `more` further screens have been printed.
#[track_caller]
fn wait_for_screens(watcher: &mut Running, more: usize) {
    let wanted = screens(watcher) + more;
    watcher.wait_until("a screen", |watcher| screens(watcher) >= wanted);
}

/// Ctrl-C. Returns all that was printed.
#[track_caller]
fn end(mut watcher: Running) -> String {
    assert_eq!(watcher.interrupt(), Some(130), "{}", watcher.output());
    assert!(!watcher.output().contains(TOKEN), "{}", watcher.output());
    watcher.output()
}
