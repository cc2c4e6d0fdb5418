//! The examples under their real fuzzers. The target opens with our recipe, and not without it.

use crate::workshop::{Workshop, run};
use std::fs;
use std::path::Path;

/// What `locked_target.c` aborts on.
const WORD: &str = "quillwortsesame";

fn workshop_with_recipe() -> Workshop {
    let workshop = Workshop::new();
    let recipe = format!(r#"{{"tokens": ["{WORD}"]}}"#);
    fs::write(workshop.path("key.json"), recipe).unwrap();
    workshop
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
    let workshop = workshop_with_recipe();
    workshop.compile_afl_target();
    let sources = ["examples/c/afl_mutator.c"];
    workshop.compile("clang", &["-shared", "-fPIC"], &sources, "mutator.so");
    let fuzz = |output| workshop.afl_fuzz(&workshop.path("mutator.so"), output, ["-E", "1500"]);
    let crashes = |output| crashes_with_word(&workshop.path(output).join("default/crashes"), "id:");

    run(&mut fuzz("without"));
    assert!(crashes("without").is_empty());

    run(fuzz("with").env("RECIPES", "key.json"));
    let found = crashes("with");
    assert!(!found.is_empty() && !found.contains(&false), "{found:?}");
}

#[test]
fn libfuzzer_mutator_opens_the_target_only_with_the_recipe() {
    let workshop = workshop_with_recipe();
    let sources = [
        "examples/c/libfuzzer_mutator.c",
        "tests/c_api/locked_target.c",
    ];
    workshop.compile("clang", &["-fsanitize=fuzzer"], &sources, "fuzzer");
    let fuzz = || {
        let mut command = workshop.command(workshop.path("fuzzer"));
        command.args(["-seed=1", "-runs=3000", "-max_len=64", "seeds"]);
        // Symbolizing the crash's stack is slow.
        command.env("UBSAN_OPTIONS", "symbolize=0");
        command
    };
    let crashes = || crashes_with_word(&workshop.path("."), "crash-");

    run(&mut fuzz());
    assert!(crashes().is_empty());

    let refused = fuzz().env("RECIPES", "absent.json").output().unwrap();
    assert!(String::from_utf8_lossy(&refused.stderr).contains("absent.json refused"));
    assert!(!refused.status.success() && crashes().is_empty());

    let opened = fuzz().env("RECIPES", "key.json").output().unwrap();
    let log = String::from_utf8_lossy(&opened.stderr);
    assert_eq!(crashes(), [true], "{log}");
}
