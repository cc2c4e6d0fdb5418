//! `fpctl doctor`.

use crate::support::*;
use serde_json::Value;
use std::collections::BTreeMap;
use std::process::Command;

/// Each check's `status: message`.
#[track_caller]
fn findings(code: i32, command: &mut Command) -> BTreeMap<String, String> {
    let json: Value = serde_json::from_slice(&exit_with(code, command).stdout).unwrap();
    assert_eq!(json["ok"], code == 0);
    let entry = |finding: &Value| {
        let field = |name: &str| finding[name].as_str().unwrap().to_owned();
        (
            field("check"),
            format!("{}: {}", field("status"), field("message")),
        )
    };
    json["checks"]
        .as_array()
        .unwrap()
        .iter()
        .map(entry)
        .collect()
}

#[track_caller]
fn assert_finding(findings: &BTreeMap<String, String>, check: &str, status: &str, words: &str) {
    let found = findings.get(check);
    let is_match = found.is_some_and(|line| line.starts_with(status) && line.contains(words));
    assert!(is_match, "{check}: {findings:#?}");
}

#[test]
fn a_sound_campaign_passes_and_the_model_hears_nothing_of_it() {
    let workspace = Workspace::with_target();
    let server = MockServer::start(|_, _| Reply::content(r#"{"ready": true}"#));
    let mut command = workspace.fpctl("doctor --json -i seeds --afl '-t 5000' -- ./target @@");
    let findings = findings(0, command.env("FUZZPILOT_MODEL_ENDPOINT", server.url()));
    for check in [
        "afl-fuzz", "library", "compiler", "target", "seeds", "start", "model",
    ] {
        assert_finding(&findings, check, "ok", "");
    }
    let requests = server.requests();
    assert!(matches!(&requests[..], [only] if !only.body.to_string().contains("plain words")));
    assert_eq!(workspace.list(""), ["seeds", "target"]);
}

#[test]
fn every_problem_is_listed_with_its_fix() {
    let workspace = Workspace::new();
    workspace.write(
        "typo.yaml",
        "target:\n  binary: /bin/sh\n  input_dr: seeds\n",
    );
    let server = MockServer::start(|_, _| Reply::error(401, "bad key sk-secret-key"));
    let mut command = workspace.fpctl("doctor --json --config typo.yaml -o seeds/seed");
    command
        .env("PATH", "/nowhere")
        .env("FUZZPILOT_MODEL_ENDPOINT", server.url())
        .env("FUZZPILOT_MODEL_API_KEY", "sk-secret-key");
    let findings = findings(1, &mut command);
    assert_finding(
        &findings,
        "config",
        "warning",
        "did you mean target.input_dir",
    );
    assert_finding(&findings, "afl-fuzz", "failed", "install AFL++");
    assert_finding(&findings, "compiler", "warning", "apt install");
    assert_finding(&findings, "disk", "failed", "another -o");
    assert_finding(&findings, "target", "failed", "afl-clang-fast");
    assert_finding(&findings, "seeds", "failed", "-i");
    assert_finding(&findings, "model", "failed", "FUZZPILOT_MODEL_API_KEY");
    assert!(!findings["model"].contains("sk-secret-key"));
}

#[test]
fn crashing_seeds_are_found_by_running_them() {
    let workspace = Workspace::with_target();
    workspace.write("seeds/seed", "CRASH");
    let mut command = workspace.fpctl("doctor -i seeds -- ./target");
    let screen = text(&exit_with(1, command.env("TMPDIR", workspace.path(""))).stdout);
    assert!(
        screen.contains("FAILED   start         every seed crashes"),
        "{screen}"
    );
}

#[test]
fn with_no_options_only_the_machine_is_checked() {
    let screen = succeed(&mut Workspace::new().fpctl("doctor"));
    let checks: Vec<_> = screen
        .lines()
        .flat_map(|line| line.split_whitespace().nth(1))
        .collect();
    assert_eq!(
        checks,
        [
            "afl-fuzz",
            "library",
            "compiler",
            "core_pattern",
            "cpu",
            "disk"
        ]
    );
}

#[test]
fn the_folder_and_the_recipes_are_judged_as_a_run_would() {
    let workspace = Workspace::new();
    workspace.write("old/default/fuzzer_stats", "");
    workspace.write("good/words.json", r#"{"tokens": ["word"]}"#);
    workspace.write("bad/torn.json", "{");
    for (code, output, store, of_output, of_recipes) in [
        (0, "new", "good", ("ok", "free"), ("ok", "1 file")),
        (
            0,
            "old",
            "bad",
            ("warning", "--resume"),
            ("warning", "torn.json"),
        ),
        (
            1,
            "seeds",
            "gone",
            ("failed", "other files"),
            ("warning", "create it"),
        ),
    ] {
        workspace.write(
            "config.yaml",
            format!("mutation_strategy:\n  recipe_store: {store}\n"),
        );
        let line = format!("doctor --json --config config.yaml -o {output}");
        let findings = findings(code, &mut workspace.fpctl(&line));
        assert_finding(&findings, "output", of_output.0, of_output.1);
        assert_finding(&findings, "recipes", of_recipes.0, of_recipes.1);
    }
}
