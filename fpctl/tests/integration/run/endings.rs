//! How campaigns and their instances end.

use crate::support::*;

const START: &str = "run -i seeds -o out --afl '-t 5000'";

#[test]
fn a_plateau_ends_the_campaign_and_crashes_set_the_exit_code() {
    let workspace = Workspace::with_target();
    workspace.write("seeds/bad", "CRASH");
    let line = format!("{START} --until-plateau 2s --fail-on-crash -- ./target");
    // A fragment runs before any mutation, so the crash comes however few executions there are.
    workspace.write("store/crash.json", r#"{"fragments": [{"hex": "ff"}]}"#);
    let variables = [
        ("TARGET_IS_FRAGILE", "1"),
        ("FUZZPILOT_RECIPE_STORE", "store"),
    ];
    let output = exit_with(3, workspace.fpctl(&line).envs(variables));
    let summary = text(&output.stdout);
    assert!(summary.starts_with("Stopped at a plateau"), "{summary}");
    assert_holds(&summary, &["First crash", "orig:bad"]);
    assert!(text(&output.stderr).contains("the seed \"bad\" crashes"));
}

#[test]
fn a_dead_instance_resumes_until_it_has_died_too_often() {
    let workspace = Workspace::with_target();
    let mut running = Running::start(&mut workspace.fpctl(&format!("{START} -- ./target")));
    for restarts in 0..=3 {
        let pid = wait_for_fuzzer(&mut running, &workspace, "default");
        // An instance that dies before it first fuzzes is not restarted.
        running.wait_until("the fuzzing", |_| {
            workspace
                .path("out/default/fuzzpilot/summary.json")
                .exists()
        });
        let is_resumed = workspace
            .read("out/default/fuzzer_setup")
            .contains("'-i' '-'");
        assert_eq!(is_resumed, restarts > 0);
        processes::signal(pid, Signal::KILL);
        wait_until("its segments' end", || !processes::has_segments(pid));
        wait_until("its end", || fuzzer_of(&workspace, "default") != Some(pid));
    }
    assert_eq!(running.wait(), Some(1));
    let output = running.output();
    assert_eq!(output.matches("restarting default").count(), 3, "{output}");
    assert!(output.contains("giving up on default"), "{output}");
    wait_until("the targets' end", || workspace.processes().is_empty());
}

#[test]
fn killing_fpctl_leaves_nothing_behind() {
    let workspace = Workspace::with_target();
    let mut running = Running::start(&mut workspace.fpctl(&format!("{START} -- ./target")));
    let fuzzer = wait_for_fuzzer(&mut running, &workspace, "default");
    assert!(processes::has_segments(fuzzer));
    processes::signal(running.id(), Signal::KILL);
    assert_eq!(running.wait(), None);
    wait_until("every process's end", || workspace.processes().is_empty());
    assert!(!processes::has_segments(fuzzer));
}

#[test]
fn a_killed_instance_leaves_no_persistent_target() {
    let workspace = Workspace::new();
    workspace.install(Fixture::LettersHarness.path(), "harness");
    let mut running =
        Running::start(&mut workspace.fpctl("run -i seeds -o out --afl '-t 5000' -- ./harness"));
    let fuzzer = wait_for_fuzzer(&mut running, &workspace, "default");
    // The target then stops, to wait for an input that never comes.
    processes::signal(fuzzer, Signal::STOP);
    let mut started = Vec::new();
    wait_until("the fork server and its child", || {
        started = workspace.processes();
        started.retain(|&pid| pid != running.id());
        if started.len() < 3 {
            processes::signal(fuzzer, Signal::CONT);
            std::thread::yield_now();
            processes::signal(fuzzer, Signal::STOP);
        }
        started.len() >= 3
    });
    processes::signal(fuzzer, Signal::KILL);
    wait_until("their end", || {
        !(workspace.processes().iter()).any(|pid| started.contains(pid))
    });
}

#[test]
fn under_nohup_a_campaign_outlasts_its_terminal() {
    let workspace = Workspace::with_target();
    let mut command = workspace.command("nohup");
    command.arg(env!("CARGO_BIN_EXE_fpctl"));
    command.args(shlex::split(&format!("{START} -- ./target")).unwrap());
    command.env("FUZZPILOT_LIBRARY", library());
    // The campaign ends at its first crash, which takes the recipe that is written after the signal.
    command.envs([
        ("AFL_BENCH_UNTIL_CRASH", "1"),
        ("FUZZPILOT_RECIPE_STORE", "store"),
    ]);
    std::fs::create_dir(workspace.path("store")).unwrap();
    let mut running = Running::start(&mut command);
    wait_for_fuzzer(&mut running, &workspace, "default");
    processes::signal(running.id(), Signal::HUP);
    workspace.write("store/crash.json", r#"{"fragments": ["CRASH"]}"#);
    assert_eq!(running.wait(), Some(0), "{}", running.output());
}
