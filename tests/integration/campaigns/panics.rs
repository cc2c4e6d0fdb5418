//! A panic gives one message, and fuzzing goes on. Only a debug build panics on request.

use super::*;

fn survives_a_panic_in(part: &str, expected: &str) {
    let workspace = Workspace::with_store();
    workspace.add_recipe("key", HASHED_WORDS[0]);
    let mut fuzzer = workspace.fuzz(&[], &[("FUZZPILOT_TEST_PANIC", part)]);
    fuzzer.wait_for_messages(1);
    fuzzer.wait_for_find(HASHED_WORDS[0]);
    assert_one_message(
        &fuzzer.stop(),
        &[expected, "asked for by a test", "fuzzing goes on"],
    );
    assert!(
        !fuzzer.output().contains("panicked at"),
        "Rust's own report was printed too"
    );
}

#[test]
fn in_a_hook() {
    survives_a_panic_in("hook", "a hook panicked");
}

#[test]
fn on_the_control_thread() {
    survives_a_panic_in("control", "the control thread panicked");
}
