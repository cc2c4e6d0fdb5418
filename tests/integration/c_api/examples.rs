//! The examples under their real fuzzers. The target opens with our recipe, and not without it.

use super::programs::{LOCKED_TARGET, afl_fuzz, build};
use fuzzpilot_test_support::{Workspace, succeed};
use std::fs;
use std::path::Path;

/// What `locked_target.c` aborts on.
const WORD: &str = "quillwortsesame";

fn workspace_with_recipe() -> Workspace {
    let workspace = Workspace::new();
    let recipe = format!(r#"{{"tokens": ["{WORD}"]}}"#);
    workspace.write("key.json", recipe);
    workspace.write("seeds/seed", "open the door");
    workspace
}

/// For each file of `folder` that starts with `prefix`, whether it holds the word.
fn crashes_with_word(folder: &Path, prefix: &str) -> Vec<bool> {
    fs::read_dir(folder)
        .unwrap()
        .map(Result::unwrap)
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix))
        .map(|entry| String::from_utf8_lossy(&fs::read(entry.path()).unwrap()).contains(WORD))
        .collect()
}

#[test]
fn afl_mutator_opens_the_target_only_with_the_recipe() {
    let workspace = workspace_with_recipe();
    let mutator = build("clang -shared -fPIC", &["examples/c/afl_mutator.c"]);
    let fuzz = |output| afl_fuzz(&workspace, &mutator, &format!("-o {output} -E 1500"));
    let crashes =
        |output| crashes_with_word(&workspace.path(output).join("default/crashes"), "id:");

    succeed(&mut fuzz("without"));
    assert!(crashes("without").is_empty());

    succeed(fuzz("with").env("RECIPES", "key.json"));
    let found = crashes("with");
    assert!(!found.is_empty() && !found.contains(&false), "{found:?}");
}

#[test]
fn libfuzzer_mutator_opens_the_target_only_with_the_recipe() {
    let workspace = workspace_with_recipe();
    let sources = ["examples/c/libfuzzer_mutator.c", LOCKED_TARGET];
    let fuzzer = build("clang -fsanitize=fuzzer", &sources);
    let fuzz = || {
        let mut command = workspace.command(&fuzzer);
        command.args(["-seed=1", "-runs=3000", "-max_len=64", "seeds"]);
        // Symbolizing the crash's stack is slow.
        command.env("UBSAN_OPTIONS", "symbolize=0");
        command
    };
    let crashes = || crashes_with_word(&workspace.path("."), "crash-");

    succeed(&mut fuzz());
    assert!(crashes().is_empty());

    let refused = fuzz().env("RECIPES", "absent.json").output().unwrap();
    assert!(String::from_utf8_lossy(&refused.stderr).contains("absent.json refused"));
    assert!(!refused.status.success() && crashes().is_empty());

    let opened = fuzz().env("RECIPES", "key.json").output().unwrap();
    let log = String::from_utf8_lossy(&opened.stderr);
    assert_eq!(crashes(), [true], "{log}");
}
