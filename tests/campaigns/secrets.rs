//! The model's key stays inside the library.

use crate::support::*;
use std::fs;
use std::path::Path;

const KEY: &str = "test-key-4f1c9b07d2";

fn assert_no_file_holds_key(path: &Path) {
    if path.is_dir() {
        file_names(path)
            .iter()
            .for_each(|name| assert_no_file_holds_key(&path.join(name)));
    } else {
        assert!(
            !contains(&fs::read(path).unwrap(), KEY),
            "{}",
            path.display()
        );
    }
}

#[test]
fn the_api_key_reaches_neither_the_target_nor_any_file() {
    let workspace = Workspace::new();
    workspace.add_recipe("key", HASHED_WORDS[0]);
    let mut command = workspace.afl_fuzz(&[], workspace.write_script_target("env > environment"));
    command
        .env("AFL_SKIP_BIN_CHECK", "1")
        .env("FUZZPILOT_MODEL_API_KEY", KEY);
    let mut fuzzer = workspace.start(&mut command);
    fuzzer.wait_for_find(HASHED_WORDS[0]);
    fuzzer.stop();

    let environment = fs::read_to_string(workspace.path("environment")).unwrap();
    assert!(environment.contains("FUZZPILOT_RECIPE_STORE=store"));
    assert!(fuzzer.instance.metadata()["command_line"].is_string());
    assert!(!fuzzer.output().contains(KEY));
    assert_no_file_holds_key(&workspace.path("."));
}
