//! How fpctl and the library come by the target's source tree.

use crate::support::*;
use serde_json::{Value, json};
use std::process::Command;

const MAIN: &str = "int getchar(void); int main(void) { return getchar() == 'a'; }";

fn tree_of(command: &mut Command) -> Value {
    succeed_with_json(command)["source"].take()
}

fn in_full(workspace: &Workspace, name: &str) -> Value {
    json!(workspace.path(name).canonicalize().unwrap())
}

#[test]
fn a_named_tree_comes_before_that_of_the_debug_information() {
    let workspace = Workspace::new();
    workspace.write("project/src/main.c", MAIN);
    workspace.write("project/LICENSE", "");
    workspace.compile("afl-clang-fast -g project/src/main.c", "target");
    let analyze = || workspace.fpctl("analyze --json -- ./target");
    assert_eq!(tree_of(&mut analyze()), in_full(&workspace, "project"));
    assert_eq!(tree_of(analyze().env("FUZZPILOT_SOURCE", "seeds")), "seeds");
    for (name, value) in [
        ("FUZZPILOT_LEARN", "-source"),
        ("FUZZPILOT_ABLATION", "no-static-analysis"),
        ("HOME", "project"),
    ] {
        assert_eq!(tree_of(analyze().env(name, value)), Value::Null, "{name}");
    }
}

#[test]
fn a_build_leads_to_the_users_tree_and_not_to_its_copy() {
    let workspace = Workspace::new();
    workspace.write("project/main.c", MAIN);
    let mut build = workspace.fpctl("build -p afl -o ../builds -- sh -c '$CC main.c -o main'");
    succeed(build.current_dir(workspace.path("project")));
    let mut analyze = workspace.fpctl("analyze --json -- builds/afl/main");
    assert_eq!(tree_of(&mut analyze), in_full(&workspace, "project"));
}

#[test]
fn a_campaign_keeps_its_tree_and_refuses_a_missing_one() {
    let workspace = Workspace::with_target();
    let start = "run -i seeds -o out --time 0.1 --afl '-t 5000' --source tree -- ./target";
    fail_with(&mut workspace.fpctl(start), &["source tree", "--source"]);
    assert!(!workspace.path("out").exists());
    workspace.write("tree/README", "words");
    succeed(&mut workspace.fpctl(start));
    let found = tree_of(&mut workspace.fpctl("analyze --json out"));
    assert_eq!(found, in_full(&workspace, "tree"));

    let resume = || workspace.fpctl("run --resume -o out --dry-run");
    assert_holds(&succeed(&mut resume()), &["FUZZPILOT_SOURCE=tree "]);
    let line = succeed(resume().env("FUZZPILOT_SOURCE", "seeds"));
    assert!(!line.contains("FUZZPILOT_SOURCE=tree"), "{line}");
}
