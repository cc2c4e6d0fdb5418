//! One bug is one group with one lasting id, in C, C++ and Rust.

mod blame;
mod lasting;
mod ranks;
mod rust;
mod unwinding;

use crate::support::*;
use serde_json::Value;
use std::collections::BTreeSet;

/// A workspace with a one-byte input in `in` for each letter, which leaves nothing to minimise.
fn with_inputs(letters: &str) -> Workspace {
    let workspace = Workspace::new();
    for letter in letters.chars() {
        workspace.write(&format!("in/{letter}"), letter.to_string());
    }
    workspace
}

/// Writes `file`, builds `./t` from it, and returns the bugs of a triage into a new folder.
fn bugs_of(workspace: &Workspace, compiler: &str, file: &str, source: &str) -> Vec<Value> {
    workspace.write(file, source);
    workspace.compile(&format!("{compiler} -g {}", quoted(file)), "t");
    let _ = std::fs::remove_dir_all(workspace.path("found"));
    triage(workspace, "./t")
}

/// Into `found`, as it is.
fn triage(workspace: &Workspace, command: &str) -> Vec<Value> {
    let line = format!("triage in --json -n 1 -o found --timeout 1m -- {command}");
    let findings = succeed_with_json(&mut workspace.fpctl(&line));
    findings["bugs"].as_array().unwrap().clone()
}

/// The letters of a bug's inputs.
fn letters(bug: &Value) -> String {
    let paths = bug["inputs"].as_array().unwrap().iter();
    let letters = paths.filter_map(|path| path.as_str()?.chars().last());
    letters.collect::<BTreeSet<char>>().into_iter().collect()
}

/// For each bug, its letters and the text under `key`, sorted.
fn rows(bugs: &[Value], key: &str) -> Vec<String> {
    let row = |bug: &Value| format!("{}: {}", letters(bug), bug[key].as_str().unwrap());
    let mut rows: Vec<String> = bugs.iter().map(row).collect();
    rows.sort();
    rows
}

/// `groups` are the letters of each bug, in order and with a space between bugs.
#[track_caller]
fn assert_grouped(bugs: &[Value], groups: &str) {
    let mut found: Vec<String> = bugs.iter().map(letters).collect();
    found.sort();
    assert_eq!(found.join(" "), groups, "{:#?}", rows(bugs, "title"));
}
