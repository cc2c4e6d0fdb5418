//! `--baseline` and `--fail-on-new`.

use super::*;
use std::fs;

const GATE: &str = "--baseline known.json --fail-on-new -- ./target";

/// Leaves nothing of the triage but its `bugs.json`, as a repository would hold it.
fn with_baseline(flags: &str, letters: &str) -> Workspace {
    let workspace = project(flags, letters);
    triage(&workspace, 0, "crashes -- ./target");
    workspace.write("known.json", workspace.read("crashes-triage/bugs.json"));
    for folder in ["crashes", "crashes-triage"] {
        fs::remove_dir_all(workspace.path(folder)).unwrap();
    }
    fs::create_dir(workspace.path("crashes")).unwrap();
    workspace
}

/// The numbers of new, known, fixed and unconfirmed bugs.
fn counts(findings: &Value) -> [usize; 4] {
    ["new", "known", "fixed", "unconfirmed"]
        .map(|list| findings["baseline"][list].as_array().unwrap().len())
}

fn sarif_states(workspace: &Workspace) -> Vec<String> {
    let log = workspace.read_json("crashes-triage/bugs.sarif");
    let results = log["runs"][0]["results"].as_array().unwrap().iter();
    let mut states =
        Vec::from_iter(results.map(|result| result["baselineState"].as_str().unwrap().to_owned()));
    states.sort();
    states
}

#[test]
fn only_a_new_bug_fails_and_a_known_one_stays_though_no_input_shows_it() {
    let workspace = with_baseline("", "A");
    workspace.write("library.c", format!("/* An edit above. */\n{LIBRARY}"));
    build(&workspace, "");
    assert_eq!(
        counts(&triage(&workspace, 0, &format!("crashes {GATE}"))),
        [0, 1, 0, 0]
    );
    workspace.write("crashes/B", "B");
    let output = exit_with(
        3,
        &mut workspace.fpctl(&format!("triage crashes -n 1 {GATE}")),
    );
    let printed = text(&output.stdout);
    let (new, known) = printed
        .split_once("New: 1")
        .unwrap()
        .1
        .split_once("Known: 1")
        .unwrap();
    assert!(
        new.contains("in second") && known.contains("in first"),
        "{printed}"
    );
    assert_eq!(sarif_states(&workspace), ["new", "unchanged"]);
}

#[test]
fn a_bug_is_fixed_once_its_input_passes() {
    let workspace = with_baseline("", "A");
    build(&workspace, "-DFIRST_FIXED");
    let findings = triage(&workspace, 0, &format!("crashes {GATE}"));
    assert_eq!(counts(&findings), [0, 0, 1, 0]);
    assert_eq!(findings["inputs"], 0);
    assert!(sarif_states(&workspace).is_empty());
}

#[test]
fn a_bug_behind_a_fixed_one_is_new() {
    let workspace = with_baseline("", "H");
    let mut known = workspace.read_json("known.json");
    known["bugs"][0]["input_base64"] = "SA==".into();
    workspace.write("known.json", known.to_string());
    build(&workspace, "-DFIRST_FIXED");
    assert_eq!(
        counts(&triage(&workspace, 3, &format!("crashes {GATE}"))),
        [1, 0, 0, 1]
    );
}

#[test]
fn a_build_that_cannot_see_a_bug_does_not_fix_it() {
    let workspace = with_baseline("-fsanitize=address", "O");
    build(&workspace, "");
    // The second round has the first one's findings as its baseline.
    for _ in 0..2 {
        let findings = triage(&workspace, 0, &format!("crashes {GATE}"));
        assert_eq!(counts(&findings), [0, 0, 0, 1]);
        assert_holds(
            &findings["baseline"].to_string(),
            &["lacks AddressSanitizer"],
        );
        assert_eq!(sarif_states(&workspace), ["unchanged"]);
        workspace.write("known.json", findings.to_string());
    }
}

#[test]
fn no_gate_passes_without_its_baseline_or_with_an_input_that_did_not_run() {
    let workspace = with_baseline("", "A");
    let gate = || workspace.fpctl(&format!("triage crashes -n 1 {GATE}"));
    fs::File::create(workspace.path("crashes/huge"))
        .unwrap()
        .set_len(17 << 20)
        .unwrap();
    let output = exit_with(1, &mut gate());
    assert_holds(&text(&output.stderr), &["huge was not run"]);
    workspace.write("known.json", "[]");
    fail_with(&mut gate(), &["baseline", "known.json"]);
    fs::remove_file(workspace.path("known.json")).unwrap();
    fail_with(&mut gate(), &["baseline", "No such file"]);
    exit_with(2, &mut workspace.fpctl("triage crashes --fail-on-new"));
}
