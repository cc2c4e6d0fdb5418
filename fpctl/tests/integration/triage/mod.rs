//! `fpctl triage` on programs that the tests build with real compilers and sanitizers.

mod campaign;
mod faults;
mod grouping;
mod sanitizers;
mod signals;

use crate::support::*;
use serde_json::Value;

const ZOO: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/tests/integration/triage/zoo.c"
);

/// `./zoo`, built by `compiler` and its flags, and a file in `crashes` for each input.
fn zoo(compiler: &str, inputs: &[&str]) -> Workspace {
    let workspace = Workspace::new();
    workspace.install(build_once(&compiler_line(compiler, ZOO)), "zoo");
    for input in inputs {
        workspace.write(&format!("crashes/{input}"), input);
    }
    workspace
}

fn build(workspace: &Workspace, compiler: &str, source: &str) {
    workspace.compile(&compiler_line(compiler, source), "zoo");
}

fn compiler_line(compiler: &str, source: &str) -> String {
    format!("{compiler} -g -w -pthread {}", quoted(source))
}

fn triage(workspace: &Workspace, arguments: &str) -> Value {
    succeed_with_json(&mut workspace.fpctl(&format!("triage --json {arguments}")))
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
