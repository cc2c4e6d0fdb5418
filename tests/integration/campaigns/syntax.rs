//! The syntax learner finds a statement that no seed has, and to which no edge leads.

use super::*;
use std::path::Path;

#[test]
fn a_statement_is_found_by_probing_and_goes_live() {
    let workspace = Workspace::with_seed(b"let a = 1;\nshow a, 2;\nlet b = a;\n");
    let source =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/integration/campaigns/statements.c");
    let target = build_once(&format!("afl-clang-fast -w -O1 {}", quoted(source)));
    let mut command = workspace.afl_fuzz(&[], target);
    let mut fuzzer = workspace.start(command.env("FUZZPILOT_PACKS", "off"));
    fuzzer.wait_until("the whole statement in a recipe", |fuzzer| {
        fuzzer.instance.arena_holds("repeat 1 times using counter") == Some(true)
    });
    let learned = fuzzer.wait_for_events("syntax_learned", 1).remove(0);
    // Four of the keywords are in no seed.
    assert!(learned["keywords"].as_u64() >= Some(4), "{learned}");
    assert_no_message(&fuzzer.stop());
}
