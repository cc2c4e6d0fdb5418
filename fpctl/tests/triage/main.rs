//! `fpctl triage` on programs that the tests build with real compilers and sanitizers.

mod campaign;
mod faults;
mod grouping;
mod sanitizers;
mod signals;
#[path = "../support/mod.rs"]
mod support;

use serde_json::Value;
use support::{Workspace, succeed};

const ZOO: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/triage/zoo.c");

/// `./zoo`, built by `compiler` and its flags, and a file in `crashes` for each input.
fn zoo(compiler: &str, inputs: &[&str]) -> Workspace {
    let workspace = Workspace::new();
    build(&workspace, compiler, ZOO);
    for input in inputs {
        workspace.write(&format!("crashes/{input}"), input);
    }
    workspace
}

fn build(workspace: &Workspace, compiler: &str, source: &str) {
    let mut words = compiler.split(' ');
    let mut command = workspace.command(words.next().unwrap());
    let flags = ["-g", "-w", "-pthread", "-o", "zoo", source];
    succeed(command.args(flags).args(words));
}

fn triage(workspace: &Workspace, arguments: &str) -> Value {
    let json = succeed(&mut workspace.fpctl(&format!("triage --json {arguments}")));
    serde_json::from_str(&json).unwrap()
}

fn bugs(findings: &Value) -> &[Value] {
    findings["bugs"].as_array().unwrap()
}

/// One text of each bug, sorted.
fn each<'a>(findings: &'a Value, key: &str) -> Vec<&'a str> {
    let text = |bug: &'a Value| bug[key].as_str().unwrap();
    let mut texts: Vec<&str> = bugs(findings).iter().map(text).collect();
    texts.sort_unstable();
    texts
}

/// The bug of the input with this name in `crashes`.
#[track_caller]
fn bug_of<'a>(findings: &'a Value, input: &str) -> &'a Value {
    let path = Value::from(format!("crashes/{input}"));
    let has_input = |bug: &&Value| bug["inputs"].as_array().unwrap().contains(&path);
    let bug = bugs(findings).iter().find(has_input);
    bug.unwrap_or_else(|| panic!("no bug has {input}: {findings:#}"))
}

/// Each row has an input, and its bug's title and severity.
#[track_caller]
fn assert_classified(compiler: &str, rows: &[[&str; 3]]) -> Value {
    let inputs: Vec<&str> = rows.iter().map(|[input, ..]| *input).collect();
    let workspace = zoo(compiler, &inputs);
    let findings = triage(&workspace, "crashes -n 1 -- ./zoo @@");
    for [input, title, severity] in rows {
        let bug = bug_of(&findings, input);
        assert_eq!(
            [&bug["title"], &bug["severity"]],
            [title, severity],
            "{compiler}: {bug:#}"
        );
    }
    findings
}
