//! Recipes come and go while afl-fuzz runs.

use super::*;
use serde_json::json;
use std::fs;

#[track_caller]
fn wait_for_arena(fuzzer: &mut Fuzzer, recipe: &str, is_live: bool) {
    fuzzer.wait_until(&format!("{recipe} to be live: {is_live}"), |fuzzer| {
        fuzzer.instance.arena_holds(recipe) == Some(is_live)
    });
}

#[test]
fn a_hashed_gate_stays_shut_until_a_recipe_brings_its_word() {
    let word = HASHED_WORDS[0];
    let workspace = Workspace::with_store();
    let mut fuzzer = workspace.fuzz(&[], &[]);
    fuzzer.wait_for_find(BINARY_WORD);
    fuzzer.wait_until("a fair try", |fuzzer| fuzzer.instance.execs_of("%") > 2000);
    assert!(
        !fuzzer
            .instance
            .queue()
            .iter()
            .any(|(_, input)| contains(input, word))
    );

    workspace.add_recipe("key", word);
    fuzzer.wait_until("the gate's new edge", |fuzzer| {
        fuzzer.instance.queue().iter().any(|(name, input)| {
            name.contains(",fp:") && name.contains("+cov") && contains(input, word)
        })
    });
    assert_no_message(&fuzzer.stop());
}

#[test]
fn a_changed_file_replaces_its_recipe() {
    let workspace = Workspace::with_store();
    let edition = |name: &str, word: &str| json!({"name": name, "tokens": [word]}).to_string();
    workspace.write("store/key.json", edition("edition-1", HASHED_WORDS[0]));
    let mut fuzzer = workspace.fuzz(&[], &[]);
    fuzzer.wait_for_find(HASHED_WORDS[0]);
    wait_for_arena(&mut fuzzer, "edition-1", true);

    // In place and of the same length, which is the hardest change to notice.
    fs::write(
        workspace.path("store/key.json"),
        edition("edition-2", HASHED_WORDS[1]),
    )
    .unwrap();
    fuzzer.wait_for_find(HASHED_WORDS[1]);
    fuzzer.stop();
    assert_eq!(fuzzer.instance.arena_holds("edition-1"), Some(false));
    assert_eq!(fuzzer.instance.arena_holds("edition-2"), Some(true));
}

#[test]
fn a_deleted_file_leaves_the_live_set() {
    let workspace = Workspace::with_store();
    workspace.add_recipe("short-lived", "one");
    workspace.add_recipe("long-lived", "two");
    let mut fuzzer = workspace.fuzz(&[], &[]);
    wait_for_arena(&mut fuzzer, "short-lived", true);

    fs::remove_file(workspace.path("store/short-lived.json")).unwrap();
    wait_for_arena(&mut fuzzer, "short-lived", false);
    assert_no_message(&fuzzer.stop());
    assert_eq!(fuzzer.instance.arena_holds("long-lived"), Some(true));
    let removal = json!({"file": "store/short-lived.json"});
    assert!(fuzzer.instance.events("recipe_removed").contains(&removal));
}

#[test]
fn a_recipe_leaves_after_its_time_to_live() {
    let workspace = Workspace::with_store();
    workspace.write(
        "store/short-lived.json",
        r#"{"tokens": ["one"], "ttl_sec": 1}"#,
    );
    workspace.write(
        "store/long-lived.json",
        r#"{"tokens": ["two"], "ttl_sec": 900}"#,
    );
    let mut fuzzer = workspace.fuzz(&[], &[]);
    fuzzer.wait_for_recipe("short-lived");
    fuzzer.wait_for_events("recipe_expired", 1);
    assert_no_message(&fuzzer.stop());
    let expiry = json!({"file": "store/short-lived.json"});
    assert_eq!(fuzzer.instance.events("recipe_expired"), [expiry]);
    assert_eq!(fuzzer.instance.arena_holds("short-lived"), Some(false));
    assert_eq!(fuzzer.instance.arena_holds("long-lived"), Some(true));
}

#[test]
fn a_recipe_without_room_is_not_kept_and_is_read_again_once_there_is_some() {
    let workspace = Workspace::with_store();
    // Four of these fit. They apply to no input, so that none is run.
    let samples = Vec::from_iter((0..60).map(|number| format!("{number:02}").repeat(30_000)));
    let recipe = json!({"fragments": samples, "applies_to": {"seed_id": 999_999}}).to_string();
    for name in ["a", "b", "c", "d", "surplus"] {
        workspace.write(&format!("store/{name}.json"), &recipe);
    }
    let mut fuzzer = workspace.fuzz(&[], &[]);
    fuzzer.wait_for_messages(1);
    assert!(!fuzzer.instance.has_gone_live("surplus"));

    fs::remove_file(workspace.path("store/a.json")).unwrap();
    wait_for_arena(&mut fuzzer, "surplus", true);
    assert_one_message(&fuzzer.stop(), &["surplus.json is not live"]);
}

#[test]
fn a_refused_recipe_does_not_stay_in_memory() {
    let workspace = Workspace::with_store();
    let mut fuzzer = workspace.fuzz(&[], &[]);
    fuzzer.wait_for_recipe("binary");
    let status = format!("/proc/{}/status", fuzzer.process.id());
    let resident_kib = || -> u64 {
        let status = fs::read_to_string(&status).unwrap();
        let mut rest = status.split_once("RssAnon:").unwrap().1.split_whitespace();
        rest.next().unwrap().parse().unwrap()
    };
    let before = resident_kib();
    let objects = vec![r#"{"a":0}"#; 60_000].join(",");
    workspace.write("store/bad.json", format!(r#"{{"tokens": [{objects}]}}"#));
    fuzzer.wait_for_messages(1);
    assert!(resident_kib() < before + (20 << 10));
}
