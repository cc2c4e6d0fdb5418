//! Each sanitizer's real reports, from clang and from gcc.

use super::{assert_classified, bug_of, bugs, each, triage, zoo};
use crate::support::*;

const COMPILERS: [&str; 2] = ["clang", "gcc"];
const CORRUPTION: &str = "memory-corruption";
const READ: &str = "invalid-read";
const DENIAL: &str = "denial-of-service";
const UNDEFINED: &str = "undefined-behaviour";

fn address_sanitizer(compiler: &str) {
    #[rustfmt::skip]
    let rows = [
        ["free_entry 9", "heap-buffer-overflow in free_entry", CORRUPTION],
        ["overflow_stack_buffer 123456789", "stack-buffer-overflow in overflow_stack_buffer", CORRUPTION],
        ["read_past_global 9", "global-buffer-overflow in read_past_global", READ],
        ["use_freed", "heap-use-after-free in use_freed", READ],
        ["write_null", "SEGV (null dereference) in write_null", DENIAL],
        ["check", "assertion-failure in check", DENIAL],
        ["leak", "memory-leak in leak, called by main", "leak"],
        ["ask_too_much", "allocation-size-too-big in ask_too_much, called by main", DENIAL],
    ];
    let findings = assert_classified(&format!("{compiler} -fsanitize=address"), &rows);
    let overflow = bug_of(&findings, "free_entry 9");
    assert_eq!(overflow["kind"], "heap-buffer-overflow");
    assert_eq!(overflow["rank"], "report-candidate");
    assert_eq!(
        (&overflow["access"], &overflow["size"]),
        (&"write".into(), &1.into())
    );
    assert_eq!(overflow["block"].to_string(), r#"{"offset":9,"size":8}"#);
    assert_eq!(overflow["influence"]["address"].to_string(), "[[11,12]]");
    assert_eq!(overflow["influence"]["required"].to_string(), "[[0,11]]");
    let freed = &bug_of(&findings, "use_freed")["other_stacks"][0];
    assert_eq!(freed["heading"], "freed by thread T0 here");
    assert_eq!(freed["frames"][1]["function"], "use_freed");
    assert_eq!(bug_of(&findings, "write_null")["rank"], "target-bug");
    assert_eq!(bug_of(&findings, "leak")["detector"], "lsan");
}

#[test]
fn clangs_address_sanitizer() {
    address_sanitizer("clang");
}

#[test]
fn gccs_address_sanitizer() {
    address_sanitizer("gcc");
}

#[test]
fn undefined_behaviour_counts_whether_or_not_the_target_goes_on() {
    let rows = [
        ["add 1", "signed-integer-overflow in add", UNDEFINED],
        ["shift 40", "invalid-shift-exponent in shift", UNDEFINED],
        ["divide", "integer-divide-by-zero in divide", UNDEFINED],
        ["write_null", "null-pointer-use in write_null", DENIAL],
    ];
    for compiler in COMPILERS {
        for flags in ["undefined", "undefined -fno-sanitize-recover=all"] {
            assert_classified(&format!("{compiler} -fsanitize={flags}"), &rows);
        }
        assert_classified(
            &format!("{compiler} -fsanitize=address,undefined"),
            &rows[..1],
        );
    }
}

#[test]
fn threads_leaks_and_uninitialised_memory() {
    for compiler in COMPILERS {
        let race = [["race", "data-race in count", UNDEFINED]];
        let findings = assert_classified(&format!("{compiler} -fsanitize=thread"), &race);
        assert_eq!(each(&findings, "detector"), ["tsan"]);
        let leak = [["leak", "memory-leak in leak, called by main", "leak"]];
        assert_classified(&format!("{compiler} -fsanitize=leak"), &leak);
    }
    // gcc has no MemorySanitizer.
    let title = "use-of-uninitialized-value in read_uninitialised";
    assert_classified(
        "clang -fsanitize=memory",
        &[["read_uninitialised", title, READ]],
    );
}

#[test]
fn a_warning_does_not_hide_the_crash_after_it_and_its_command_shows_it() {
    let workspace = zoo(
        "clang -fsanitize=address,undefined",
        &["add 1", "write_anywhere 999999"],
    );
    workspace.write(
        "late.c",
        "int main(int n, char **v) { int big = 2147483647; big += n; return v[0][0] + ((char *)__builtin_malloc(1))[n]; }",
    );
    let findings = triage(&workspace, "crashes -n 1 -- ./zoo");
    assert_eq!(bugs(&findings).len(), 2, "{findings:#}");
    for bug in bugs(&findings) {
        let command = bug["command"].as_str().unwrap();
        let output = exit_with(1, workspace.command("sh").args(["-c", command]));
        assert!(text(&output.stderr).contains(bug["kind"].as_str().unwrap()));
    }
    super::build(&workspace, "clang -fsanitize=address,undefined", "late.c");
    let findings = triage(&workspace, "crashes -n 1 -- ./zoo");
    assert_eq!(each(&findings, "kind"), ["heap-buffer-overflow"]);
}

#[test]
fn a_libfuzzer_harness_is_told_from_its_library() {
    let workspace = Workspace::new();
    workspace.write(
        "library.c",
        "#include <stdlib.h>\nint parse(const char *text) {\n  if (*text == 'M') return !malloc(9 << 20);\n  return *text == 'L' && text[1];\n}",
    );
    workspace.write(
        "entry.c",
        "int parse(const char *);\nstatic int peek(const char *text) { return *text == 'P' && text[1]; }\n\
         int LLVMFuzzerTestOneInput(const char *text, long size) {\n\
         if (size && (peek(text) || parse(text) || (*text == 'H' && text[1]))) return 0;\n return 0;\n}",
    );
    super::build(
        &workspace,
        "clang -fsanitize=fuzzer,address library.c",
        "entry.c",
    );
    for input in ["L", "H", "P", "M"] {
        workspace.write(&format!("crashes/{input}"), input);
    }
    // With no file among its arguments it would begin to fuzz.
    let findings = triage(&workspace, "crashes -n 1 -- ./zoo -malloc_limit_mb=8");
    assert_eq!(bug_of(&findings, "L")["rank"], "report-candidate");
    assert_eq!(bug_of(&findings, "H")["rank"], "harness-bug");
    assert_eq!(bug_of(&findings, "P")["rank"], "harness-bug");
    assert_eq!(bug_of(&findings, "M")["kind"], "out-of-memory");
}

#[test]
fn one_warning_does_not_hide_the_next() {
    let workspace = zoo("clang", &["S", "plain"]);
    let source = "#include <stdio.h>\nint sum = 2147483647;\nint main(void) {\n\
        int c = getchar();\n sum += 1;\n if (c == 'S') sum = 1 << c;\n}";
    workspace.write("two.c", source);
    for compiler in [
        "clang -fsanitize=undefined",
        "gcc -fsanitize=address,undefined",
    ] {
        super::build(&workspace, compiler, "two.c");
        let findings = triage(&workspace, "crashes -n 2 -- ./zoo");
        let kinds = ["invalid-shift-exponent", "signed-integer-overflow"];
        assert_eq!(each(&findings, "kind"), kinds);
        assert_eq!(each(&findings, "reliability"), ["reliable"; 2]);
        for bug in bugs(&findings) {
            let command = bug["command"].as_str().unwrap();
            let output = workspace
                .command("sh")
                .args(["-c", command])
                .output()
                .unwrap();
            assert!(text(&output.stderr).contains(bug["message"].as_str().unwrap()));
        }
    }
}

#[test]
fn a_wild_jump_is_blamed_on_the_function_that_made_it() {
    let rows = [["call_null", "SEGV (null dereference) in call_null", DENIAL]];
    assert_classified("clang -fsanitize=address", &rows);
}

#[test]
fn a_leak_does_not_hide_a_warning() {
    let workspace = zoo("clang", &["any"]);
    let source = "int sum = 2147483647; void *volatile kept;\nint main(void) {\n sum += 1;\n\
        for (int i = 0; i < 9; i++) kept = __builtin_malloc(9);\n}";
    workspace.write("both.c", source);
    for compiler in COMPILERS {
        super::build(
            &workspace,
            &format!("{compiler} -fsanitize=address,undefined"),
            "both.c",
        );
        let findings = triage(&workspace, "crashes -n 1 -- ./zoo");
        assert_eq!(
            each(&findings, "kind"),
            ["memory-leak", "signed-integer-overflow"]
        );
    }
}
