use super::{edit_json, edit_stats, made_up, report, status};
use crate::support::*;
use serde_json::{Value, json};
use std::fs;
use std::time::UNIX_EPOCH;

fn ago(seconds: u64) -> String {
    (UNIX_EPOCH.elapsed().unwrap().as_secs() - seconds).to_string()
}

fn column(status: &Value, key: &str) -> Value {
    let instances = status["instances"].as_array().unwrap();
    instances
        .iter()
        .map(|instance| instance[key].clone())
        .collect()
}

#[test]
fn sixty_four_instances_fit_one_screen_with_the_stopped_one_first() {
    let workspace = made_up(64, false);
    edit_stats(&workspace, "fuzzer41", &[("last_update", ago(1000))]);
    edit_json(
        &workspace,
        "out/fuzzer41/fuzzpilot/summary.json",
        |summary| summary["ts"] = ago(1000).parse().unwrap(),
    );
    let screen = succeed(&mut workspace.fpctl("status out"));
    assert!(screen.lines().count() < 24, "{screen}");
    assert!(
        screen
            .lines()
            .all(|line| line.chars().count() <= 80 && !line.ends_with('…')),
        "{screen}"
    );
    let parts = [
        "(1 stopped, 63 recent)",
        "union of 64",
        "158k execs/s",
        "180-1,900 edges",
        "Model",
        "Plateau\nfuzzer41 ",
    ];
    assert_holds(&screen, &parts);

    let all = status(&workspace);
    assert_eq!(all["instances"].as_array().unwrap().len(), 64);
    assert_eq!(all["totals"]["crashes"], 64);
    assert_eq!(all["totals"]["execs"], 64 * 36_000 * 2500_u64);
    assert_eq!(all["recipes"][0]["faults"], 64);
}

#[test]
fn only_bitmaps_of_one_build_are_joined() {
    let workspace = made_up(3, true);
    let best = status(&workspace)["instances"][0]["edges"]
        .as_u64()
        .unwrap();
    let coverage = |edges: u64, basis: &str| {
        assert_eq!(status(&workspace)["totals"]["edges"], edges);
        assert_holds(&succeed(&mut workspace.fpctl("status out")), &[basis]);
    };
    coverage(best + 2, "union of 3 instances");
    edit_stats(
        &workspace,
        "fuzzer02",
        &[(
            "command_line",
            "afl-fuzz -i seeds -o out -- ./parser-asan @@".into(),
        )],
    );
    coverage(best + 1, "union of 2 of 3 instances");
    workspace.write("out/fuzzer01/fuzz_bitmap", "being rewritten");
    coverage(best, "the best instance");
}

#[test]
fn the_fresher_file_wins_and_an_earlier_campaigns_is_ignored() {
    let workspace = made_up(4, false);
    for (instance, edges) in [("fuzzer00", 100), ("fuzzer01", 200), ("fuzzer02", 300)] {
        edit_stats(
            &workspace,
            instance,
            &[("edges_found", edges.to_string()), ("last_update", ago(30))],
        );
    }
    for (instance, age) in [("fuzzer00", 10), ("fuzzer01", 50), ("fuzzer02", 40_000)] {
        edit_json(
            &workspace,
            &format!("out/{instance}/fuzzpilot/summary.json"),
            |summary| {
                summary["ts"] = ago(age).parse().unwrap();
                summary["telemetry"]["edges_found"] = json!(7);
            },
        );
    }
    // A live process that is not this instance's afl-fuzz.
    edit_stats(
        &workspace,
        "fuzzer03",
        &[("fuzzer_pid", std::process::id().to_string())],
    );
    edit_json(
        &workspace,
        "out/fuzzer03/fuzzpilot/summary.json",
        |summary| {
            summary["is_finished"] = json!(true);
            summary["telemetry"]["edges_found"] = json!(9);
        },
    );
    workspace.write("out/fuzzer04/fuzzer_setup", "");
    let all = status(&workspace);
    assert_eq!(column(&all, "edges"), json!([7, 200, 300, 9, 0]));
    assert_eq!(
        column(&all, "has_fuzzpilot"),
        json!([true, true, false, true, false])
    );
    assert_eq!(
        column(&all, "state"),
        json!(["recent", "recent", "recent", "finished", "unstarted"])
    );
}

#[test]
fn plain_afl_gets_its_plateau_and_headroom_from_the_plot() {
    let workspace = made_up(1, true);
    edit_stats(&workspace, "fuzzer00", &[("edges_found", "900".into())]);
    let row = |second: u64| {
        format!(
            "{}, 0, {second}, {}\r\n",
            100 + second.min(8000) / 10,
            second * 2500
        )
    };
    let rows: String = (60..36_000).step_by(20).map(row).collect();
    workspace.write(
        "out/fuzzer00/plot_data",
        format!(
            "\u{feff}# EDGES_FOUND, new, relative_time, total_execs\r\n{rows}99999, 0, 35999, 9"
        ),
    );
    let totals = &status(&workspace)["totals"];
    assert_eq!(
        (&totals["plateau_sec"], &totals["outlook"]["headroom"]),
        (&json!(28_000.0), &json!(0))
    );
    assert_holds(
        &report(&workspace),
        &[
            "| 2h 13m | the end | 7h 46m | 900 |",
            "| havoc | 6 | 2 | 0 | 0 |",
        ],
    );
}

#[test]
fn watching_shows_changes_until_interrupted() {
    let workspace = made_up(1, true);
    let mut watcher = Running::start(&mut workspace.fpctl("status --watch out"));
    watcher.wait_until("a screen", |watcher| watcher.output().contains("Crashes"));
    edit_stats(&workspace, "fuzzer00", &[("saved_crashes", "4321".into())]);
    watcher.wait_until("the new figure", |watcher| {
        watcher.output().contains("4,321")
    });
    assert_eq!(watcher.interrupt(), Some(130));
}

#[test]
fn watching_waits_for_a_campaign_that_is_not_there_yet_or_any_more() {
    let workspace = made_up(1, true);
    let rename = |from, to| fs::rename(workspace.path(from), workspace.path(to)).unwrap();
    let mut watcher = Running::start(&mut workspace.fpctl("status --watch later"));
    let waits = |watcher: &Running| watcher.output().matches("waiting for an AFL++").count();
    watcher.wait_until("a notice", |watcher| waits(watcher) == 1);
    assert!(!workspace.path("later").exists());
    rename("out", "later");
    watcher.wait_until("a screen", |watcher| watcher.output().contains("Crashes"));
    rename("later/fuzzer00", "erased");
    watcher.wait_until("another notice", |watcher| waits(watcher) == 2);
    assert_eq!(watcher.interrupt(), Some(130));
    assert_eq!(waits(&watcher), 2);
}

#[test]
fn a_terminal_sets_the_size_and_gets_colour_unless_told_otherwise() {
    let workspace = made_up(40, true);
    let on_terminal = |no_color: &str| {
        let line = format!(
            "stty rows 40 cols 50; '{}' status out",
            env!("CARGO_BIN_EXE_fpctl")
        );
        let mut script = workspace.command("script");
        succeed(
            script
                .args(["-qec", &line, "/dev/null"])
                .env("NO_COLOR", no_color),
        )
    };
    assert_holds(&on_terminal(""), &["\x1b[1m"]);
    let plain = on_terminal("1");
    assert!(
        !plain.contains('\x1b') && plain.lines().all(|line| line.chars().count() <= 50),
        "{plain}"
    );
    assert_eq!(plain.lines().count(), 39, "{plain}");
}

#[test]
fn a_folder_that_is_no_campaign_gets_one_message() {
    let workspace = Workspace::new();
    for command in ["status", "report"] {
        fail_with(
            &mut workspace.fpctl(&format!("{command} seeds")),
            &["seeds: no AFL++ instance", "-o"],
        );
        fail_with(
            &mut workspace.fpctl(&format!("{command} gone")),
            &["gone: No such file", "-o"],
        );
        fail_with(
            &mut workspace.fpctl(&format!("{command} seeds/seed")),
            &["Not a directory", "-o"],
        );
    }
    assert_eq!(fs::read_dir(workspace.path("seeds")).unwrap().count(), 1);
}

#[test]
fn a_comparisons_folder_points_to_its_results() {
    let workspace = Workspace::new();
    workspace.write("modes/plan.json", "{}");
    for line in ["status modes", "status --watch modes", "report modes"] {
        fail_with(
            &mut workspace.fpctl(line),
            &["comparison", "modes/results.md"],
        );
    }
}

#[test]
fn a_first_sample_claims_no_speed() {
    let workspace = made_up(1, false);
    edit_json(
        &workspace,
        "out/fuzzer00/fuzzpilot/summary.json",
        |summary| {
            summary["ts"] = ago(0).parse().unwrap();
            summary["telemetry"]["execs_per_sec"] = json!(0.0);
        },
    );
    let screen = succeed(&mut workspace.fpctl("status out"));
    assert!(
        screen.contains("just started") && !screen.contains("execs/s"),
        "{screen}"
    );
}
