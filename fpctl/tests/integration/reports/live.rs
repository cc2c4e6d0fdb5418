//! Beside a real afl-fuzz.

use super::{report, status};
use crate::support::*;
use fuzzpilot_campaign::afl::stats::FuzzerStats;
use std::process::Command;

pub fn afl_fuzz(workspace: &Workspace) -> Command {
    workspace.plain_afl_fuzz("-i seeds -o out -- ./target")
}

#[test]
fn a_campaign_is_followed_from_running_to_its_own_report() {
    let workspace = Workspace::with_target();
    let mut fuzzer =
        Running::start(afl_fuzz(&workspace).env("AFL_CUSTOM_MUTATOR_LIBRARY", library()));
    let has_our_find = || {
        workspace
            .list_or_empty("out/default/queue")
            .iter()
            .any(|name| name.contains(",fp:"))
    };
    let has_summary = || {
        workspace
            .path("out/default/fuzzpilot/summary.json")
            .exists()
    };
    fuzzer.wait_until("a find and a summary", |_| has_our_find() && has_summary());
    assert_eq!(status(&workspace)["instances"][0]["state"], "running");
    assert_holds(&report(&workspace), &["(running)", "| FuzzPilot |"]);

    assert_eq!(fuzzer.interrupt(), Some(0));
    let stats = FuzzerStats::read(&workspace.path("out/default")).unwrap();
    let last = status(&workspace);
    assert_eq!(last["instances"][0]["state"], "finished");
    assert_eq!(last["totals"]["edges"], stats.edges_found);
    assert_eq!(last["totals"]["corpus"], stats.corpus_count);
    assert!(last["recipes"][0]["finds"].as_u64().unwrap() > 0, "{last}");
    assert_holds(
        &succeed(&mut workspace.fpctl("status out/default")),
        &["(finished)", "Live recipe", "\nbase "],
    );
    let own = workspace.read("out/default/fuzzpilot/report.md");
    assert_holds(
        &own,
        &[
            "# Fuzzing report: target",
            "(finished)",
            "## Finds by operator",
            "SHA-256",
        ],
    );
}

#[test]
fn plain_afl_is_read_from_its_own_files() {
    let workspace = Workspace::with_target();
    let mut fuzzer = Running::start(&mut afl_fuzz(&workspace));
    fuzzer.wait_until("a find", |_| {
        workspace
            .list_or_empty("out/default/queue")
            .iter()
            .any(|name| name.contains(",op:"))
    });
    assert_eq!(status(&workspace)["instances"][0]["state"], "running");
    processes::signal(fuzzer.id(), Signal::TERM);
    fuzzer.wait();

    let stats = FuzzerStats::read(&workspace.path("out/default")).unwrap();
    let last = status(&workspace);
    assert_eq!(last["instances"][0]["state"], "recent");
    assert_eq!(last["totals"]["execs"], stats.execs_done);
    let edges = format!("| Coverage | {} edges |", stats.edges_found);
    assert_holds(
        &report(&workspace),
        &[
            &edges,
            "| seeds | 1 |",
            "## Coverage over time",
            "| Target | ./target |",
        ],
    );
    assert!(!workspace.path("out/default/fuzzpilot").exists());
    assert_holds(
        &succeed(&mut workspace.fpctl("replay out/default -o dry")),
        &["1 sample"],
    );
}
