//! `fpctl compare` under the real afl-fuzz. `scripts/test-slurm.sh` tests it on a cluster.

mod bugs;

use std::collections::HashSet;
use std::fs::{self, File};

use crate::support::*;

fn config(name: &str, seeds: &str) -> String {
    format!("target:\n  name: {name}\n  binary: target\n  input_dir: {seeds}\n  timeout_ms: 5000\n")
}

/// With a process for each file, unlike fpctl.
fn edges(workspace: &Workspace, folder: &str) -> usize {
    let mut edges = HashSet::new();
    for name in workspace
        .list(folder)
        .iter()
        .filter(|name| !name.starts_with('.'))
    {
        let input = File::open(workspace.path(folder).join(name)).unwrap();
        let mut showmap = workspace.command("afl-showmap");
        succeed(
            showmap
                .args(["-q", "-e", "-o", "map", "--", "./target"])
                .stdin(input),
        );
        edges.extend(workspace.read("map").lines().map(String::from));
    }
    edges.len()
}

#[test]
fn counts_edges_by_replay_and_writes_every_format() {
    let workspace = Workspace::with_target();
    workspace.write("odd.yaml", config(r#""=A1,\"<script>|\e[31m""#, "seeds"));
    let line = "compare odd.yaml -o out --time 1 --repeats 2 --seed 40 -j 2";
    let screen = succeed(&mut workspace.fpctl(line));
    assert!(
        screen.contains("too few runs to tell") && !screen.contains('\x1b'),
        "{screen}"
    );

    let results = succeed_with_json(workspace.fpctl(line).arg("--json"));
    assert_eq!(results, workspace.read_json("out/results.json"));
    assert_eq!(
        results["rows"][1]["against_reference"]["verdict"],
        "too_few_runs"
    );
    let target = results["plan"]["targets"][0]["folder"].as_str().unwrap();
    for (row, mode) in ["baseline-afl", "full-agent"].into_iter().enumerate() {
        let (run, folder) = (
            &results["rows"][row]["runs"][1],
            format!("out/runs/{target}/{mode}/2/default"),
        );
        assert_eq!(run["edges"], edges(&workspace, &format!("{folder}/queue")));
        assert_eq!(run["curve"][0], edges(&workspace, "seeds"));
        assert!(
            workspace
                .read(&format!("{folder}/fuzzer_stats"))
                .contains(" -s 41 ")
        );
        assert_eq!(
            workspace.path(&format!("{folder}/fuzzpilot")).exists(),
            mode == "full-agent"
        );
    }

    let csv = workspace.read("out/results.csv");
    assert_eq!(
        csv.lines()
            .filter(|line| line.starts_with(r#""'=A1,""<script>"#))
            .count(),
        4,
        "{csv}"
    );
    let (page, plot) = (
        workspace.read("out/results.md"),
        workspace.read(&format!("out/{target}.svg")),
    );
    assert!(
        page.contains(&format!("]({target}.svg)")) && page.contains("&lt;script&gt;\\|"),
        "{page}"
    );
    assert!(
        plot.matches("<polyline").count() == 2 && !plot.contains("<script"),
        "{plot}"
    );
}

/// An afl-fuzz whose second run has no end in sight while the file `hold` exists.
const HOLDING_AFL_FUZZ: &str = r#"#!/bin/sh
case "$*" in *baseline-afl/2*) test -e hold && is_held=1 ;; esac
for word; do
  shift
  test "$is_held$last" = 1-V && word=3600
  set -- "$@" "$word"
  last=$word
done
exec afl-fuzz "$@"
"#;

#[test]
fn goes_on_after_an_interruption_but_not_after_a_change() {
    let workspace = Workspace::with_target();
    workspace.write_program("holding/afl-fuzz", HOLDING_AFL_FUZZ);
    workspace.write_program(
        "holding/afl-showmap",
        "#!/bin/sh\nexec afl-showmap \"$@\"\n",
    );
    workspace.write(
        "c.yaml",
        "afl: {afl_fuzz: holding/afl-fuzz}\ntarget: {timeout_ms: 5000}\n",
    );
    workspace.write("hold", "");
    let line = "compare --config c.yaml -i seeds -o out --modes baseline-afl --time 1 --repeats 2 -- ./target @@";
    let run = |repeat: u32, file: &str| format!("out/runs/1-target/baseline-afl/{repeat}/{file}");
    let mut first = Running::start(&mut workspace.fpctl(line));
    first.wait_until("the second run", |_| {
        workspace.path(&run(2, "default/queue")).exists()
    });
    assert_eq!(first.interrupt(), Some(130));
    assert!(
        first.output().contains("Only 1 of 2 runs"),
        "{}",
        first.output()
    );
    fs::remove_file(workspace.path("hold")).unwrap();
    let kept = workspace.read(&run(1, "default/fuzzer_stats"));

    for (old, new, named) in [
        ("--repeats 2", "--repeats 3", "--repeats 2"),
        ("--time 1", "--time 2", "--time 1s"),
        (" @@", "", "different arguments"),
    ] {
        fail_with(
            &mut workspace.fpctl(&line.replace(old, new)),
            &[named, "new folder"],
        );
    }
    fail_with(
        workspace.fpctl(line).env("FUZZPILOT_PACKS", "off"),
        &["different settings"],
    );
    workspace.write("seeds/more", "more");
    fail_with(&mut workspace.fpctl(line), &["different seeds"]);
    fs::remove_file(workspace.path("seeds/more")).unwrap();

    // The edges are counted again, over more entries than one replay takes.
    workspace.write(&run(1, "result.json"), "{");
    for copy in 0..500 {
        workspace.write(
            &run(1, &format!("default/queue/copy-{copy}")),
            "plain words to begin with\n",
        );
    }
    workspace.write(&run(1, "default/queue/last"), "quokkazu");
    succeed(&mut workspace.fpctl(line));
    assert_eq!(workspace.read("out/results.csv").lines().count(), 3);
    let curve = &workspace.read_json(&run(1, "result.json"))["curve"];
    assert!(
        curve[19].as_u64().unwrap() < curve[20].as_u64().unwrap(),
        "{curve}"
    );
    assert_eq!(workspace.read(&run(1, "default/fuzzer_stats")), kept);
}

#[test]
fn each_run_has_one_core_and_only_a_mode_with_a_model_has_the_key() {
    let workspace = Workspace::with_target();
    workspace.link_outside("seen");
    for tool in ["afl-fuzz", "afl-showmap"] {
        let note = "${FUZZPILOT_ABLATION:-replay} ${OWN_KEY:-keyless} ${AFL_CUSTOM_MUTATOR_LIBRARY:+mutator} $(nproc)";
        let path = format!("spies/{tool}");
        workspace.write_program(
            &path,
            format!("#!/bin/sh\necho {note} >>seen\nexec {tool} \"$@\"\n"),
        );
    }
    let server = MockServer::start(|_, _| Reply::Hang);
    let endpoint = server.url();
    let settings = format!(
        "afl:\n  afl_fuzz: spies/afl-fuzz\nmodel:\n  endpoint: {endpoint}\n  model: any\n  api_key_env: OWN_KEY\n"
    );
    workspace.write("c.yaml", config("t", "seeds") + &settings);
    let line =
        "compare c.yaml -o out --modes baseline-afl,rule-only,full-agent --time 1 --repeats 1";
    succeed(workspace.fpctl(line).env("OWN_KEY", "sesame"));

    let seen = workspace.read("seen");
    let mut kinds: Vec<&str> = seen.lines().collect();
    kinds.sort();
    kinds.dedup();
    let expected = [
        "baseline-afl keyless 1",
        "full-agent sesame mutator 1",
        "replay keyless 1",
        "rule-only keyless mutator 1",
    ];
    assert_eq!(kinds, expected);
    workspace.assert_no_file_holds("out", "sesame");
}

#[test]
fn a_failing_target_is_told_once_and_spares_the_others() {
    let workspace = Workspace::with_target();
    workspace.write("crashing/seed", "CRASH");
    workspace.write("bad.yaml", config("bad", "crashing"));
    workspace.write("good.yaml", config("good", "seeds"));
    let line = "compare bad.yaml good.yaml -o out --modes baseline-afl --time 1 --repeats 2";
    fail_with(
        &mut workspace.fpctl(line),
        &["bad, baseline-afl", "every seed crashes"],
    );
    assert_eq!(workspace.read_json("out/results.json")["finished_runs"], 2);
}

#[test]
fn a_short_run_does_not_count_and_a_busy_folder_is_refused() {
    let workspace = Workspace::with_target();
    let line = |flags| {
        format!("compare -i seeds -o out --modes baseline-afl --time 1h {flags} -- ./target")
    };
    fail_with(
        &mut workspace.fpctl(&line("--afl '-E 100'")),
        &["ended early"],
    );

    // Nothing has finished, so the plan may still change.
    let old_plan = workspace.read("out/plan.json");
    let mut first = Running::start(&mut workspace.fpctl(&line("")));
    first.wait_until("the new plan", |_| {
        workspace.read("out/plan.json") != old_plan
    });
    fail_with(&mut workspace.fpctl(&line("")), &["in use"]);
}

#[test]
fn a_dry_run_gives_the_order_and_writes_nothing() {
    let workspace = Workspace::with_target();
    workspace.write(
        "a.yaml",
        config("same", "seeds") + "afl:\n  main_budget_sec: 90\n",
    );
    workspace.write("b.yaml", config("same", "seeds"));
    let line = "compare a.yaml b.yaml -o out --repeats 2 --dry-run";
    let plan = succeed_with_json(workspace.fpctl(line).arg("--json"));
    let runs = plan["runs"].as_array().unwrap().iter();
    let order: Vec<String> = runs
        .map(|run| format!("{} {} {}", run["seed"], run["target"], run["mode"]).replace('"', ""))
        .collect();
    let expected = [
        "1 same baseline-afl",
        "1 same full-agent",
        "1 same (2) baseline-afl",
        "1 same (2) full-agent",
        "2 same full-agent",
        "2 same baseline-afl",
    ];
    assert_eq!(order[..6], expected);

    let screen = succeed(
        workspace
            .fpctl(line)
            .args(["--slurm", "--sbatch=--partition=long"]),
    );
    for part in [
        "8 runs to do, 46m 0s",
        "too few runs",
        "--array=0-7",
        "--partition=long",
    ] {
        assert!(screen.contains(part), "{part}: {screen}");
    }
    assert!(!screen.contains("--dry-run"), "{screen}");
    assert_eq!(workspace.list("."), ["a.yaml", "b.yaml", "seeds", "target"]);
}

#[test]
fn bad_requests_get_one_message() {
    let workspace = Workspace::with_target();
    let compare = |flags: &str| workspace.fpctl(&format!("compare -i seeds {flags} -- ./target"));
    workspace.write("notes/mine", "");
    fail_with(&mut compare("-o notes"), &["other than a comparison"]);
    fail_with(
        &mut compare("-o out --modes rule-only,RULE_ONLY"),
        &["twice"],
    );
    fail_with(
        &mut workspace.fpctl("compare -i seeds -o out -- ./missing"),
        &["no target"],
    );
    let mistyped = exit_with(2, &mut compare("-o out --modes baseline"));
    assert!(text(&mistyped.stderr).contains("baseline-afl"));
    let mut with_key = compare("-o out --slurm");
    fail_with(
        with_key.env("FUZZPILOT_MODEL_API_KEY", "sesame"),
        &["FUZZPILOT_MODEL_API_KEY_FILE"],
    );
    workspace.write("out/plan.json", "{");
    fail_with(&mut compare("-o out"), &["damaged"]);
}
