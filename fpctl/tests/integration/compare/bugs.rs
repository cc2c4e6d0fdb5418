//! The bugs of a comparison, and the time to each.

use crate::support::*;
use serde_json::{Value, json};
use std::fs::{self, File};
use std::time::{Duration, UNIX_EPOCH};

const NULL_INPUT: &str = "write through a null pointer";
const LINE: &str = "compare -i seeds -o out --modes baseline-afl,rule-only --time 2 --repeats 1 \
                    --afl '-t 5000' -j 2";

fn planted() -> Workspace {
    let workspace = Workspace::new();
    let hash = |text: &str| {
        let step = |hash: u64, byte: u8| hash.wrapping_mul(131).wrapping_add(byte.into());
        let hash = text.bytes().fold(0, step);
        hash ^ hash >> 29
    };
    let (seed, null) = (hash(&workspace.read("seeds/seed")), hash(NULL_INPUT));
    // The file's name is in each bug's title.
    workspace.write("<b>|.c", include_str!("planted.c"));
    let line = format!("afl-clang-fast -O0 -g -DSEED_HASH={seed}u -DNULL_HASH={null}u '<b>|.c'");
    workspace.compile(&line, "t");
    workspace
}

fn compare(workspace: &Workspace) -> Value {
    succeed_with_json(&mut workspace.fpctl(&format!("{LINE} --json -- ./t")))
}

fn in_run(mode: &str, name: &str) -> String {
    format!("out/runs/1-t/{mode}/1/default/{name}")
}

fn bug<'a>(results: &'a Value, function: &str) -> &'a Value {
    let mut bugs = results["bugs"].as_array().unwrap().iter();
    let bug = bugs.find(|bug| bug["title"].as_str().unwrap().contains(function));
    bug.unwrap_or_else(|| panic!("no bug in {function}: {results:#}"))
}

/// The bugs and the unknown crashes of each mode's one run.
fn counts(results: &Value) -> Value {
    let rows = results["rows"].as_array().unwrap().iter();
    let of_row =
        |row: &Value| json!([row["bugs"]["per_run"][0], row["bugs"]["unknown_crashes"][0]]);
    rows.map(of_row).collect()
}

#[test]
fn a_planted_bug_has_one_id_in_all_runs_and_its_time_in_every_format() {
    let workspace = planted();
    let results = compare(&workspace);
    assert_eq!(counts(&results), json!([[1, 0], [1, 0]]), "{results:#}");
    let abort = bug(&results, "reject_input");
    assert_eq!(abort["only_in"], Value::Null);
    assert!(
        workspace
            .path("out")
            .join(abort["input"].as_str().unwrap())
            .is_file()
    );
    let first_crash = &workspace.list(&in_run("baseline-afl", "crashes"))[1];
    let millis = abort["modes"][0]["seconds"][0].as_f64().unwrap() * 1000.0;
    assert!(
        millis == 2000.0 || first_crash.contains(&format!(",time:{millis:.0},")),
        "{first_crash}"
    );
    let mut triage = workspace.fpctl("triage out/runs/1-t/rule-only/1 -o triage --json");
    assert_eq!(succeed_with_json(&mut triage)["bugs"][0]["id"], abort["id"]);

    for (name, input) in [
        ("id:000007,time:1500", NULL_INPUT),
        ("id:000008,time:1250", NULL_INPUT),
    ] {
        workspace.write(&in_run("rule-only", &format!("crashes/{name}")), input);
    }
    let screen = succeed(&mut workspace.fpctl(&format!("{LINE} -- ./t")));
    let results = workspace.read_json("out/results.json");
    let null = bug(&results, "store_value");
    let id = null["id"].as_str().unwrap();
    assert_eq!(counts(&results), json!([[1, 0], [2, 0]]));
    assert_eq!(null["modes"][0]["seconds"], json!([null]));
    assert_eq!(
        null["modes"][1]["survival"],
        json!([[0.0, 1.0], [1.25, 0.0], [2.0, 0.0]])
    );
    let only = format!("On t, only rule-only found {id}.");
    assert_holds(
        &screen,
        &["Median bugs", "0 of 1", "store_value (<b>|.c:6)", &only],
    );
    let plot = format!("1-t.{id}.svg");
    assert_holds(
        &workspace.read("out/results.md"),
        &["&lt;b&gt;\\|.c:6", &only, &plot, "1-t.bugs.svg"],
    );
    let plot = workspace.read(&format!("out/{plot}"));
    assert!(
        plot.matches("<polyline").count() == 2 && !plot.contains("<b>"),
        "{plot}"
    );
    assert_holds(
        &workspace.read("out/bugs.csv"),
        &[
            "main\",baseline-afl,1,no,2\n",
            "main\",rule-only,1,yes,1.25\n",
        ],
    );
    assert!(workspace.read("out/results.csv").ends_with(",2,0\n"));
}

#[test]
fn a_crash_without_a_cause_or_a_time_is_unknown() {
    let workspace = planted();
    compare(&workspace);
    let stats = workspace.read(&in_run("rule-only", "fuzzer_stats"));
    let start: u64 = stats.split_whitespace().nth(2).unwrap().parse().unwrap();
    let hashed = in_run(
        "rule-only",
        "crashes/da39a3ee5e6b4b0d3255bfef95601890afd80709",
    );
    let write_hashed = |millis: u64| {
        workspace.write(&hashed, NULL_INPUT);
        let time = UNIX_EPOCH + Duration::from_millis(1000 * start + millis);
        File::open(workspace.path(&hashed))
            .unwrap()
            .set_modified(time)
            .unwrap();
    };

    write_hashed(750);
    let harmless = in_run("baseline-afl", "crashes/id:000009,time:5");
    workspace.write(&harmless, workspace.read("seeds/seed"));
    let results = compare(&workspace);
    assert_eq!(counts(&results), json!([[1, 1], [2, 0]]));
    assert_eq!(
        bug(&results, "store_value")["modes"][1]["seconds"],
        json!([0.75])
    );
    assert_holds(
        &workspace.read("out/results.md"),
        &[
            "at least 1",
            "1 crash of unknown cause",
            "is known to have found",
        ],
    );
    assert_holds(
        &workspace.read("out/bugs.csv"),
        &["baseline-afl,1,unknown,2\n"],
    );

    // As in a copy that was made an hour later, and that lacks one run's crashes.
    write_hashed(3_600_000);
    fs::remove_dir_all(workspace.path(&in_run("baseline-afl", "crashes"))).unwrap();
    let results = compare(&workspace);
    let saved = |row: usize| results["rows"][row]["runs"][0]["crashes"].as_u64().unwrap();
    assert_eq!(counts(&results), json!([[0, saved(0)], [1, 1]]));

    // Nothing is replayed while a run may be going on.
    let lock = File::open(workspace.path("out/.lock")).unwrap();
    lock.lock_shared().unwrap();
    let output = exit_with(0, &mut workspace.fpctl(&format!("{LINE} -- ./t")));
    assert_holds(
        &text(&output.stderr),
        &["cannot replay the crashes", "in use"],
    );
    assert_eq!(
        counts(&workspace.read_json("out/results.json")),
        json!([[0, saved(0)], [0, saved(1) + 1]])
    );
}
