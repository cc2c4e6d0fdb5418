//! The inputs in the target's source tree reach the queue, and its secrets reach nothing.

use super::*;
use std::os::unix::fs::symlink;

#[test]
fn literals_and_examples_open_code_that_no_mutation_would() {
    let workspace = Workspace::with_store();
    let (head, tail) = HASHED_WORDS[0].split_at(4);
    workspace.write("tree/test/unit.c", format!("check(\"{head}\" \"{tail}\");"));
    let manual = format!("An example:\n\n```\n{}\n```\n", HASHED_WORDS[1]);
    workspace.write("tree/README.md", manual);
    let mut fuzzer = workspace.fuzz(&[], &[("FUZZPILOT_SOURCE", "tree")]);
    for word in HASHED_WORDS {
        fuzzer.wait_for_find(word);
    }
    fuzzer.wait_for_recipe("source");
    assert_no_message(&fuzzer.stop());
}

#[test]
fn secrets_and_links_out_of_the_tree_are_not_harvested() {
    let workspace = Workspace::with_store();
    let [secret, sample] = HASHED_WORDS;
    for name in ["tree/.env", "tree/.git/config", "tree/id_rsa", "outside"] {
        workspace.write(name, secret);
    }
    symlink(workspace.path("outside"), workspace.path("tree/link")).unwrap();
    workspace.write("tree/sample", sample);
    let mut fuzzer = workspace.fuzz(&[], &[("FUZZPILOT_SOURCE", "tree")]);
    fuzzer.wait_until("the harvest to finish", |fuzzer| {
        let events = fuzzer.instance.events_or_empty("source_harvested");
        events.iter().any(|event| event["finished"] == true)
    });
    fuzzer.stop();
    assert!(fuzzer.instance.has_our_find(sample));
    workspace.assert_no_file_holds("out", secret);
}

#[test]
fn a_missing_tree_is_named_and_fuzzing_goes_on() {
    let workspace = Workspace::with_store();
    let mut fuzzer = workspace.fuzz(&[], &[("FUZZPILOT_SOURCE", "no-such-tree")]);
    fuzzer.wait_for_messages(1);
    fuzzer.wait_for_recipe("binary");
    assert_one_message(&fuzzer.stop(), &["no-such-tree", "fuzzing goes on"]);
}
