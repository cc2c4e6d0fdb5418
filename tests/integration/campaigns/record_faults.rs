//! Trouble with the record gives one message, and fuzzing goes on.
//!
//! Permission bits don't stop root, so the folder is made unwritable in other ways.

use super::*;
use std::fs;
use std::os::unix::fs::MetadataExt;

/// Shows that the control thread and the mutator both still work.
#[track_caller]
fn swap_in_a_recipe(workspace: &Workspace, fuzzer: &mut Fuzzer) {
    workspace.add_recipe("key", HASHED_WORDS[0]);
    fuzzer.wait_for_find(HASHED_WORDS[0]);
}

#[test]
fn a_folder_that_cannot_be_made() {
    let workspace = Workspace::with_store();
    workspace.write("out/default/fuzzpilot", "in the way");
    let mut fuzzer = workspace.fuzz(&[], &[]);
    fuzzer.wait_for_messages(1);
    swap_in_a_recipe(&workspace, &mut fuzzer);
    assert_one_message(&fuzzer.stop(), &["cannot write to", "default/fuzzpilot"]);
    assert_eq!(
        fs::read(workspace.path("out/default/fuzzpilot")).unwrap(),
        b"in the way"
    );
}

#[test]
fn a_folder_with_no_room_for_the_arena_or_the_database() {
    let workspace = Workspace::with_store();
    let afl_fuzz = workspace.afl_fuzz(&["-G", "256"], Fixture::PersistentGates.path());
    let mut limited = workspace.with_library("prlimit");
    limited
        .arg("--fsize=16384")
        .arg(afl_fuzz.get_program())
        .args(afl_fuzz.get_args());
    let mut fuzzer = workspace.start(&mut limited);
    fuzzer.wait_for_messages(1);
    swap_in_a_recipe(&workspace, &mut fuzzer);
    assert_one_message(&fuzzer.stop(), &["cannot write to", "File too large"]);
}

#[test]
fn a_disk_that_fills_up_and_is_cleared() {
    let workspace = Workspace::with_store();
    let mut fuzzer = workspace.fuzz(&[], &[]);
    fuzzer.wait_for_recipe("binary");
    let log = fuzzer.instance.record_file("events.jsonl");
    std::os::unix::fs::symlink("/dev/full", workspace.path("full")).unwrap();
    fs::rename(workspace.path("full"), &log).unwrap();
    swap_in_a_recipe(&workspace, &mut fuzzer);

    fs::remove_file(log).unwrap();
    assert_one_message(&fuzzer.stop(), &["cannot be written", "No space left"]);
    assert_eq!(fuzzer.instance.events("run_finished").len(), 1);
}

#[test]
fn a_locked_database_loses_no_rows() {
    let workspace = Workspace::with_store();
    let mut fuzzer = workspace.fuzz(&[], &[]);
    fuzzer.wait_for_recipe("binary");
    let lock = fuzzer.instance.database().unwrap();
    lock.execute_batch("begin immediate").unwrap();
    swap_in_a_recipe(&workspace, &mut fuzzer);
    fuzzer.wait_for_messages(1);

    drop(lock);
    assert_one_message(&fuzzer.stop(), &["locked the database"]);
    let delayed =
        "select count(*) from events where kind = 'recipe_live' and detail like '%key.json%'";
    assert_eq!(fuzzer.instance.number(delayed), Some(1));
}

#[test]
fn a_corrupt_database_is_set_aside_and_never_overwritten() {
    let (corrupt, older) = ("not a database\n".repeat(500), "set aside long ago");
    let workspace = Workspace::with_store();
    workspace.write("out/default/fuzzpilot/fuzzpilot.sqlite", &corrupt);
    workspace.write("out/default/fuzzpilot/fuzzpilot.sqlite.corrupt-1", older);
    let mut fuzzer = workspace.fuzz(&[], &[]);
    fuzzer.wait_for_messages(1);
    swap_in_a_recipe(&workspace, &mut fuzzer);
    assert_one_message(&fuzzer.stop(), &["corrupt", "fuzzpilot.sqlite.corrupt-2"]);

    let read = |name: &str| fs::read_to_string(fuzzer.instance.record_file(name)).unwrap();
    assert_eq!(read("fuzzpilot.sqlite.corrupt-1"), older);
    assert_eq!(read("fuzzpilot.sqlite.corrupt-2"), corrupt);
    assert_eq!(
        fuzzer.instance.number("select count(ended_ts) from runs"),
        Some(1)
    );
}

#[test]
fn the_arena_takes_only_the_disk_that_its_recipes_need() {
    let workspace = Workspace::with_store();
    let mut fuzzer = workspace.fuzz(&[], &[]);
    swap_in_a_recipe(&workspace, &mut fuzzer);
    fuzzer.stop();
    assert_eq!(fuzzer.instance.arena_holds(HASHED_WORDS[0]), Some(true));
    let arena = fuzzer.instance.record_file("arena").metadata().unwrap();
    assert!(arena.blocks() * 512 < 1 << 20);
}
