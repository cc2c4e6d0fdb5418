//! What the last release left on disk still opens, resumes and reports.
//!
//! The README beside the data says how it was made.

use crate::support::*;
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

const PROJECT: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/tests/data/release-5e33df6/project"
);
/// Where the project was when the release worked in it.
const OLD_FOLDER: &str = "/tmp/project";
const BUG_IDS: [&str; 2] = ["7f39ce98fbca", "95957ee90e3d"];
const BUILDS_HASH: &str = "builds of the target or of afl-fuzz";

/// A copy of the stored project, with its target built again.
fn stored_project() -> Workspace {
    let workspace = Workspace::new();
    let new_folder = workspace.path("").canonicalize().unwrap();
    for (path, content) in files_under(Path::new(PROJECT)) {
        let name = path.strip_prefix(PROJECT).unwrap().to_str().unwrap();
        match str::from_utf8(&content) {
            Ok(text) => {
                workspace.write(name, text.replace(OLD_FOLDER, new_folder.to_str().unwrap()))
            }
            Err(_) => workspace.write(name, content),
        }
    }
    workspace.compile("afl-clang-fast -O0 -g parser.c", "parser");
    workspace
}

fn bug_ids(findings: &Value) -> Value {
    let bugs = findings["bugs"].as_array().unwrap().iter();
    bugs.map(|bug| bug["id"].clone()).collect()
}

fn queue(workspace: &Workspace) -> BTreeSet<Vec<u8>> {
    let mut files = files_under(&workspace.path("out/default/queue"));
    files.retain(|path, _| path.parent().unwrap().ends_with("queue"));
    files.into_values().collect()
}

#[test]
fn a_campaign_opens_and_reports() {
    let workspace = stored_project();
    let status = succeed_with_json(&mut workspace.fpctl("status --json out"));
    let (instance, totals) = (&status["instances"][0], &status["totals"]);
    assert_eq!(
        json!([instance["state"], instance["has_fuzzpilot"], status["bugs"]]),
        json!(["finished", true, 2]),
        "{status}"
    );
    assert_eq!(
        [&totals["edges"], &totals["corpus"], &totals["crashes"]],
        [8, 3, 4]
    );
    assert_holds(
        &succeed(&mut workspace.fpctl("status out")),
        &["(finished)", "8 edges"],
    );

    let report = exit_with(0, &mut workspace.fpctl("report out -o pages"));
    assert_eq!(text(&report.stderr), "");
    for page in ["pages/report.md", "pages/report.html"] {
        let page = workspace.read(page);
        assert_holds(
            &page,
            &["8 edges", "parser.c:9", "Finds by recipe", "dictionary"],
        );
        assert_holds(&page, &BUG_IDS);
    }
}

#[test]
fn a_campaign_resumes_with_its_settings_its_queue_and_its_record() {
    let workspace = stored_project();
    let metadata = || workspace.read_json("out/default/fuzzpilot/run_metadata.json");
    let events = || workspace.read("out/default/fuzzpilot/events.jsonl");
    let (old_queue, old_metadata, old_events) = (queue(&workspace), metadata(), events());
    let old_status = succeed_with_json(&mut workspace.fpctl("status --json out"));

    let mut resume = workspace.fpctl("run --resume -o out --time 0.1 --json");
    // Trimming would change the old entries.
    let output = exit_with(0, resume.env("AFL_DISABLE_TRIM", "1"));
    // A database that did not open, or was set aside, would be told here.
    assert_eq!(text(&output.stderr), "");
    let summary: Value = serde_json::from_slice(&output.stdout).unwrap();
    for figure in ["execs", "crashes"] {
        let [old, new] = [&old_status, &summary].map(|all| all["totals"][figure].as_u64().unwrap());
        assert!(new >= old, "{figure} fell from {old} to {new}");
    }
    assert!(queue(&workspace).is_superset(&old_queue));

    let new_metadata = metadata();
    assert_eq!(new_metadata["campaign_id"], old_metadata["campaign_id"]);
    assert_eq!(
        [&new_metadata["resumed"], &new_metadata["project"]],
        [&json!(true), &json!("stored")]
    );
    assert_holds(
        new_metadata["command_line"].as_str().unwrap(),
        &[
            "FUZZPILOT_PACKS=off",
            "-i - ",
            "-G 64 -t 5000 -x words.dict -- ./parser @@",
        ],
    );
    assert!(events().starts_with(&old_events) && events() != old_events);
    let database =
        rusqlite::Connection::open(workspace.path("out/default/fuzzpilot/fuzzpilot.sqlite"));
    let runs = "select count(ended_ts), count(distinct campaign_id) from runs";
    let counts: (u32, u32) = database
        .unwrap()
        .query_row(runs, [], |row| row.try_into())
        .unwrap();
    assert_eq!(counts, (2, 1));
    assert_holds(&workspace.read("out/report.md"), &BUG_IDS);
}

#[test]
fn a_triage_goes_on_and_gives_the_same_bug_ids() {
    let workspace = stored_project();
    assert_eq!(
        bug_ids(&workspace.read_json("out/triage/bugs.json")),
        json!(BUG_IDS)
    );
    workspace.write("out/default/crashes/id:000004,sig:06", "STOP! once more");
    for options in ["", "--again"] {
        let findings =
            succeed_with_json(&mut workspace.fpctl(&format!("triage out --json {options}")));
        assert_eq!(bug_ids(&findings), json!(BUG_IDS), "{findings:#}");
        assert_eq!(findings["not_reproduced"], json!([]));
        assert_eq!(findings["bugs"][1]["inputs"].as_array().unwrap().len(), 3);
        assert_eq!(workspace.list("out/triage/bugs"), BUG_IDS);
    }
    let page = workspace.read(&format!("out/triage/bugs/{}/report.md", BUG_IDS[1]));
    assert_holds(&page, &["reject_header", "3 inputs show this bug"]);
}

/// The command that began the stored comparison.
fn compare(workspace: &Workspace, options: &str) -> Command {
    let mut command = workspace.fpctl(&format!(
        "compare comparison.yaml --modes baseline-afl,rule-only --repeats 2 --seed 7 \
         --afl '-G 64 -p explore' --afl -Z {options}"
    ));
    command.env("AFL_FAST_CAL", "1");
    command
}

/// Compilers and afl-fuzz differ between machines. Every other hash must match as it is stored.
fn refresh_builds_hash(workspace: &Workspace) {
    let today = succeed_with_json(&mut compare(workspace, "-o new --dry-run --json"));
    let hash_in = |plan: &Value| {
        plan["targets"][0]["hashes"][BUILDS_HASH]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let (old, new) = (
        hash_in(&workspace.read_json("comparison/plan.json")),
        hash_in(&today["plan"]),
    );
    let plan = workspace.read("comparison/plan.json").replace(&old, &new);
    workspace.write("comparison/plan.json", plan);
}

#[test]
fn a_comparison_keeps_its_finished_runs_and_does_the_others() {
    let workspace = stored_project();
    refresh_builds_hash(&workspace);
    let run = |name: &str| format!("comparison/runs/1-parser/{name}");
    let finished =
        || ["baseline-afl/1", "rule-only/1"].map(|name| files_under(&workspace.path(&run(name))));
    let before = finished();

    let results = succeed_with_json(&mut compare(&workspace, "-o comparison --json"));
    assert!(finished() == before, "a finished run was changed");
    assert_eq!(results["finished_runs"], 4);
    assert_eq!(results, workspace.read_json("comparison/results.json"));
    for (row, (mode, stored_edges)) in [("baseline-afl", 7), ("rule-only", 9)]
        .into_iter()
        .enumerate()
    {
        let runs = &results["rows"][row]["runs"];
        assert_eq!(
            [&runs[0]["edges"], &runs[0]["seed"], &runs[1]["seed"]],
            [stored_edges, 7, 8]
        );
        assert_eq!(
            runs[1],
            workspace.read_json(&run(&format!("{mode}/2/result.json")))
        );
    }
    let bug = &results["bugs"][0];
    assert_holds(bug["title"].as_str().unwrap(), &["store_value"]);
    assert_eq!(bug["modes"][1]["seconds"][0], 0.108);
    assert_eq!(workspace.read("comparison/results.csv").lines().count(), 5);
    let page = workspace.read("comparison/results.md");
    assert!(
        page.contains("rule-only") && !page.contains("Only 2 of 4"),
        "{page}"
    );
}

#[test]
fn a_comparison_still_notices_each_kind_of_change() {
    let workspace = stored_project();
    refresh_builds_hash(&workspace);
    let again = || compare(&workspace, "-o comparison --dry-run");
    succeed(&mut again());
    fail_with(again().args(["--afl", "-D"]), &["different arguments"]);
    fail_with(
        again().env_remove("AFL_FAST_CAL"),
        &["different AFL_* variables"],
    );
    for (file, old, new, what) in [
        (
            "comparison.yaml",
            "max_calls: 7",
            "max_calls: 8",
            "settings",
        ),
        ("seeds/seed", "plain", "other", "seeds"),
        ("words.dict", "hazel", "wal", "dictionaries"),
        ("recipes/hints.json", "chest", "wal", "recipes"),
    ] {
        let stored = workspace.read(file);
        workspace.write(file, stored.replace(old, new));
        fail_with(&mut again(), &[&format!("different {what}")]);
        workspace.write(file, stored);
    }
    fail_with(
        &mut workspace.fpctl("status comparison"),
        &["comparison/results.md"],
    );
}
