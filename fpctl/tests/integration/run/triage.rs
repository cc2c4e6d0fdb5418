//! `--triage`.

use crate::support::*;
use serde_json::{Value, json};
use std::fs;
use std::os::unix::fs::symlink;

/// The target crashes only with this config's variable, so triage must be given it too.
const FRAGILE: &str = "afl:\n  base_env:\n    TARGET_IS_FRAGILE: '1'\n";
const START: &str = "run -i seeds -o out --afl '-t 5000' --config fragile.yaml";

fn fragile() -> Workspace {
    let workspace = Workspace::with_target();
    workspace.write("fragile.yaml", FRAGILE);
    workspace
}

#[test]
fn a_campaign_ends_with_bugs_a_corpus_and_coverage_which_only_their_maker_replaces() {
    let workspace = fragile();
    workspace.install(Fixture::Target.path(), "builds/afl/target");
    fs::create_dir(workspace.path("builds/coverage")).unwrap();
    let source = quoted(Fixture::Target.source());
    let compiler = "clang -g -fprofile-instr-generate -fcoverage-mapping";
    workspace.compile(&format!("{compiler} {source}"), "builds/coverage/target");
    let line = "run -i seeds -o out --afl '-t 5000 -E 1000' --config fragile.yaml --triage --json --fail-on-crash -- builds/afl/target @@";
    let summary: Value =
        serde_json::from_slice(&exit_with(3, &mut workspace.fpctl(line)).stdout).unwrap();
    assert_eq!(summary["failed_steps"], json!([]));
    assert_eq!(summary["bugs"].as_array().unwrap().len(), 1, "{summary}");
    assert_eq!(
        summary["corpus"]["kept"],
        workspace.list("out/corpus").len()
    );
    assert!(
        workspace
            .path(summary["coverage"].as_str().unwrap())
            .is_file()
    );
    let bug = summary["bugs"][0]["id"].as_str().unwrap();
    assert!(workspace.read("out/report.md").contains(bug));

    let from_corpus = "run -o out -i out/corpus";
    fail_with(
        &mut workspace.fpctl(&format!("{from_corpus} --resume --triage")),
        &["replace the seeds"],
    );
    fail_with(
        &mut workspace.fpctl(&format!("{from_corpus} --overwrite -- ./target")),
        &["would erase"],
    );

    // A main instance syncs with every folder that it takes for another's.
    workspace.write("out/peer/queue/id:000000", "chestnut");
    let mut resumed =
        Running::start(&mut workspace.fpctl("run -o out --resume -j 2 --afl '-t 5000' --triage"));
    wait_for_fuzzer(&mut resumed, &workspace, "secondary-1");
    resumed.wait_until("a sync", |_| {
        workspace.path("out/default/.synced/peer").exists()
    });
    assert_eq!(resumed.interrupt(), Some(130), "{}", resumed.output());
    let screen = resumed.output();
    assert!(
        screen.contains("Minimised    Kept ") && screen.contains(bug),
        "{screen}"
    );
    let status = succeed(&mut workspace.fpctl("status out --json"));
    let status: Value = serde_json::from_str(&status).unwrap();
    assert_eq!(status["instances"].as_array().unwrap().len(), 2);
    let mut synced = workspace.list("out/default/.synced");
    // A `.last` file says only that afl-fuzz has looked.
    synced.retain(|name| name != "secondary-1" && !name.ends_with(".last"));
    assert_eq!(synced, ["peer"]);
    fs::remove_dir_all(workspace.path("out/peer")).unwrap();

    let notes = format!("out/triage/bugs/{bug}/notes.txt");
    workspace.write(&notes, "mine");
    succeed(&mut workspace.fpctl("run -i seeds -o out --overwrite --afl '-E 1' -- ./target"));
    assert!(!workspace.path("out/corpus").exists() && !workspace.path("out/coverage").exists());
    assert_eq!(workspace.list("out/triage"), [".fpctl-triage", "bugs"]);
    assert_eq!(
        workspace.list(&format!("out/triage/bugs/{bug}")),
        ["notes.txt"]
    );
}

#[test]
fn ctrl_c_goes_on_to_the_steps_and_one_that_fails_stops_no_other() {
    let workspace = fragile();
    let mut running =
        Running::start(&mut workspace.fpctl(&format!("{START} --triage -- ./target")));
    wait_for_fuzzer(&mut running, &workspace, "default");
    workspace.write("out/corpus/mine", "mine");
    assert_eq!(running.interrupt(), Some(1));
    let output = running.output();
    assert!(output.contains("a second Ctrl-C skips"), "{output}");
    assert!(
        output.contains("cmin failed") && output.contains("did not write"),
        "{output}"
    );
    assert!(
        workspace.path("out/triage/bugs.json").exists() && workspace.path("out/report.md").exists()
    );

    let again = "run -i seeds -o out --overwrite --afl '-E 1'";
    fail_with(
        &mut workspace.fpctl(&format!("{again} --triage -- ./target")),
        &["did not write"],
    );
    succeed(&mut workspace.fpctl(&format!("{again} -- ./target")));
    assert_eq!(workspace.list("out/corpus"), ["mine"]);
    assert!(!workspace.path("out/triage").exists());
}

#[test]
fn sigterm_and_a_second_ctrl_c_skip_the_steps_but_not_the_report() {
    for signal in [Signal::TERM, Signal::INT] {
        let workspace = Workspace::new();
        workspace.install(Fixture::Letters.path(), "target");
        workspace.write("own.yaml", "model:\n  api_key_env: MY_MODEL\n");
        let mut run = workspace
            .fpctl("run -i seeds -o out --config own.yaml --afl '-t 5000' --triage -- ./target");
        let mut running = Running::start(run.env("MY_MODEL", "hunter2"));
        wait_for_fuzzer(&mut running, &workspace, "default");
        if signal == Signal::INT {
            // Each hangs, so triage would take minutes.
            for id in 100..1000 {
                workspace.write(&format!("out/default/crashes/id:000{id}"), format!("~{id}"));
            }
            processes::signal(running.id(), signal);
            running.wait_until("triage", |_| workspace.path("out/triage").exists());
            let mut environments = Vec::new();
            running.wait_until("a run of the target", |running| {
                environments = environments_below(running, &workspace);
                !environments.is_empty()
            });
            assert!(!environments.concat().contains("hunter2"));
        }
        processes::signal(running.id(), signal);
        assert_eq!(running.wait(), Some(130), "{}", running.output());
        assert!(running.output().contains("`fpctl triage out` goes on"));
        assert_eq!(workspace.path("out/triage").exists(), signal == Signal::INT);
        assert!(workspace.path("out/report.md").exists() && !workspace.path("out/corpus").exists());
        wait_until("every process's end", || workspace.processes().is_empty());
    }
}

#[test]
fn what_would_fail_at_the_end_is_refused_at_the_start() {
    let workspace = Workspace::with_target();
    let start = "run -i seeds -o out --triage";
    fs::create_dir(workspace.path("bin")).unwrap();
    let provide = |names: &str| {
        let paths = succeed(workspace.command("which").args(names.split(' ')));
        for (name, path) in names.split(' ').zip(paths.lines()) {
            symlink(path, workspace.path("bin").join(name)).unwrap();
        }
        let mut run = workspace.fpctl(&format!("{start} -- ./target"));
        run.env("PATH", workspace.path("bin"));
        run
    };
    fail_with(
        &mut provide("afl-fuzz"),
        &["afl-tmin and llvm-symbolizer and gdb", "apt install"],
    );
    fail_with(
        &mut provide("afl-tmin llvm-symbolizer gdb"),
        &["afl-cmin", "apt install"],
    );
    fail_with(
        &mut workspace.fpctl(&format!("{start} --slurm -- ./target")),
        &["Slurm", "fpctl triage out; fpctl cmin out"],
    );
    let plan = exit_with(
        0,
        &mut workspace.fpctl(&format!("{start} --dry-run -- ./target")),
    );
    assert!(
        text(&plan.stdout).contains("./target\nfpctl triage out\nfpctl cmin out -o out/corpus\n")
    );
    assert!(!workspace.path("out").exists());
}
