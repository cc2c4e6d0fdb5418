//! `--sanitizer`, leaks and crashing seeds.

use super::*;

#[test]
fn a_seed_that_overflows_is_a_crash_and_one_that_leaks_is_a_leak() {
    let workspace = with_builds();
    workspace.write("seeds/a", "overflow");
    workspace.write("seeds/b", "leak");
    let line = format!("run {BRIEFLY} --fail-on-crash --sanitizer asan -- ./fast");
    let summary = summary(3, &mut workspace.fpctl(&line));
    assert_eq!(contents(&workspace, &summary["crash_files"]), ["overflow"]);
    assert_eq!(contents(&workspace, &summary["leak_files"]), ["leak"]);
    assert_eq!(summary["sanitizers"]["unchecked"], 0);
}

#[test]
fn a_new_queue_entry_is_replayed_while_the_campaign_runs() {
    let workspace = with_builds();
    let mut command =
        workspace.fpctl("run -i seeds -o out --afl '-t 5000' --sanitizer asan -- ./fast");
    let mut running = Running::start(command.env("MUTANTS_OVERFLOW", "1"));
    running.wait_until("a crash", |_| {
        let ours = workspace.list_or_empty("out/default/fuzzpilot/sanitizer_faults/crashes");
        ours.iter().any(|name| name.starts_with("id:"))
    });
    assert_eq!(running.interrupt(), Some(130));
    assert_holds(&running.output(), &["Sanitizers", "First crash"]);
}

#[test]
fn the_leaks_of_a_sanitized_target_are_reported_and_are_no_crash() {
    let workspace = with_builds();
    workspace.write("seeds/b", "leak");
    let line = format!("run {BRIEFLY} --fail-on-crash -- ./asan");
    let summary = summary(0, &mut workspace.fpctl(&line));
    assert_eq!(contents(&workspace, &summary["leak_files"]), ["leak"]);
}

#[test]
fn a_crashing_seed_is_one_crash_however_often_it_is_run() {
    let workspace = with_builds();
    workspace.write("seeds/it's, an old one", "abort");
    for line in [
        format!("{BRIEFLY} -- ./fast"),
        "-o out --json --resume".into(),
    ] {
        let summary = summary(
            3,
            &mut workspace.fpctl(&format!("run --fail-on-crash {line}")),
        );
        assert_eq!(contents(&workspace, &summary["crash_files"])[0], "abort");
        let kept = workspace.list("out/default/fuzzpilot/sanitizer_faults/crashes");
        assert_eq!(kept.len(), 1);
    }
}

#[test]
fn a_sanitizer_build_that_cannot_run_is_refused_with_the_cause() {
    let workspace = with_builds();
    workspace.write("gone.c", "int main(void) { return 0; }");
    workspace.compile("cc -shared gone.c", "libgone.so");
    workspace.compile("clang -fsanitize=undefined -L. -lgone", "needy");
    for (program, cause) in [("absent", "no sanitizer build"), ("needy", "libgone.so")] {
        let line = format!("run {BRIEFLY} --sanitizer {program} -- ./fast");
        fail_with(&mut workspace.fpctl(&line), &[program, cause]);
        assert!(!workspace.path("out").exists());
    }
}
