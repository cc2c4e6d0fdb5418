//! The model's key stays inside the library.

use super::*;

const KEY: &str = "test-key-4f1c9b07d2";

#[test]
fn the_api_key_reaches_neither_the_target_nor_any_file() {
    let workspace = Workspace::with_store();
    workspace.add_recipe("key", HASHED_WORDS[0]);
    let mut command = workspace.afl_fuzz(&[], workspace.write_script_target("env > environment"));
    command
        .env("AFL_SKIP_BIN_CHECK", "1")
        .env("FUZZPILOT_MODEL_API_KEY", KEY);
    let mut fuzzer = workspace.start(&mut command);
    fuzzer.wait_for_find(HASHED_WORDS[0]);
    fuzzer.stop();

    let environment = workspace.read("environment");
    assert!(environment.contains("FUZZPILOT_RECIPE_STORE=store"));
    assert!(fuzzer.instance.metadata()["command_line"].is_string());
    assert!(!fuzzer.output().contains(KEY));
    workspace.assert_no_file_holds(".", KEY);
}

#[test]
fn a_bad_config_still_keeps_its_keys_from_the_target() {
    let workspace = Workspace::with_store();
    let twice = "model: {api_key_env: FIRST}\nmodel: {api_key_env: SECOND}\n";
    workspace.write("config.yaml", twice);
    let target = workspace.write_script_target("env > environment");
    let mut command = workspace.afl_fuzz(&["-E", "10"], target);
    command.envs([
        ("AFL_SKIP_BIN_CHECK", "1"),
        ("FUZZPILOT_CONFIG", "config.yaml"),
        ("FIRST", KEY),
        ("SECOND", &format!("{KEY}-2")),
        ("COPY", &format!("{KEY}-2")),
    ]);
    let messages = workspace.start(&mut command).wait_for_end();
    assert_one_message(&messages, &["defaults apply"]);
    assert!(workspace.read("environment").contains("config.yaml"));
    workspace.assert_no_file_holds(".", KEY);
}
