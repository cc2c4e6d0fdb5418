//! On a terminal, messages wait until AFL++'s status screen has gone.

use super::*;

/// A heading that each drawing of the screen has once.
const SCREEN: &str = "process timing";
const CTRL_C: &[u8] = b"\x03";

#[test]
fn messages_are_held_until_the_end() {
    let workspace = Workspace::with_store();
    let afl_fuzz = workspace.afl_fuzz(&[], Fixture::PersistentGates.path());
    let words = std::iter::once(afl_fuzz.get_program()).chain(afl_fuzz.get_args());
    let command_line = format!("exec {}", words.map(quoted).collect::<Vec<_>>().join(" "));
    let mut on_terminal = workspace.with_library("script");
    on_terminal.args([
        "--quiet",
        "--return",
        "--command",
        &command_line,
        "/dev/null",
    ]);
    let mut fuzzer = workspace.start(on_terminal.env("TERM", "xterm"));
    let drawings = |fuzzer: &Fuzzer| fuzzer.output().matches(SCREEN).count();
    fuzzer.wait_until("the status screen", |fuzzer| drawings(fuzzer) > 0);

    workspace.write("store/broken.json", "{");
    fuzzer.wait_for_events("notice", 1);
    let drawn = drawings(&fuzzer);
    fuzzer.wait_until("another drawing", |fuzzer| drawings(fuzzer) > drawn);
    fuzzer.process.type_keys(CTRL_C);

    assert_one_message(
        &fuzzer.wait_for_end(),
        &["store/broken.json", "not valid JSON"],
    );
    let output = fuzzer.output();
    let (while_drawn, _) = output.rsplit_once(SCREEN).unwrap();
    assert_no_message(&messages_in(while_drawn));
}
