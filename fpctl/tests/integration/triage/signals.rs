//! Targets without a sanitizer: signals, hangs and memory.

use super::{assert_classified, bug_of, each, triage, zoo};
use crate::support::*;

const DENIAL: &str = "denial-of-service";

#[test]
fn bare_signals_are_named_and_placed() {
    #[rustfmt::skip]
    let rows = [
        ["write_null", "SIGSEGV (null dereference) in write_null", DENIAL],
        ["call_null", "SIGSEGV (null dereference) in call_null", DENIAL],
        ["write_anywhere 999999", "SIGSEGV in write_anywhere", "memory-corruption"],
        ["divide", "SIGFPE in divide", DENIAL],
        ["check", "assertion-failure in check", DENIAL],
        ["recurse", "stack-overflow in recurse and recurse_back", DENIAL],
        ["recurse_back", "stack-overflow in recurse and recurse_back", DENIAL],
        ["free_twice", "double-free in free_twice, called by main", "memory-corruption"],
        ["overflow_stack_buffer 123456789", "stack-smashing in overflow_stack_buffer", "memory-corruption"],
        ["be_killed", "SIGKILL", DENIAL],
    ];
    let findings = assert_classified("gcc -fstack-protector-all", &rows);
    assert_eq!(super::bugs(&findings).len(), rows.len() - 1);
    assert_eq!(bug_of(&findings, "be_killed")["rank"], "noise");
    let backtrace = bug_of(&findings, "divide")["backtrace"].as_str().unwrap();
    assert!(backtrace.contains("main (argc=2"), "{backtrace}");
}

#[test]
fn gdb_finds_the_same_bugs_in_a_static_program() {
    // One byte leaves nothing to minimise, where each step would take a run of gdb.
    let workspace = zoo("gcc", &["A", "N"]);
    let source = "#include <stdlib.h>\n#include <stdio.h>\nint *p;\nvoid store(void) { *p = 1; }\n\
        int main(void) {\n  int c = getchar();\n  if (c == 'N') store();\n\n\n  if (c == 'A') abort();\n}";
    workspace.write("small.c", source);
    let ids = ["gcc", "gcc -static"].map(|compiler| {
        super::build(&workspace, compiler, "small.c");
        let findings = triage(&workspace, "crashes -n 2 -- ./zoo");
        let titles = ["SIGABRT in main", "SIGSEGV (null dereference) in store"];
        assert_eq!(each(&findings, "title"), titles);
        assert_eq!(each(&findings, "reliability"), ["reliable"; 2]);
        each(&findings, "id").join(" ")
    });
    assert_eq!(ids[0], ids[1]);
}

#[test]
fn a_hang_is_placed_at_its_loop_and_not_where_it_was_stopped() {
    let workspace = zoo("clang", &["spin", "spin_too", "spin x"]);
    let findings = triage(&workspace, "crashes -n 1 --timeout 1s -- ./zoo @@");
    assert_eq!(
        each(&findings, "title"),
        ["hang in spin", "hang in spin_too"]
    );
    assert_eq!(bug_of(&findings, "spin x")["input_bytes"], 4);
}

#[test]
fn a_target_that_hoards_memory_is_stopped() {
    let workspace = zoo("clang", &["hoard"]);
    let findings = triage(
        &workspace,
        "crashes -n 1 --memory 50 --timeout 1m -- ./zoo @@",
    );
    assert_eq!(each(&findings, "title"), ["out-of-memory in hoard"]);
}

#[test]
fn cpp_is_blamed_outside_its_library() {
    let workspace = zoo("clang", &["T", "V"]);
    let source = "#include <iostream>\n#include <vector>\nnamespace shop {\n\
        template <class T> int pick(std::vector<T> &items, int index) {\n\
        int unused;\n\n\n if (index == 'T') return items.at(index);\n return items[index]; }\n}\n\
        int main() { std::vector<int> none; return shop::pick(none, std::cin.get()); }";
    workspace.write("shop.cpp", source);
    super::build(&workspace, "clang++", "shop.cpp");
    let findings = triage(&workspace, "crashes -n 1 -- ./zoo");
    let titles = [
        "SIGSEGV (null dereference) in shop::pick",
        "uncaught-exception in shop::pick",
    ];
    assert_eq!(each(&findings, "title"), titles);
    let message = bug_of(&findings, "T")["message"].as_str().unwrap();
    assert!(message.starts_with("std::out_of_range"), "{message}");
}

#[test]
fn an_overwritten_return_address_is_memory_corruption() {
    let input = format!("overflow_stack_buffer {}", "A".repeat(30));
    let title = "stack-smashing in overflow_stack_buffer";
    assert_classified(
        "gcc -fno-stack-protector",
        &[[&input, title, "memory-corruption"]],
    );
}

#[test]
fn the_advice_names_a_sanitizer_build_that_is_at_hand() {
    let workspace = Workspace::new();
    workspace.write("crashes/null", "write_null");
    let build = format!(
        "build -p afl,asan-ubsan -- sh -c '$CC -w -O0 \"$0\" -o zoo' '{}'",
        super::ZOO
    );
    succeed(&mut workspace.fpctl(&build));
    let screen = succeed(&mut workspace.fpctl("triage crashes -- fuzz-builds/afl/zoo @@"));
    let (_, command) = screen.split_once("fpctl triage crashes ").unwrap();
    let findings = super::triage(&workspace, &format!("crashes {command}"));
    assert_eq!(super::each(&findings, "kind"), ["null-pointer-use"]);
}
