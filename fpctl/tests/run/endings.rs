//! How campaigns and their instances end.

use crate::processes::{self, wait_for_fuzzer};
use crate::support::{Running, Workspace, exit_with, signal, text, wait_until};
use rustix::process::Signal;

const START: &str = "run -i seeds -o out --afl '-t 5000'";

#[test]
fn a_plateau_ends_the_campaign_and_crashes_set_the_exit_code() {
    let workspace = Workspace::with_target();
    workspace.write("seeds/bad", "CRASH");
    let line = format!("{START} --until-plateau 2s --fail-on-crash -- ./target");
    let output = exit_with(3, workspace.fpctl(&line).env("TARGET_IS_FRAGILE", "1"));
    let summary = text(&output.stdout);
    assert!(summary.starts_with("Stopped at a plateau"), "{summary}");
    assert!(
        summary.contains("out/default/crashes/id:000000"),
        "{summary}"
    );
    assert!(text(&output.stderr).contains("the seed \"bad\" crashes"));
}

#[test]
fn a_dead_instance_resumes_until_it_has_died_too_often() {
    let workspace = Workspace::with_target();
    let mut running = Running::start(&mut workspace.fpctl(&format!("{START} -- ./target")));
    for restarts in 0..=3 {
        let pid = wait_for_fuzzer(&mut running, &workspace, "default");
        let is_resumed = workspace
            .read("out/default/fuzzer_setup")
            .contains("'-i' '-'");
        assert_eq!(is_resumed, restarts > 0);
        signal(pid, Signal::KILL);
        wait_until("its segments' end", || !processes::has_segments(pid));
        wait_until("its end", || {
            processes::fuzzer(&workspace, "default") != Some(pid)
        });
    }
    assert_eq!(running.wait(), Some(1));
    let output = running.output();
    assert_eq!(output.matches("restarting default").count(), 3, "{output}");
    assert!(output.contains("giving up on default"), "{output}");
    wait_until("the targets' end", || processes::all(&workspace).is_empty());
}

#[test]
fn killing_fpctl_leaves_nothing_behind() {
    let workspace = Workspace::with_target();
    let mut running = Running::start(&mut workspace.fpctl(&format!("{START} -- ./target")));
    let fuzzer = wait_for_fuzzer(&mut running, &workspace, "default");
    signal(running.id(), Signal::KILL);
    assert_eq!(running.wait(), None);
    wait_until("every process's end", || {
        processes::all(&workspace).is_empty()
    });
    assert!(!processes::has_segments(fuzzer));
}

#[test]
fn a_killed_instance_leaves_no_persistent_target() {
    let workspace = Workspace::new();
    workspace.build_letters("harness", true);
    let mut running =
        Running::start(&mut workspace.fpctl("run -i seeds -o out --afl '-t 50' -- ./harness"));
    let fuzzer = wait_for_fuzzer(&mut running, &workspace, "default");
    // The target then stops, to wait for an input that never comes.
    signal(fuzzer, Signal::STOP);
    let mut started = Vec::new();
    wait_until("the fork server and its child", || {
        started = processes::all(&workspace);
        started.retain(|&pid| pid != running.id());
        if started.len() < 3 {
            signal(fuzzer, Signal::CONT);
            std::thread::yield_now();
            signal(fuzzer, Signal::STOP);
        }
        started.len() >= 3
    });
    signal(fuzzer, Signal::KILL);
    wait_until("their end", || {
        !(processes::all(&workspace).iter()).any(|pid| started.contains(pid))
    });
}

#[test]
fn under_nohup_a_campaign_outlasts_its_terminal() {
    let workspace = Workspace::with_target();
    let mut command = workspace.command("nohup");
    command.arg(env!("CARGO_BIN_EXE_fpctl"));
    command.args("run -i seeds -o out --time 3s -- ./target".split(' '));
    let mut running = Running::start(&mut command);
    wait_for_fuzzer(&mut running, &workspace, "default");
    signal(running.id(), Signal::HUP);
    assert_eq!(running.wait(), Some(0), "{}", running.output());
}
