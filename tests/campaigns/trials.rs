//! A trial's children: their faults are theirs alone, and none outlives the campaign.

use crate::planning::BRISK;
use crate::support::*;
use serde_json::json;
use std::fs;
use std::process::Command;

/// Every process of this workspace's trials, with whether it is an afl-fuzz.
fn children(workspace: &Workspace) -> Vec<(String, bool)> {
    let mark = format!("FUZZPILOT_TRIAL={}", workspace.path("out").display());
    let is_marked = |pid: &String| {
        contains(
            &fs::read(format!("/proc/{pid}/environ")).unwrap_or_default(),
            &mark,
        )
    };
    let describe = |pid: String| {
        let name = fs::read_to_string(format!("/proc/{pid}/comm")).unwrap_or_default();
        (pid, name == "afl-fuzz\n")
    };
    file_names("/proc".as_ref())
        .into_iter()
        .filter(is_marked)
        .map(describe)
        .collect()
}

/// Waits for a child that has started its target, and returns its process id.
fn running_child(workspace: &Workspace, fuzzer: &mut Fuzzer) -> String {
    let fuzzers = || {
        let all = children(workspace);
        let is_fuzzing = all.iter().filter(|(_, is_fuzzer)| !is_fuzzer).count() >= 2;
        all.into_iter()
            .find(|(_, is_fuzzer)| is_fuzzing && *is_fuzzer)
    };
    let found = std::cell::RefCell::new(None);
    fuzzer.wait_until("a child", |_| {
        found.replace(fuzzers());
        found.borrow().is_some()
    });
    found.take().unwrap().0
}

fn segments_of(pid: &str) -> usize {
    let table = fs::read_to_string("/proc/sysvipc/shm").unwrap();
    table
        .lines()
        .filter(|row| row.split_whitespace().nth(4) == Some(pid))
        .count()
}

#[test]
fn nothing_is_left_after_ctrl_c_or_a_kill() {
    for is_killed in [false, true] {
        let workspace = Workspace::new();
        let mut fuzzer = workspace.fuzz(&[], &[BRISK[0], ("FUZZPILOT_MICRO_BUDGET_SEC", "600")]);
        let child = running_child(&workspace, &mut fuzzer);
        assert!(segments_of(&child) > 0);
        match is_killed {
            true => fuzzer.kill(),
            false => assert_no_message(&fuzzer.stop()),
        }
        assert!(eventually(
            || children(&workspace).is_empty() && segments_of(&child) == 0
        ));
    }
}

#[test]
fn a_child_that_crashes_or_hangs_fails_its_trial_alone() {
    let workspace = Workspace::new();
    let mut fuzzer = workspace.fuzz(&[], &[BRISK[0], ("FUZZPILOT_MICRO_BUDGET_SEC", "2")]);
    for signal in ["KILL", "STOP"] {
        let child = running_child(&workspace, &mut fuzzer);
        succeed(Command::new("sh").args(["-c", r#"kill -s "$0" "$1""#, signal, &child]));
        let is_gone = || {
            segments_of(&child) == 0 && children(&workspace).iter().all(|(pid, _)| *pid != child)
        };
        fuzzer.wait_until("the child's end", |_| is_gone());
    }
    fuzzer.wait_until("the results", |fuzzer| {
        fuzzer.instance.events("trial").len() >= 3
    });
    assert_one_message(&fuzzer.stop(), &["a trial failed"]);
    let count = |outcome: &str| {
        fuzzer.instance.number(&format!(
            "select count(*) from micro_results where {outcome}"
        ))
    };
    assert_eq!(count("outcome = 'failed' and error is not null"), Some(2));
    assert!(count("outcome != 'failed' and execs_done > 0") > Some(0));
    assert!(eventually(|| children(&workspace).is_empty()));
}

#[test]
fn a_child_that_cannot_start_says_why() {
    let workspace = Workspace::new();
    let target = workspace.write_target(fs::read(Target::PersistentGates.path()).unwrap());
    let mut fuzzer = workspace.start(workspace.afl_fuzz(&[], target).envs(BRISK));
    fuzzer.wait_for_recipe("binary");
    fs::remove_file(workspace.path("target")).unwrap();
    fuzzer.wait_for_messages(1);
    workspace.add_recipe("still", HASHED_WORDS[0]);
    fuzzer.wait_for_find(HASHED_WORDS[0]);
    assert_one_message(
        &fuzzer.stop(),
        &["a trial failed", "not found or not executable"],
    );
}

#[test]
fn a_trials_crash_is_kept_and_reaches_the_campaign_but_the_key_reaches_no_child() {
    const KEY: &str = "test-key-77e0c3a19b";
    let workspace = Workspace::new();
    let server = ModelServer::start(|number, _| {
        let token = if number < 2 {
            "useless"
        } else {
            HASHED_WORDS[1]
        };
        Reply::content(&json!({"tokens": [token]}).to_string())
    });
    workspace.write(
        "config.yaml",
        "micro_campaign:\n  num_candidates: 1\nmodel:\n  api_key_env: SOME_NAME\n",
    );
    let mut command = workspace.afl_fuzz(&[], Target::PersistentGates.path());
    command.envs(BRISK).envs([
        ("FUZZPILOT_CONFIG", "config.yaml"),
        ("SOME_NAME", KEY),
        ("SECOND_GATE_ABORTS", "1"),
    ]);
    let mut fuzzer = workspace.start(
        command
            .env("FUZZPILOT_MODEL_ENDPOINT", server.url())
            .env("FUZZPILOT_MODEL", "test"),
    );
    let child = running_child(&workspace, &mut fuzzer);
    assert!(!contains(
        &fs::read(format!("/proc/{child}/environ")).unwrap(),
        KEY
    ));
    let crashes = fuzzer.instance.folder.join("crashes");
    fuzzer.wait_until("the crash", |_| {
        file_names(&crashes)
            .iter()
            .any(|name| name.contains(":import"))
    });
    let kept = fuzzer.instance.record_file("trial_faults/crashes");
    fuzzer.wait_until("its copy", |_| !file_names(&kept).is_empty());
    assert!(contains(
        &fs::read(kept.join(&file_names(&kept)[0])).unwrap(),
        HASHED_WORDS[1]
    ));
    assert!(server.requests()[0].headers.contains(KEY));
}
