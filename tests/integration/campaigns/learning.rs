//! Dictionaries, the binary and the seeds become recipes with no setting of ours.

use super::*;
use fuzzpilot_engine::packs::PACKS;

const XML_SEED: &[u8] = br#"<?xml version="1.0"?><note to="you"/>"#;

/// Waits until the record shows that the recipe went live and ran.
#[track_caller]
fn wait_for_use(fuzzer: &mut Fuzzer, recipe: &str) {
    fuzzer.wait_for_recipe(recipe);
    fuzzer.wait_until(&format!("{recipe} to run"), |fuzzer| {
        fuzzer.instance.execs_of(recipe) > 0
    });
}

#[test]
fn a_dictionary_and_the_binarys_words_become_recipes() {
    let workspace = Workspace::with_store();
    workspace.write("words.dict", format!("gate=\"{}\"\n", HASHED_WORDS[0]));
    // AFL++'s own stages would race ours to the dictionary's word.
    let mut fuzzer = workspace.fuzz(&["-x", "words.dict"], &[("AFL_CUSTOM_MUTATOR_ONLY", "1")]);
    for (recipe, word) in [("dictionary", HASHED_WORDS[0]), ("binary", BINARY_WORD)] {
        fuzzer.wait_for_find(word);
        wait_for_use(&mut fuzzer, recipe);
    }
    assert_no_message(&fuzzer.stop());
}

#[test]
fn a_pack_is_recognised_from_the_seeds() {
    let workspace = Workspace::with_seed(XML_SEED);
    let mut fuzzer = workspace.fuzz(&[], &[]);
    wait_for_use(&mut fuzzer, "xml");
    assert_no_message(&fuzzer.stop());
    assert!(!fuzzer.instance.has_gone_live("png"));
}

#[test]
fn packs_can_be_turned_off() {
    let workspace = Workspace::with_seed(XML_SEED);
    let mut fuzzer = workspace.fuzz(&[], &[("FUZZPILOT_PACKS", "off")]);
    // Packs are chosen at the start, and again as this recipe goes live.
    fuzzer.wait_for_recipe("binary");
    assert_no_message(&fuzzer.stop());
    for pack in PACKS {
        assert!(!fuzzer.instance.has_gone_live(pack.name), "{}", pack.name);
    }
}
