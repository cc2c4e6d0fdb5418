//! The library's exports, and its hooks as a C program calls them.

use super::*;
use std::process::Command;

/// `hooks.c` holds the assertions.
fn run_scenario(name: &str) {
    let workspace = Workspace::with_store();
    let source = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/integration/campaigns/hooks.c"
    );
    let program = build_once(&format!("cc {} {}", quoted(source), quoted(library())));
    let output = exit_with(0, workspace.with_library(program).arg(name));
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
}

#[test]
fn post_process_restores_bytes_stamped_into_our_buffer() {
    run_scenario("stamp");
}

#[test]
fn empty_input_with_no_splice_partner_is_ordinary() {
    run_scenario("empty");
}

#[test]
fn only_hooks_and_the_translator_are_exported() {
    let listing = succeed(
        Command::new("nm")
            .args(["-D", "--defined-only"])
            .arg(library()),
    );
    let symbols: Vec<&str> = listing
        .lines()
        .filter_map(|line| line.split(' ').next_back())
        .collect();
    assert!(symbols.contains(&"afl_custom_fuzz"), "{listing}");
    assert!(
        symbols
            .iter()
            .all(|symbol| symbol.starts_with("afl_custom_") || *symbol == "fuzzpilot_translate_v1"),
        "{listing}"
    );
}
