//! Finds tagged `fp:` reach the queue however afl-fuzz is run.

use super::*;
use std::process::Command;

fn finds_with_no_setting(workspace: &Workspace, command: &mut Command) -> Fuzzer {
    let mut fuzzer = workspace.start(command.env_remove("FUZZPILOT_RECIPE_STORE"));
    fuzzer.wait_for_find(BINARY_WORD);
    assert_no_message(&fuzzer.stop());
    fuzzer
}

#[test]
fn persistent_target() {
    let workspace = Workspace::with_store();
    let mut command = workspace.afl_fuzz(&[], Fixture::PersistentGates.path());
    let fuzzer = finds_with_no_setting(&workspace, &mut command);
    assert!(fuzzer.output().contains("Persistent mode binary detected"));
}

#[test]
fn target_that_reads_a_file() {
    let workspace = Workspace::with_store();
    let mut command = workspace.afl_fuzz(&[], Fixture::ForkingGates.path());
    finds_with_no_setting(&workspace, command.arg("@@"));
}

#[test]
fn target_that_reads_stdin() {
    let workspace = Workspace::with_store();
    let mut command = workspace.afl_fuzz(&[], Fixture::ForkingGates.path());
    finds_with_no_setting(&workspace, &mut command);
}

#[test]
fn main_and_secondary_each_find_and_keep_a_record() {
    let workspace = Workspace::with_store();
    // Each has a word of its own, so that neither can import the find from the other.
    let mut fuzzers = [("-M", "main"), ("-S", "second")].map(|(option, name)| {
        let mut command = workspace.afl_fuzz(&[option, name], Fixture::PersistentGates.path());
        std::fs::create_dir(workspace.path(name)).unwrap();
        Fuzzer::start(
            command.env("FUZZPILOT_RECIPE_STORE", name),
            workspace.instance(name),
        )
    });
    for (index, name) in ["main", "second"].into_iter().enumerate() {
        let recipe = serde_json::json!({"tokens": [HASHED_WORDS[index]]});
        workspace.write(&format!("{name}/key.json"), recipe.to_string());
        fuzzers[index].wait_for_find(HASHED_WORDS[index]);
    }
    for fuzzer in &mut fuzzers {
        assert_no_message(&fuzzer.stop());
        assert_eq!(fuzzer.instance.number("select count(*) from runs"), Some(1));
    }
}

#[test]
fn resumed_campaign() {
    let workspace = Workspace::with_store();
    let mut first = workspace.fuzz(&[], &[]);
    first.wait_for_find(BINARY_WORD);
    first.stop();

    workspace.add_recipe("key", HASHED_WORDS[0]);
    let mut resumed = workspace.fuzz(&["-i", "-"], &[]);
    resumed.wait_for_find(HASHED_WORDS[0]);
    assert_no_message(&resumed.stop());
}
