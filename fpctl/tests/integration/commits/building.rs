use super::history::{History, letters, log_of};
use crate::support::*;
use serde_json::Value;
use std::fs;
use std::process::Command;

const PASSING: &str = "ln -s /bin/true parser";

fn plain(length: usize) -> History {
    History::new(length, |_| vec![])
}

/// The first cell of a run in which nothing builds.
fn failure(command: &mut Command) -> Value {
    let output = exit_with(1, command);
    assert!(text(&output.stderr).contains("no commit gave a program"));
    let table: Value = serde_json::from_slice(&output.stdout).unwrap();
    table["bugs"][0]["cells"][0].clone()
}

fn wait_for_end_of(pid: &str) {
    let pid = pid.trim().parse().unwrap();
    wait_until("the build's child to end", || processes::has_ended(pid));
}

#[test]
fn the_checkout_is_untouched_and_secrets_are_withheld() {
    let history = plain(2);
    let workspace = &history.0;
    workspace.write("repo/parser.c", "stashed");
    history.git("stash -q");
    workspace.write("repo/bugs.h", "staged");
    history.git("add bugs.h");
    workspace.write("repo/bugs.h", "dirty");
    workspace.write("repo/untracked", "");
    workspace.write(
        "hook",
        format!("#!/bin/sh\ntouch {:?}", workspace.path("hooked")),
    );
    for hook in ["hooks/reference-transaction", "hooks/post-checkout"] {
        succeed(workspace.command("install").args(["-D", "hook", hook]));
    }
    workspace.write(
        "config",
        format!("[core]\nhooksPath = {:?}", workspace.path("hooks")),
    );
    let before = history.snapshot();

    let build = format!(
        "test ! -s bugs.h && test ! -e untracked && ! env | grep hunter2 && git describe --tags \
         && export GIT_CONFIG_GLOBAL=/dev/null && git tag built && git rm -q parser.c && git clean -fdx && {PASSING}"
    );
    let mut fpctl = history.building("crashes --range c0..c1 --json", &build);
    fpctl.env("GIT_CONFIG_GLOBAL", workspace.path("config"));
    fpctl.env("GIT_DIR", workspace.path("repo/.git"));
    fpctl.env("GIT_WORK_TREE", workspace.path("repo"));
    fpctl.env("GIT_INDEX_FILE", workspace.path("repo/.git/index"));
    fpctl.env("FUZZPILOT_MODEL_API_KEY", "hunter2");
    fpctl.env("DISCORD_WEBHOOK_URL", "hunter2");
    assert_eq!(letters(&succeed_with_json(&mut fpctl)["bugs"][0]), "pp");
    assert!(history.snapshot() == before && !workspace.path("hooked").exists());
}

#[test]
fn builds_are_cached_by_commit_command_and_flags() {
    let history = plain(2);
    let build = format!("test -e \"$COUNTER.ready\" && {PASSING}");
    let fpctl =
        |more: &str| history.building(&format!("crashes --range main --json {more}"), &build);
    failure(&mut fpctl(""));
    history.0.write("builds.ready", "");
    failure(&mut fpctl(""));
    assert_eq!(history.builds(), 2);
    succeed(&mut fpctl("--retry"));
    assert_eq!(
        succeed_with_json(&mut fpctl("--retry"))["builds"]["cached"],
        2
    );
    assert_eq!(history.builds(), 4);
    succeed(fpctl("").env("CFLAGS", "-O2"));
    succeed(&mut history.building("crashes --range main", PASSING));
    assert_eq!(history.builds(), 8);
}

#[test]
fn a_build_has_limits_of_time_and_output() {
    let history = plain(1);
    let flood = "echo first; head -c 5000000 /dev/zero; echo last; false";
    let log = log_of(&failure(
        &mut history.building("crashes --range main --json", flood),
    ));
    assert!(log.starts_with("first") && log.ends_with("last\n") && log.len() < 1_050_000);

    let hang = "sleep 600 & echo $! > \"$COUNTER.pid\"; wait";
    // A shorter limit than the one that failed starts no build. The others leave the shell time to count.
    for (limit, builds) in [("1s", 2), ("100ms", 2), ("1100ms", 3)] {
        let words = format!("crashes --range main --json --build-timeout {limit}");
        let cell = failure(&mut history.building(&words, hang));
        assert!(cell["reason"].as_str().unwrap().contains("--build-timeout"));
        assert_eq!(history.builds(), builds);
    }
    wait_for_end_of(&history.0.read("builds.pid"));
}

#[test]
fn an_interrupted_build_is_not_kept_and_a_second_run_waits_for_the_first() {
    let history = plain(2);
    let build = format!(
        "{PASSING}; git describe --tags | grep c0 || {{ \
         (until test -e \"$COUNTER.go\"; do sleep 0.05; done) & echo $! > \"$COUNTER.pid\"; wait; }}"
    );
    let start = || Running::start(&mut history.building("crashes --range main", &build));
    let mut first = start();
    first.wait_until("a child", |_| {
        history.0.read_or_empty("builds.pid").ends_with('\n')
    });
    assert_eq!(first.interrupt(), Some(130));
    assert!(
        first.output().contains("Tried 1 of 2"),
        "{}",
        first.output()
    );
    wait_for_end_of(&history.0.read("builds.pid"));

    let mut second = start();
    second.wait_until("the build to start again", |_| history.builds() == 3);
    let mut third = start();
    third.wait_until("a wait", |run| run.output().contains("waiting for another"));
    history.0.write("builds.go", "");
    assert_eq!([second.wait(), third.wait()], [Some(0); 2]);
    assert!(third.output().contains("0 built, 2 cached"));
    assert_eq!(history.builds(), 3);
}

#[test]
fn submodules_come_from_the_checkout_at_each_commits_version() {
    let (history, library) = (plain(1), plain(2));
    let source = library.0.path("repo");
    history.git(&format!(
        "-c protocol.file.allow=always submodule add -q {source:?} 'a lib'"
    ));
    history.git("commit -q -m Add");
    history.git("-C 'a lib' switch -q --detach c0");
    history.git("commit -q -a -m Downgrade");
    let before = history.snapshot();
    let build =
        format!("test -e 'a lib/bugs.h' && git -C 'a lib' describe --tags | grep c1 && {PASSING}");
    let table =
        succeed_with_json(&mut history.building("crashes --commits main~1,main --json", &build));
    assert_eq!(letters(&table["bugs"][0]), "pf");
    assert!(history.snapshot() == before);

    history.git("submodule deinit -q --all");
    let cell = failure(&mut history.building("crashes --commits main --json", "false"));
    assert!(log_of(&cell).contains("the submodule \"a lib\" is empty"));
}

#[test]
fn a_shallow_clone_serves_and_a_partial_one_is_refused() {
    let (history, upstream) = (plain(1), plain(4));
    let url = format!("file://{}", upstream.0.path("repo").display());
    history.git(&format!(
        "fetch -q --no-tags --depth 2 {url} main:refs/remotes/up/main"
    ));
    let table = succeed_with_json(&mut history.building("crashes --range up/main --json", PASSING));
    assert_eq!(letters(&table["bugs"][0]), "pp");

    upstream.git("config uploadpack.allowFilter true");
    fs::remove_dir_all(history.0.path("repo")).unwrap();
    let clone = ["clone", "-q", "--filter=blob:none", &url, "repo"];
    succeed(history.0.command("git").args(clone));
    let before = history.snapshot();
    fail_with(
        &mut history.building("crashes --commits c1", PASSING),
        &["partial clone"],
    );
    assert!(history.snapshot() == before);
}

#[test]
fn mistakes_get_one_clear_line_before_any_build() {
    let history = History::new(1001, |_| vec![]);
    fs::create_dir(history.0.path("empty")).unwrap();
    history.0.write("none", "\n# nothing\n");
    for (words, part) in [
        ("crashes --range main", "--bisect"),
        ("crashes --range c2..c1", "older commit first"),
        ("crashes --range c1...c2", "two dots"),
        ("crashes --commits c1,nonsense", "\"nonsense\" names no"),
        ("crashes --commits=--output=written", "names no"),
        ("crashes --range=--all..c1", "names no"),
        ("crashes --commits-file none", "is empty"),
        ("crashes --commits-file missing", "cannot read"),
        ("empty --commits c1", "empty"),
        ("missing --commits c1", "\"missing\" does not exist"),
    ] {
        fail_with(&mut history.building(words, PASSING), &[part]);
    }
    let fpctl = |words: &str| {
        history.0.fpctl(&format!(
            "commits crashes --range main --build true {words}"
        ))
    };
    fail_with(&mut fpctl("--repo nowhere -- ./parser"), &["--repo"]);
    let gitless = exit_with(1, fpctl("--repo repo -- ./parser").env("PATH", "empty"));
    assert!(text(&gitless.stderr).starts_with("fpctl: cannot start git"));
    fail_with(&mut fpctl("--repo repo -- /bin/true"), &["outside"]);
    assert_eq!(history.builds(), 0);
}

#[test]
fn failed_builds_are_not_called_built_nor_their_inputs_harmless() {
    let history = plain(2);
    let output = exit_with(
        1,
        &mut history.building("crashes --range main --bisect", "false"),
    );
    let table = text(&output.stdout);
    for part in [
        "#1 not run",
        "as nothing ran",
        "0 built, 2 failed, 0 cached",
    ] {
        assert!(table.contains(part), "{table}");
    }
}

#[test]
fn an_interrupted_search_gives_no_advice_to_search_more_finely() {
    let history = plain(4);
    let build = format!("{PASSING}; git describe --tags | grep c3 || sleep 600");
    let mut search = Running::start(&mut history.building("crashes --range main --bisect", &build));
    search.wait_until("the second build", |_| history.builds() == 2);
    assert_eq!(search.interrupt(), Some(130));
    let output = search.output();
    assert!(output.contains("3 commits in a row untried\n"), "{output}");
}
