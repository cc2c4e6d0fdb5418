//! A grammar in the source tree is imported, tried on the target and published.

use super::*;
use std::path::Path;

const GRAMMAR: &str = "%token OPEN CLOSE QUOKKAZU NUMBER SEMI
%%
program: statement | program statement;
statement: OPEN NUMBER SEMI | CLOSE NUMBER SEMI | QUOKKAZU NUMBER SEMI;
";

#[test]
fn a_grammar_that_fits_goes_live_and_a_broken_one_is_named() {
    let workspace = Workspace::with_seed(b"open 10 ; close 10 ; open 200 ; close 200 ;");
    workspace.write("project/commands.y", GRAMMAR);
    workspace.write("project/broken.y", "%%\nprogram:\n  missing;\n");
    let source =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/integration/campaigns/commands.c");
    let target = build_once(&format!("afl-clang-fast -w -O1 {}", quoted(source)));
    let mut command = workspace.afl_fuzz(&[], target);
    let mut fuzzer = workspace.start(command.env("FUZZPILOT_SOURCE", workspace.path("project")));

    fuzzer.wait_for_find("quokkazu");
    fuzzer.wait_for_recipe("grammar-commands");
    let trial = &fuzzer.wait_for_events("grammar_tried", 1)[0];
    assert_eq!(trial["file"], "commands.y");
    assert_eq!(trial["fits"], true);
    assert_one_message(&fuzzer.stop(), &["broken.y, line 3", "`missing`"]);
}
