//! A bad recipe, config or target is named once, and fuzzing goes on.

use super::*;
use serde_json::json;

#[test]
fn each_bad_recipe_is_named_once_and_the_last_good_set_stays_live() {
    let long_token = json!({"tokens": ["x".repeat(257)]}).to_string();
    let bad_recipes = [
        ("broken", r#"{"tokens": [,]}"#, "not valid JSON"),
        (
            "operator",
            r#"{"operators": {"bit_flop": 1}}"#,
            "unknown operator \"bit_flop\"",
        ),
        ("range", r#"{"focus": [[64, 8]]}"#, "reversed range [64, 8]"),
        ("limit", &long_token, "past the limit of 256"),
        (
            "grammar",
            r#"{"grammar": {"start": ["a<start>"]}}"#,
            "can never end",
        ),
        (
            "layout",
            r#"{"layout": {"sizes": [{"field": {"at": 0, "width": 9}}]}}"#,
            "is 9",
        ),
        ("was-good", r#"{"tokens": ["half-writ"#, "not valid JSON"),
    ];
    let workspace = Workspace::with_store();
    workspace.add_recipe("was-good", HASHED_WORDS[0]);
    let mut fuzzer = workspace.fuzz(&[], &[]);
    fuzzer.wait_for_find(HASHED_WORDS[0]);

    for (name, text, _) in bad_recipes {
        workspace.write(&format!("store/{name}.json"), text);
    }
    fuzzer.wait_for_messages(bad_recipes.len());
    workspace.add_recipe("later", HASHED_WORDS[1]);
    fuzzer.wait_for_find(HASHED_WORDS[1]);
    let messages = fuzzer.stop();

    assert_eq!(messages.len(), bad_recipes.len(), "{messages:#?}");
    for (name, _, cause) in bad_recipes {
        let mut about_file = messages.clone();
        about_file.retain(|message| message.contains(&format!("store/{name}.json")));
        assert_one_message(&about_file, &[cause]);
    }
    assert_eq!(fuzzer.instance.arena_holds("was-good"), Some(true));
    assert_eq!(fuzzer.instance.events("notice").len(), bad_recipes.len());
}

#[test]
fn a_bad_config_gives_one_message_at_start_up_and_defaults_apply() {
    let workspace = Workspace::with_store();
    workspace.write(
        "bad.yaml",
        "mutation_strategy:\n  enabled: false\ntarget: [unclosed\n",
    );
    let mut fuzzer = workspace.fuzz(&[], &[("FUZZPILOT_CONFIG", "bad.yaml")]);
    fuzzer.wait_for_find(BINARY_WORD);
    assert_one_message(&fuzzer.stop(), &["bad.yaml", "defaults apply", "line 3"]);
    let output = fuzzer.output();
    let (start_up, _) = output.split_once("ready to roll").unwrap();
    assert_eq!(messages_in(start_up).len(), 1);
}

#[test]
fn launch_keys_are_named_once_and_the_other_keys_apply() {
    let workspace = Workspace::with_store();
    workspace.write(
        "launch.yaml",
        "\u{feff}project: demo\r\ntarget: {binary: ./other, args: ['@@']}\r\n\
         model_api: {provider: fake}\r\nmicro_campaign: {enabled: false}\r\n",
    );
    let mut fuzzer = workspace.fuzz(&[], &[("FUZZPILOT_CONFIG", "launch.yaml")]);
    fuzzer.wait_for_find(BINARY_WORD);
    assert_one_message(&fuzzer.stop(), &["fpctl", "target.binary, target.args"]);
    assert_eq!(fuzzer.instance.metadata()["project"], "demo");
}

#[test]
fn a_malformed_binary_gives_one_message() {
    // The kernel runs a program without its section headers, but mining needs them.
    const SECTION_HEADERS_OFFSET: std::ops::Range<usize> = 40..48;
    let mut binary = std::fs::read(Fixture::PersistentGates.path()).unwrap();
    binary[SECTION_HEADERS_OFFSET].fill(0x7f);
    let workspace = Workspace::with_store();
    workspace.add_recipe("key", HASHED_WORDS[0]);
    let mut fuzzer = workspace.start(&mut workspace.afl_fuzz(&[], workspace.write_target(binary)));
    fuzzer.wait_for_messages(1);
    fuzzer.wait_for_find(HASHED_WORDS[0]);
    assert_one_message(&fuzzer.stop(), &["target is a malformed ELF file"]);
}

#[test]
fn a_script_with_unbalanced_quotes_gives_one_message() {
    let workspace = Workspace::with_store();
    let script = workspace.write_script_target(&format!(r#"word="{}" quote=\""#, HASHED_WORDS[0]));
    let mut fuzzer = workspace.start(
        workspace
            .afl_fuzz(&[], script)
            .env("AFL_SKIP_BIN_CHECK", "1"),
    );
    fuzzer.wait_for_find(HASHED_WORDS[0]);
    assert_one_message(&fuzzer.stop(), &["the target is a script"]);
}
