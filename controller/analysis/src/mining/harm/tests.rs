//! Mines real programs for the harm that they can do. None of them is run.

use crate::mining::project::{AFL, Project};
use fuzzpilot_engine::harm::{Effects, Hazards};
use std::fs;

fn hazards_of(source: &str, compiler: &str, flags: &str) -> Hazards {
    let project = Project::new();
    fs::write(project.path("sample.c"), source).unwrap();
    project.run(compiler, &format!("-w sample.c main.c -o target {flags}"));
    project.mine().hazards
}

#[test]
fn the_words_that_lead_to_harm_are_found_whatever_they_are_called() {
    for flags in [
        "-O0",
        "-O2",
        "-O1 -s",
        "-O2 -fno-pie -no-pie",
        "-O1 -fsanitize=address",
    ] {
        let hazards = hazards_of(include_str!("commands.c"), AFL, flags);
        let words = Vec::from_iter(hazards.words).join(&b' ');
        assert_eq!(
            String::from_utf8_lossy(&words),
            "conjure dial launch purge raze stash summon zap",
            "{flags}"
        );
        assert_eq!(hazards.effects, Effects::ALL);
    }
}

#[test]
fn a_target_has_only_the_effects_of_its_own_code() {
    let effects = |body: &str, flags: &str| {
        let source = format!("#include <stdio.h>\nint parse(char *p, int n) {{ return {body}; }}");
        hazards_of(&source, AFL, flags).effects
    };
    assert_eq!(effects("!fopen(p, \"r\")", "-O1"), Effects::NONE);
    assert_eq!(effects("remove(p)", "-O1"), Effects::DELETE_FILES);
    let with_sanitizer = effects("remove(p)", "-fsanitize=address");
    assert_eq!(with_sanitizer, Effects::DELETE_FILES);
    assert_eq!(effects("n", "-static"), Effects::ALL);
}

#[test]
fn a_library_that_is_not_mined_counts_by_its_imports() {
    let source = "int sqlite3_sleep(int); int parse(char *p, int n) { return sqlite3_sleep(n); }";
    let hazards = hazards_of(source, AFL, "-l:libsqlite3.so.0");
    assert_eq!(hazards.effects | Effects::DELETE_FILES, hazards.effects);
}
