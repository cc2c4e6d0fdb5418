//! What a watcher shows and sends, on made-up campaigns.

use super::webhook::{DISCORD, PLAIN, SLACK, Webhook};
use super::{FULL_DISK, VARIABLE, end, made_up, wait_for_screens, wait_until_all_is_sent, watch};
use crate::support::*;
use serde_json::{Value, json};
use std::fs;
use std::time::{Duration, SystemTime};

/// As a triage would leave them, with one more that is noise.
fn write_bugs(workspace: &Workspace, titles: &[String]) {
    let bug = |(id, title): (usize, &str)| {
        json!({
            "id": format!("{id:012x}"), "title": title, "kind": "SIGSEGV",
            "rank": if id == 0 { "noise" } else { "target-bug" }, "severity": "denial-of-service",
            "evidence": [], "reliability": "reliable", "reproduced": 3, "runs": 3,
            "cause": {"family": "hang", "sites": []}, "other_kinds": [], "input": "input",
            "input_bytes": 1, "is_minimised": true, "original": "crash", "original_bytes": 1,
            "command": "./target", "report": "/moved/report.md",
            "inputs": [format!("/moved/main/crashes/id:{id}")],
        })
    };
    let titles = ["noise"]
        .into_iter()
        .chain(titles.iter().map(String::as_str));
    let findings = json!({
        "version": 1, "bugs": titles.enumerate().map(bug).collect::<Value>(), "not_reproduced": [],
        "skipped": [], "inputs": 0, "new_inputs": 0, "pending_inputs": 0, "target": {},
    });
    workspace.write("out/triage/bugs.json", findings.to_string());
}

#[test]
fn a_burst_of_bugs_is_packed_and_paced() {
    let (workspace, server) = (made_up(), Webhook::start(&[]));
    let titles: Vec<String> = (0..200)
        .map(|number| format!("SIGSEGV in parse_{number}"))
        .collect();
    write_bugs(&workspace, &titles);
    let mut watcher = watch(&workspace, &server.url(PLAIN), "");
    watcher.wait_until("200 alerts", |_| server.accepted("kind").len() >= 200);
    assert_eq!(end(watcher).matches("alert: New bug").count(), 200);
    let ids: Vec<String> = (1..=200).map(|id| format!("{id:012x}")).collect();
    assert_eq!(server.accepted("subject"), ids);
    let posts = server.posts();
    assert_eq!(posts.len(), 3);
    assert!(posts[1].time - posts[0].time >= Duration::from_secs(1));
    let screen = succeed(&mut workspace.fpctl("status out"));
    assert!(screen.contains("\nBugs       200 "), "{screen}");
}

#[test]
fn a_bug_whose_id_changes_with_the_build_is_no_news() {
    let (workspace, server) = (made_up(), Webhook::start(&[]));
    write_bugs(&workspace, &["first".into()]);
    let mut watcher = watch(&workspace, &server.url(PLAIN), "");
    watcher.wait_for_text("See triage/bugs/000000000001/report.md");
    watcher.wait_until("its post", |_| !server.posts().is_empty());
    wait_until_all_is_sent(&mut watcher, &workspace);
    end(watcher);

    write_bugs(&workspace, &["renamed".into(), "second".into()]);
    let findings = (workspace.read("out/triage/bugs.json"))
        .replace("000000000001", "00000000000a")
        .replace("/crashes/", "/crashes.2026-01-01/");
    workspace.write("out/triage/bugs.json", findings);
    let mut watcher = watch(&workspace, &server.url(PLAIN), "");
    watcher.wait_until("another post", |_| server.posts().len() == 2);
    assert_eq!(server.accepted("subject"), ["000000000001", "000000000002"]);
}

#[test]
fn a_run_on_another_host_is_cut_short_only_after_a_silence() {
    let (workspace, server) = (made_up(), Webhook::start(&[]));
    for (task, age) in [("fresh", 60), ("silent", 600)] {
        let mark = format!("out/fpctl/{task}.running");
        workspace.write(&mark, "another host");
        let time = SystemTime::now() - Duration::from_secs(age);
        let file = fs::File::open(workspace.path(&mark)).unwrap();
        file.set_modified(time).unwrap();
    }
    let mut watcher = watch(&workspace, &server.url(PLAIN), "");
    watcher.wait_until("a post", |_| !server.posts().is_empty());
    assert_eq!(server.accepted("subject"), ["silent"]);
}

#[test]
fn names_from_the_target_mention_and_link_nothing() {
    let name = "@everyone <@42> <!channel> ``` [a](https:∕∕b)\n# c\x1b[2J";
    for (path, key) in [(DISCORD, "content"), (SLACK, "text")] {
        let (workspace, server) = (made_up(), Webhook::start(&[]));
        write_bugs(&workspace, &[name.replace('∕', "/")]);
        // An instance that has been silent since 2001.
        let stats = "last_update : 1000000000\nrun_time : 9\nexecs_done : 9\n\
            edges_found : 9\ncommand_line : afl-fuzz\n";
        workspace.write(&format!("out/{name}/fuzzer_stats"), stats);
        let mut watcher = watch(&workspace, &server.url(path), "");
        watcher.wait_until("a post", |_| !server.posts().is_empty());
        assert!(!end(watcher).contains('\x1b'));
        let post = server.posts().remove(0);
        let text = post.body[key].as_str().unwrap();
        let inside = text.trim_start_matches("```\n").trim_end_matches("\n```");
        assert!(
            inside.lines().count() == 3 && inside.contains("is dead"),
            "{text}"
        );
        let markup = if path == DISCORD { "`" } else { "<" };
        for part in ["@everyone", "<@42>", "://", "\x1b", markup] {
            assert!(!inside.contains(part), "{part} in {text}");
        }
    }
}

#[test]
fn a_triage_that_cannot_run_is_told_once_and_stops_nothing_else() {
    // The campaign names no target that exists.
    let (workspace, server) = (made_up(), Webhook::start(&[]));
    workspace.write("out/fuzzer00/crashes/id:000000", "a");
    let mut watcher = watch(&workspace, &server.url(PLAIN), FULL_DISK);
    watcher.wait_for_text("until triage can run");
    workspace.write("out/fuzzer00/crashes/id:000001", "b");
    wait_for_screens(&mut watcher, 2);
    wait_until_all_is_sent(&mut watcher, &workspace);
    assert_eq!(end(watcher).matches("until triage can run").count(), 1);
    assert_eq!(server.accepted("kind"), ["disk"]);
}

#[test]
fn alerts_stay_on_a_refreshing_screen_and_out_of_json() {
    let (workspace, server) = (made_up(), Webhook::start(&[]));
    let in_shell = |line: &str| {
        let mut script = workspace.command("script");
        script.args(["-qec", line, "/dev/null"]);
        script.env("FPCTL", env!("CARGO_BIN_EXE_fpctl"));
        Running::start(script.env(VARIABLE, server.url(PLAIN)))
    };
    let line = format!("exec \"$FPCTL\" status --watch out {FULL_DISK} --stall-after 1s");
    let mut json = in_shell(&format!(
        "{} --json > lines",
        line.replace(" out ", " out/fuzzer00 ")
    ));
    let mut terminal = in_shell(&format!("stty rows 20 cols 60; {line}"));
    let second_screen = |terminal: &Running| {
        terminal
            .output()
            .split("\x1b[H\x1b[J")
            .nth(2)
            .map(String::from)
    };
    terminal.wait_until("alerts on the second screen", |terminal| {
        second_screen(terminal).is_some_and(|screen| screen.contains("has stalled"))
    });
    let screen = second_screen(&terminal).unwrap();
    assert!(
        screen.contains("disk is filling") && screen.lines().count() < 20,
        "{screen}"
    );

    json.wait_for_text("alert: The disk");
    json.wait_until("JSON", |_| workspace.read_or_empty("lines").ends_with('\n'));
    for watcher in [&mut json, &mut terminal] {
        // This is Ctrl-C. After a signal, `script` would linger for two seconds.
        watcher.type_keys(b"\x03");
        watcher.wait();
    }
    for line in workspace.read("lines").lines() {
        let screen: Value = serde_json::from_str(line).unwrap();
        assert!(
            screen["totals"].is_object() && screen["bugs"].is_null(),
            "{line}"
        );
    }
}

#[test]
fn without_a_webhook_nothing_is_written_run_or_opened() {
    let workspace = made_up();
    workspace.write("out/fuzzer00/crashes/id:000000", "a");
    let mut watcher = Running::start(&mut workspace.fpctl("status --watch --json out"));
    wait_for_screens(&mut watcher, 1);
    let descriptors = fs::read_dir(format!("/proc/{}/fd", watcher.id())).unwrap();
    let mut files = descriptors
        .flatten()
        .flat_map(|entry| fs::read_link(entry.path()));
    // Signals reach fpctl through a pair of Unix sockets, whose inodes this table lists.
    let unix_sockets = fs::read_to_string("/proc/net/unix").unwrap();
    let is_network = |name: &str| {
        let inode = name
            .strip_prefix("socket:[")
            .and_then(|rest| rest.strip_suffix(']'));
        inode.is_some_and(|inode| !unix_sockets.split_whitespace().any(|word| word == inode))
    };
    assert!(!files.any(|file| is_network(&file.to_string_lossy())));
    assert!(end(watcher).lines().all(|line| line.starts_with('{')));
    assert_eq!(workspace.list("out"), ["fuzzer00"]);
}
