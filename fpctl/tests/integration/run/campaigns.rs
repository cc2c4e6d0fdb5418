//! Starting, resuming and replacing campaigns.

use crate::support::*;
use serde_json::Value;

#[test]
fn two_instances_fuzz_and_afl_s_tools_read_their_folder() {
    let workspace = Workspace::with_target();
    let line = "run -i seeds -o out -j 2 -c ./target --afl '-t 5000' -- ./target @@";
    let mut running = Running::start(&mut workspace.fpctl(line));
    let names = ["main", "secondary-1"];
    let fuzzers = names.map(|name| wait_for_fuzzer(&mut running, &workspace, name));
    workspace.write(
        "out/main/fuzzpilot/promoted_recipes/won.json",
        r#"{"tokens": ["quokkazu"]}"#,
    );
    running.wait_until("main's recipe in the other instance", |_| {
        let events = workspace.read_or_empty("out/secondary-1/fuzzpilot/events.jsonl");
        events
            .lines()
            .any(|event| event.contains("recipe_live") && event.contains("won.json"))
    });
    running.wait_until("a find of ours", |_| {
        let queues = names.map(|name| workspace.list_or_empty(&format!("out/{name}/queue")));
        queues.concat().iter().any(|name| name.contains(",fp:"))
    });
    let status = succeed(workspace.command("afl-whatsup").args(["-s", "out"]));
    assert!(status.contains("Fuzzers alive : 2"), "{status}");
    for again in ["--resume", "--overwrite -i seeds -- ./target"] {
        fail_with(
            &mut workspace.fpctl(&format!("run -o out {again}")),
            &["in use", "another -o"],
        );
    }

    let screen = text(&exit_with(1, &mut workspace.fpctl("doctor -o out")).stdout);
    assert!(screen.contains("in use"), "{screen}");

    assert!(fuzzers.into_iter().all(processes::has_segments));
    assert_eq!(running.interrupt(), Some(130));
    wait_until("the targets' end", || workspace.processes().is_empty());
    assert!(!fuzzers.into_iter().any(processes::has_segments));
    assert!(
        running.output().contains("Interrupted after"),
        "{}",
        running.output()
    );
    assert!(workspace.read("out/report.md").contains("secondary-1"));
}

#[test]
fn a_campaign_is_resumed_or_erased_only_on_request() {
    let workspace = Workspace::with_target();
    let start = "run -i seeds -o out --time 1s --json --afl '-t 5000'";
    let execs = |json: String| {
        let summary: Value = serde_json::from_str(&json).unwrap();
        assert_eq!(summary["ended_by"], "time");
        summary["totals"]["execs"].as_u64().unwrap()
    };
    let mut first = workspace.fpctl(&format!("{start} -- ./target @@"));
    let first = execs(succeed(first.env("FUZZPILOT_PACKS", "off")));
    workspace.write("out/notes.txt", "mine");
    workspace.write("out/default/crashes/id:000000,sig:06", "CRASH");
    fail_with(
        &mut workspace.fpctl(&format!("{start} -- ./target")),
        &["--resume", "--overwrite"],
    );
    let from_queue = "run -i out/default/queue -o out --overwrite -- ./target";
    fail_with(&mut workspace.fpctl(from_queue), &["would erase", "copy"]);
    fail_with(
        &mut workspace.fpctl("run -o out --resume --afl '-p none'"),
        &["power schedule"],
    );

    // From another folder, with no options, no variables and no seeds.
    std::fs::rename(workspace.path("seeds"), workspace.path("elsewhere")).unwrap();
    let elsewhere = |line: &str| {
        let mut command = workspace.fpctl(line);
        command.current_dir(workspace.path("elsewhere"));
        command
    };
    let line = succeed(&mut elsewhere("run --resume -o ../out --dry-run"));
    assert!(
        line.contains("FUZZPILOT_PACKS=off") && line.contains("-i - "),
        "{line}"
    );
    let resumed = exit_with(
        3,
        &mut elsewhere("run --resume -o ../out --time 1 --json --fail-on-crash"),
    );
    assert!(execs(text(&resumed.stdout)) > first);
    let summary: Value = serde_json::from_slice(&resumed.stdout).unwrap();
    let crashes = summary["crash_files"].as_array().unwrap();
    assert_eq!(summary["totals"]["crashes"], crashes.len());
    // The library's own count goes on from the earlier run too.
    let samples = workspace.read("out/default/fuzzpilot/coverage.csv");
    let last_sample = (samples.lines().next().unwrap().split(','))
        .zip(samples.lines().last().unwrap().split(','))
        .find(|&(column, _)| column == "unique_crashes");
    assert_eq!(last_sample.unwrap().1, crashes.len().to_string());
    workspace.write("out/default/crashes/id:000000,sig:11", "CRASH later");
    workspace.write("out/report.html", "stale");

    // As `kill -9` may leave it.
    workspace.write("out/default/fuzzer_stats", "");
    let summary = succeed(&mut elsewhere("run --resume -o ../out --time 0.1"));
    assert!(summary.contains("/id:000000,sig:06\n"), "{summary}");
    assert!(workspace.read("out/report.html").contains("<h2>"));

    let again = "run -i elsewhere -o out --overwrite --fail-on-crash --afl '-E 200' -- ./target";
    assert!(succeed(&mut workspace.fpctl(again)).contains("All instances have ended"));
    assert_eq!(workspace.read("out/notes.txt"), "mine");
}

#[test]
fn a_config_of_the_cpp_fuzzpilot_runs_unchanged() {
    let workspace = Workspace::with_target();
    workspace.write("words.dict", "word=\"quokkazu\"\n");
    let config = "\u{feff}project: old
target:
  name: demo
  binary: target
  args: [\"@@\"]
  input_dir: seeds
  dict: words.dict
  timeout_ms: 4000
  memory_mb: 0
afl:
  afl_fuzz: afl-fuzz
  base_env:
    AFL_FAST_CAL: \"1\"
    AFL_CUSTOM_MUTATOR_LIBRARY: build/libfuzzpilot_mutator.so
  main_budget_sec: 1
  plateau_windw_sec: 60
model_api:
  provider: fake
";
    workspace.write("old.yaml", config.replace('\n', "\r\n"));
    let output = exit_with(0, &mut workspace.fpctl("run --config old.yaml -o deep/out"));
    let warnings = text(&output.stderr);
    assert_eq!(warnings.lines().count(), 1, "{warnings}");
    assert!(warnings.contains("did you mean afl.plateau_window_sec"));
    assert!(text(&output.stdout).starts_with("The time is up"));
    let setup = workspace
        .read("deep/out/default/fuzzer_setup")
        .replace('\'', "");
    for part in ["AFL_FAST_CAL=1", "-t 4000 -x words.dict -- ./target @@"] {
        assert!(setup.contains(part), "{setup}");
    }
}

#[test]
fn the_key_reaches_the_model_and_nothing_else() {
    const KEY: &str = "sk-not-for-anyone";
    let server = MockServer::start(|_, _| Reply::content("{}"));
    let workspace = Workspace::with_target();
    workspace.write("model.yaml", "model:\n  api_key_env: FUZZPILOT_OTHER\n");
    let fpctl = |option: &str| {
        let line =
            format!("run --config model.yaml -i seeds -o out --afl '-t 5000' {option} -- ./target");
        let mut command = workspace.fpctl(&line);
        command
            .env("FUZZPILOT_MODEL_ENDPOINT", server.url())
            .env("FUZZPILOT_OTHER", KEY);
        command
    };
    for mode in ["baseline-afl", "rule-only"] {
        let line = succeed(fpctl("--dry-run").env("FUZZPILOT_ABLATION", mode));
        assert!(line.contains("-u FUZZPILOT_OTHER"), "{line}");
    }

    let mut running = Running::start(&mut fpctl(""));
    wait_for_fuzzer(&mut running, &workspace, "default");
    running.wait_until("a request", |_| !server.requests().is_empty());
    assert!(server.requests()[0].headers.contains(KEY));
    let environments = environments_below(&running, &workspace);
    assert!(
        environments.len() >= 2,
        "afl-fuzz and its fork server must be there"
    );
    assert!(!environments.concat().contains(KEY));
    running.interrupt();
    assert!(!running.output().contains(KEY));
    workspace.assert_no_file_holds("out", KEY);
}

#[test]
fn a_slurm_task_runs_its_one_instance_and_a_requeue_resumes_it() {
    let workspace = Workspace::with_target();
    let settings = serde_json::json!({
        "working_folder": workspace.path(""),
        "jobs": 3,
        "target": {"input": "seeds", "command": ["./target"], "afl": ["-t 5000"]},
    });
    workspace.write("out/fpctl/run.json", settings.to_string());
    let task = || {
        let mut command = workspace.fpctl("run --resume -o out --time 1s --json");
        let summary = succeed(command.env("FPCTL_SLURM_TASK", "2"));
        serde_json::from_str::<Value>(&summary).unwrap()["seconds"]
            .as_f64()
            .unwrap()
    };
    assert!(task() >= 1.0);
    assert!(task() < 1.0, "the requeued task's time is already spent");
    assert!(
        workspace
            .read("out/secondary-2/fuzzer_setup")
            .contains("'-i' '-'")
    );
    assert!(!workspace.path("out/main").exists());
}
