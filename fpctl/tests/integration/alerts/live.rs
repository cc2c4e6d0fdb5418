//! Beside real instances of afl-fuzz.

use super::webhook::{PLAIN, Webhook};
use super::{end, wait_for_screens, wait_until_all_is_sent, watch};
use crate::support::*;

/// Returns once it fuzzes.
pub fn start_instance(workspace: &Workspace, name: &str, variables: &[(&str, &str)]) -> Running {
    let mut command = workspace.plain_afl_fuzz(&format!("-i seeds -o out -S {name} -- ./target"));
    if name.starts_with("ours") {
        command.env("AFL_CUSTOM_MUTATOR_LIBRARY", library());
    }
    command.envs(variables.iter().copied());
    let mut fuzzer = Running::start(&mut command);
    let queue = format!("out/{name}/queue");
    fuzzer.wait_until("a find", |_| {
        let has_summary = workspace
            .path(&format!("out/{name}/fuzzpilot/summary.json"))
            .exists();
        workspace
            .list_or_empty(&queue)
            .iter()
            .any(|entry| entry.starts_with("id:000001"))
            && has_summary == name.starts_with("ours")
    });
    fuzzer
}

#[test]
fn bugs_and_deaths_are_sent_once_and_orderly_ends_never() {
    let (workspace, server) = (Workspace::with_target(), Webhook::start(&[]));
    let names = ["ours-killed", "plain-killed", "ours-ended", "plain-ended"];
    let mut fuzzers = names.map(|name| start_instance(&workspace, name, &[]));
    workspace.write("out/ours-ended/crashes/id:000000,sig:06", "CRASH and more");
    workspace.write("out/ours-ended/crashes/id:000001,sig:06", "no crash");
    let mut watcher = watch(&workspace, &server.url(PLAIN), "");
    wait_for_screens(&mut watcher, 1);
    for (name, fuzzer) in names.iter().zip(&mut fuzzers) {
        if name.ends_with("killed") {
            fuzzer.kill();
        } else {
            fuzzer.interrupt();
        }
    }
    watcher.wait_until("three alerts", |_| server.accepted("kind").len() >= 3);
    wait_until_all_is_sent(&mut watcher, &workspace);
    let output = end(watcher);
    assert!(output.contains("See triage/bugs/"), "{output}");

    // Another input with the same cause is no news.
    workspace.write("out/plain-ended/crashes/id:000000,sig:06", "CRASH again");
    let mut watcher = watch(&workspace, &server.url(PLAIN), "");
    watcher.wait_until("a triage", |_| {
        workspace
            .read("out/triage/bugs.json")
            .contains("plain-ended")
    });
    wait_for_screens(&mut watcher, 1);
    assert!(!end(watcher).contains("fpctl:"));

    let mut alerts: Vec<_> = server
        .accepted("kind")
        .into_iter()
        .zip(server.accepted("subject"))
        .collect();
    alerts.sort();
    let (kinds, subjects): (Vec<_>, Vec<_>) = alerts.into_iter().unzip();
    assert_eq!(kinds, ["bug", "dead_instance", "dead_instance"]);
    assert_eq!(subjects[1..], names[..2]);
    assert!(
        workspace
            .path(&format!("out/triage/bugs/{}/report.md", subjects[0]))
            .is_file()
    );
    assert!(succeed(&mut workspace.fpctl("status --json out")).contains("\"bugs\":1"));
}

#[test]
fn a_killed_run_is_sent_once_and_an_orderly_one_never() {
    let (workspace, server) = (Workspace::with_target(), Webhook::start(&[]));
    let mut watcher = watch(&workspace, &server.url(PLAIN), "");
    let mut run =
        Running::start(&mut workspace.fpctl("run -i seeds -o out --afl '-t 5000' -- ./target"));
    let fuzzer = wait_for_fuzzer(&mut run, &workspace, "default");
    wait_for_screens(&mut watcher, 1);
    assert!(!watcher.output().contains("cut short"));
    processes::signal(run.id(), Signal::KILL);
    run.wait();
    let cuts = || {
        (server
            .accepted("kind")
            .iter()
            .filter(|kind| *kind == "cut_short"))
        .count()
    };
    watcher.wait_until("the alert", |_| cuts() == 1);
    wait_for_screens(&mut watcher, 1);
    wait_until("the instance's end", || processes::has_ended(fuzzer));
    succeed(&mut workspace.fpctl("run --resume -o out --time 0.1"));
    assert!(!workspace.path("out/fpctl/default.running").exists());
    wait_for_screens(&mut watcher, 1);
    assert_eq!(end(watcher).matches("cut short").count(), 1);
}
