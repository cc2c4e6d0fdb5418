//! Dictionaries, the binary and the seeds become recipes with no setting of ours.

use super::*;
use fuzzpilot_engine::packs::PACKS;
use serde_json::json;
use std::fs;
use std::path::Path;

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

#[test]
fn a_resumed_run_recognises_the_pack_though_its_seed_was_trimmed() {
    let workspace = Workspace::with_seed(XML_SEED);
    let mut fuzzer = workspace.fuzz(&[], &[]);
    fuzzer.wait_for_recipe("xml");
    fuzzer.stop();

    fs::remove_dir_all(workspace.path("seeds")).unwrap();
    // Whether AFL++ trims an entry depends on its luck, so this does it.
    for (name, _) in fuzzer.instance.queue() {
        workspace.write(&format!("out/default/queue/{name}"), "<");
    }
    let mut fuzzer = workspace.fuzz(&["-i", "-"], &[]);
    fuzzer.wait_until("the pack to go live again", |fuzzer| {
        let events = fuzzer.instance.events_or_empty("recipe_live");
        events.iter().filter(|one| one["recipe"] == "xml").count() == 2
    });
    assert_no_message(&fuzzer.stop());
}

/// Fuzzes `interpreter.c`, and returns once its own words are live.
fn fuzz_interpreter(workspace: &Workspace, options: &[&str], variables: &[(&str, &str)]) -> Fuzzer {
    let source =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/integration/campaigns/interpreter.c");
    let target = build_once(&format!("afl-clang-fast -w -O1 {}", quoted(source)));
    let mut command = workspace.afl_fuzz(options, target);
    let mut fuzzer = workspace.start(command.envs(variables.iter().copied()));
    wait_for_word(&mut fuzzer, "getenv");
    fuzzer
}

#[track_caller]
fn wait_for_word(fuzzer: &mut Fuzzer, word: &str) {
    fuzzer.wait_until(&format!("{word} to be live"), |fuzzer| {
        fuzzer.instance.arena_holds(word) == Some(true)
    });
}

/// Stops the fuzzer, and returns those of the interpreter's harmful words that recipes hold.
fn harmful_words_at_the_end(mut fuzzer: Fuzzer) -> Vec<&'static str> {
    assert_no_message(&fuzzer.stop());
    let is_live = |word: &&str| fuzzer.instance.arena_holds(word).unwrap();
    ["execute", "launch", "remove"]
        .into_iter()
        .filter(is_live)
        .collect()
}

#[test]
fn no_harmful_word_comes_from_the_binary_a_pack_or_a_model() {
    let workspace = Workspace::with_seed(br#"os.date("a")"#);
    let reply = json!({"fragments": [r#"os.launch("a")"#, r#"os.date("harmless")"#]});
    let server = MockServer::start(move |_, _| Reply::content(&reply.to_string()));
    let url = server.url();
    let variables = [
        ("FUZZPILOT_PACKS", "lua"),
        ("FUZZPILOT_MODEL_ENDPOINT", &url),
        ("FUZZPILOT_MODEL", "test"),
    ];
    let mut fuzzer = fuzz_interpreter(&workspace, &[], &variables);
    let promoted = "out/other/fuzzpilot/promoted_recipes";
    let recipe = json!({"fragments": [r#"os.execute("a")"#, "from elsewhere"]});
    workspace.write("recipe.json", recipe.to_string());
    fs::create_dir_all(workspace.path(promoted)).unwrap();
    fs::rename(
        workspace.path("recipe.json"),
        workspace.path(promoted).join("a.json"),
    )
    .unwrap();
    for word in ["harmless", "from elsewhere"] {
        wait_for_word(&mut fuzzer, word);
    }
    wait_for_use(&mut fuzzer, "binary");
    let withheld = json!(fuzzer.instance.events("words_withheld")).to_string();
    assert!(withheld.contains("launch"), "{withheld}");
    assert_eq!(harmful_words_at_the_end(fuzzer), [""; 0]);
    assert_eq!(workspace.read_or_empty("calls"), "");
}

#[test]
fn the_users_own_words_are_not_withheld() {
    let workspace = Workspace::with_seed(br#"os.date("a")"#);
    workspace.write("words.dict", "\"launch\"\n");
    // Only the first seeds are learned from, but the words of all count.
    (0..40).for_each(|number| workspace.write(&format!("seeds/seed{number}"), number.to_string()));
    workspace.write("seeds/the-last", r#"os.remove("a")"#);
    let mut fuzzer = fuzz_interpreter(&workspace, &["-x", "words.dict"], &[]);
    workspace.add_recipe("mine", "execute");
    wait_for_word(&mut fuzzer, "execute");
    let events = fuzzer.instance.events("words_withheld");
    assert_eq!(events[0], json!({"recipe": "binary", "words": ["execute"]}));
    assert_eq!(harmful_words_at_the_end(fuzzer).len(), 3);
}

#[test]
fn nothing_is_withheld_from_a_contained_target() {
    let workspace = Workspace::with_seed(br#"os.date("a")"#);
    let fuzzer = fuzz_interpreter(&workspace, &[], &[("FUZZPILOT_CONTAINED", "1")]);
    assert_eq!(harmful_words_at_the_end(fuzzer).len(), 3);
}
