//! Whatever a kill, a failure or a full disk has left, the campaign's work survives.

use super::*;

const CRASH: &str = "out/default/crashes/id:000000,sig:06,src:000000,op:havoc";

fn execs(workspace: &Workspace) -> u64 {
    let status = succeed_with_json(&mut workspace.fpctl("status --json out"));
    status["totals"]["execs"].as_u64().unwrap()
}

fn shell(workspace: &Workspace, script: &str) {
    succeed(workspace.command("sh").args(["-ec", script]));
}

#[test]
fn a_failed_resume_leaves_the_campaign_as_it_was() {
    let workspace = campaign();
    workspace.write(CRASH, "CRASH");
    let files = [
        "cmdline",
        "fuzzer_setup",
        "fuzzer_stats",
        "fuzz_bitmap",
        "../fpctl/run.json",
    ];
    let state = || {
        let read = |name| workspace.read(&format!("out/default/{name}"));
        (queue(&workspace), files.map(read), workspace.read(CRASH))
    };
    let before = state();
    workspace.write("broken.so", "not a library");
    let mut early = workspace.fpctl(RESUME);
    exit_with(1, early.env("AFL_CUSTOM_MUTATOR_LIBRARY", "./broken.so"));
    assert!(state() == before);

    // This one fails only after afl-fuzz has recorded its new target.
    workspace.write("dies.c", "int main(void) { __builtin_trap(); }");
    workspace.compile("afl-clang-fast dies.c", "dies");
    exit_with(1, &mut workspace.fpctl(&format!("{RESUME} -- ./dies")));
    assert!(state() == before);
}

#[test]
fn a_resume_that_was_killed_at_any_point_loses_no_entry() {
    let workspace = campaign();
    for kill in [
        "mv queue _resume",
        "mv queue _resume; mkdir queue; ln _resume/id:00000[0-4]* queue",
        "mkdir _resume; ln queue/id:00000[5-9]* _resume",
        // As an earlier release has left it, with entries in each folder that the other lacks.
        "mkdir _resume; mv queue/id:00000[0-4]* _resume",
    ] {
        let before = queue(&workspace);
        shell(&workspace, &format!("cd out/default; {kill}"));
        succeed(&mut workspace.fpctl(RESUME));
        assert!(queue(&workspace).is_superset(&before), "{kill}");
    }
}

#[test]
fn the_corpus_of_a_killed_resume_is_whole() {
    let workspace = campaign();
    succeed(&mut workspace.fpctl("cmin out -o before"));
    shell(&workspace, "cd out/default; mv queue _resume; mkdir queue");
    succeed(&mut workspace.fpctl("cmin out -o after"));
    assert_eq!(
        workspace.list("after").len(),
        workspace.list("before").len()
    );
}

#[test]
fn a_file_that_the_user_put_in_the_queue_becomes_an_entry() {
    let workspace = campaign();
    workspace.write("out/default/queue/my sample", "added by hand");
    let before = queue(&workspace);
    succeed(&mut workspace.fpctl(RESUME));
    assert!(queue(&workspace).is_superset(&before));
}

#[test]
fn an_entry_whose_name_has_no_room_to_grow_is_kept() {
    let workspace = campaign();
    let name = format!("id:999999,orig:seed{}", ".json".repeat(47));
    workspace.write(&format!("out/default/queue/{name}"), "often resumed");
    succeed(workspace.fpctl(RESUME).args(["--afl", "-t 5000 -e json"]));
    assert!(queue(&workspace).contains(&b"often resumed"[..]));
}

#[test]
fn damaged_statistics_cost_neither_finds_nor_figures() {
    let workspace = campaign();
    workspace.write(CRASH, "CRASH");
    for damage in [
        "head -c 300 /dev/zero > fuzzer_stats",
        "truncate -s 20 fuzzer_stats; rm fuzzpilot/summary.json",
        "rm -f fuzzer_stats fuzz_bitmap",
    ] {
        let before = queue(&workspace);
        shell(&workspace, &format!("cd out/default; {damage}"));
        let counted = execs(&workspace);
        assert!(counted > 0, "{damage}");
        fail_with(&mut workspace.fpctl(START), &["holds a campaign"]);
        let summary = succeed_with_json(workspace.fpctl(RESUME).arg("--json"));
        assert_eq!(summary["crash_files"].as_array().unwrap().len(), 1);
        assert!(queue(&workspace).is_superset(&before), "{damage}");
        assert!(execs(&workspace) > counted, "{damage}");
    }
}

#[test]
fn crashes_survive_when_their_dated_name_is_taken() {
    let workspace = campaign();
    // As after a resume a moment ago, or when the clocks have gone back.
    let script = "cd out/default; now=$(date +%s); seq $now $((now + 120)) | sed s/^/@/ |
        date -u -f - +crashes.%F-%T/taken | xargs mkdir -p";
    shell(&workspace, script);
    workspace.write(CRASH, "CRASH");
    let mut resume = workspace.fpctl(RESUME);
    let summary = succeed_with_json(resume.arg("--json").env("TZ", "UTC"));
    assert_eq!(summary["crash_files"].as_array().unwrap().len(), 1);
}

#[test]
fn a_resume_that_cannot_write_loses_nothing() {
    let workspace = campaign();
    let state = || {
        (
            queue(&workspace),
            workspace.read("out/default/fuzzer_stats"),
        )
    };
    let before = state();
    // The settings fit below this limit on file sizes, and the statistics do not.
    let mut limited = workspace.command("sh");
    let script = format!("trap '' XFSZ; exec prlimit --fsize=900 \"$0\" {RESUME}");
    limited.args(["-c", &script, env!("CARGO_BIN_EXE_fpctl")]);
    fail_with(
        limited.env("FUZZPILOT_LIBRARY", library()),
        &["cannot resume", "cannot write"],
    );
    assert!(state() == before);
}
