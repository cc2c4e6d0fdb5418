//! A trial's children: their faults are theirs alone, and none outlives the campaign.

use super::planning::BRISK;
use super::*;
use serde_json::json;
use std::fs;

/// The environment of a process, if it belongs to one of this workspace's trials.
fn trial_environment(workspace: &Workspace, pid: u32) -> Option<String> {
    let mark = format!("FUZZPILOT_TRIAL={}", workspace.path("out").display());
    processes::environment(pid).filter(|variables| variables.contains(&mark))
}

/// Every process of this workspace's trials.
fn children(workspace: &Workspace) -> Vec<u32> {
    let mut pids = processes::all();
    pids.retain(|&pid| trial_environment(workspace, pid).is_some());
    pids
}

/// The afl-fuzz of a trial that has started its target.
fn fuzzing_child(workspace: &Workspace) -> Option<u32> {
    let is_fuzzer = |&pid: &u32| processes::name(pid).is_some_and(|name| name == "afl-fuzz");
    let (fuzzers, targets): (Vec<u32>, Vec<u32>) =
        children(workspace).into_iter().partition(is_fuzzer);
    fuzzers.first().copied().filter(|_| targets.len() >= 2)
}

fn running_child(workspace: &Workspace, fuzzer: &mut Fuzzer) -> u32 {
    // A child that is stopped before it writes its log would get a whole minute to start.
    let has_begun = |pid: &u32| {
        let variables = processes::environment(*pid).unwrap_or_default();
        let arm = variables
            .split(['\0', '\n'])
            .find_map(|line| line.strip_prefix("FUZZPILOT_TRIAL="));
        arm.is_some_and(|arm| std::path::Path::new(arm).join("finds.jsonl").exists())
    };
    let mut child = None;
    fuzzer.wait_until("a child", |_| {
        child = fuzzing_child(workspace).filter(has_begun);
        child.is_some()
    });
    child.unwrap()
}

#[test]
fn nothing_is_left_after_ctrl_c_or_a_kill() {
    for is_killed in [false, true] {
        let workspace = Workspace::with_store();
        let mut fuzzer = workspace.fuzz(&[], &[BRISK[0], ("FUZZPILOT_MICRO_BUDGET_SEC", "600")]);
        let child = running_child(&workspace, &mut fuzzer);
        assert!(processes::has_segments(child));
        match is_killed {
            true => fuzzer.process.kill(),
            false => assert_no_message(&fuzzer.stop()),
        }
        assert!(eventually(
            || children(&workspace).is_empty() && !processes::has_segments(child)
        ));
    }
}

#[test]
fn a_child_that_crashes_or_hangs_fails_its_trial_alone() {
    let workspace = Workspace::with_store();
    let mut fuzzer = workspace.fuzz(&[], &[BRISK[0], ("FUZZPILOT_MICRO_BUDGET_SEC", "2")]);
    for signal in [Signal::KILL, Signal::STOP] {
        let child = running_child(&workspace, &mut fuzzer);
        processes::signal(child, signal);
        let is_gone = || !processes::has_segments(child) && !children(&workspace).contains(&child);
        fuzzer.wait_until("the child's end", |_| is_gone());
    }
    fuzzer.wait_for_events("trial", 3);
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
    let workspace = Workspace::with_store();
    let target = workspace.write_target(fs::read(Fixture::PersistentGates.path()).unwrap());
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
    let workspace = Workspace::with_store();
    let server = MockServer::start(|number, _| {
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
    let mut command = workspace.afl_fuzz(&[], Fixture::PersistentGates.path());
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
    // A trial is short, so its child may be gone by the time that its environment is read.
    let mut environment = None;
    fuzzer.wait_until("a child's environment", |_| {
        environment = fuzzing_child(&workspace).and_then(|pid| trial_environment(&workspace, pid));
        environment.is_some()
    });
    assert!(!environment.unwrap().contains(KEY));
    let crashes = fuzzer.instance.folder.join("crashes");
    fuzzer.wait_until("the crash", |_| {
        file_names_or_empty(&crashes)
            .iter()
            .any(|name| name.contains(":import"))
    });
    let kept = fuzzer.instance.record_file("trial_faults/crashes");
    fuzzer.wait_until("its copy", |_| !file_names_or_empty(&kept).is_empty());
    assert!(contains(
        &fs::read(kept.join(&file_names(&kept)[0])).unwrap(),
        HASHED_WORDS[1]
    ));
    assert!(server.requests()[0].headers.contains(KEY));
}

#[test]
fn a_trials_target_reads_the_campaigns_files_but_writes_its_own() {
    let workspace = Workspace::with_store();
    workspace.write("data/settings", "found");
    let log = quoted(workspace.path("log"));
    let target = workspace.write_script_target(&format!(
        "for file in state data/state \"$TMPDIR/state\"; do echo \"$FUZZPILOT_TRIAL\" > $file; done\n\
         [ -z \"$FUZZPILOT_TRIAL\" ] || echo \"$(cat data/settings) $PWD\" >> {log}"
    ));
    fs::create_dir(workspace.path("tmp")).unwrap();
    let mut command = workspace.afl_fuzz(&[], target);
    command.envs(BRISK).env("AFL_SKIP_BIN_CHECK", "1");
    let mut fuzzer = workspace.start(command.env("TMPDIR", workspace.path("tmp")));
    fuzzer.wait_until("a trial", |_| {
        workspace.read_or_empty("log").ends_with('\n')
    });
    fuzzer.process.kill();

    assert!(workspace.read("log").starts_with("found /"));
    for file in ["state", "data/state", "tmp/state"] {
        assert_eq!(workspace.read(file), "\n", "{file}");
    }
    wait_until("the scratch folder to go", || {
        workspace.list("tmp") == ["state"]
    });
}

#[test]
fn a_target_that_writes_a_file_by_an_absolute_name_gets_no_second_copy() {
    let workspace = Workspace::with_store();
    let file = workspace.path("handed-over").display().to_string();
    workspace.write(
        "harness.c",
        format!(
            "#include <stdio.h>\n\
             int main(void) {{ FILE *file = fopen({file:?}, \"w\"); fputc(getchar(), file); fclose(file); }}"
        ),
    );
    workspace.compile("afl-clang-fast -O0 harness.c", "target");
    let mut fuzzer = workspace.start(workspace.afl_fuzz(&[], "./target").envs(BRISK));
    let rounds = fuzzer.instance.record_file("micro");
    fuzzer.wait_until("a plateau", |fuzzer| {
        rounds.exists() || !fuzzer.messages().is_empty()
    });
    assert_one_message(&fuzzer.stop(), &["without a trial", &file]);
    assert!(!rounds.exists());
}
