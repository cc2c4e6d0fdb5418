//! A target that never got to its input is not one without bugs, now or in the next triage.

use super::*;
use std::fs;

const NEEDS_FILE: &str = "int main(void) { if (!fopen(\"data/table\", \"r\")) {\n\
    fputs(\"no table\\n\", stderr); return 2; }\n if (getchar() == 'X') abort(); }";

fn screen(workspace: &Workspace) -> String {
    succeed(&mut workspace.fpctl("triage out -n 1"))
}

#[test]
fn a_missing_data_file_is_an_error_until_it_is_back() {
    let workspace = with_program("clang", NEEDS_FILE);
    workspace.write("crashes/x", "X");
    let parts = ["code 2", "no table", "without reading its input"];
    fail_with(&mut workspace.fpctl("triage crashes -- ./t"), &parts);
    workspace.write("data/table", "");
    assert_eq!(kinds(&triage(&workspace, "crashes -- ./t")), ["SIGABRT"]);
}

#[test]
fn an_input_that_was_refused_after_reading_is_run_again() {
    let source =
        "int main(void) { int c = getchar(); if (access(\"ready\", F_OK)) return 7; abort(); }";
    let workspace = with_program("clang", source);
    workspace.write("crashes/x", "X");
    let findings = triage(&workspace, "crashes -- ./t");
    assert_holds(&findings["advice"].to_string(), &["code 7"]);
    workspace.write("ready", "");
    assert_eq!(kinds(&triage(&workspace, "crashes")), ["SIGABRT"]);
}

#[test]
fn a_library_that_is_rebuilt_or_gone_is_noticed() {
    let workspace = with_two_libraries();
    campaign(&workspace, &[("LD_LIBRARY_PATH", "built")], "Y");
    assert_eq!(kinds(&triage(&workspace, "out")), [""; 0]);
    let parser = "void parse(int c) { if (c == 'Y') abort(); }";
    compile(&workspace, "clang -shared -fPIC", parser, "built/libp.so");
    assert_eq!(kinds(&triage(&workspace, "out")), ["SIGABRT"]);
    for (library, cause) in [
        ("built/libp.so", "is gone"),
        ("installed/libp.so", "not found"),
    ] {
        fs::remove_file(workspace.path(library)).unwrap();
        for line in ["triage out", "cmin out -o corpus"] {
            fail_with(
                &mut workspace.fpctl(line),
                &["libp.so", cause, "LD_LIBRARY_PATH"],
            );
        }
    }
}

#[test]
fn a_sanitizer_that_refuses_its_options_is_named() {
    let workspace = with_program("clang -fsanitize=address", ABORTS);
    workspace.write("crashes/x", "X");
    let mut triage = workspace.fpctl("triage crashes -- ./t");
    fail_with(
        triage.env("ASAN_OPTIONS", "suppressions=absent"),
        &["suppressions"],
    );
}

#[test]
fn an_exit_code_that_afl_fuzz_took_for_a_leak_is_named() {
    let workspace = with_program(
        AFL_ASAN_CC,
        "int main(void) { return getchar() == 'X' ? 23 : 0; }",
    );
    campaign(&workspace, &[], "X");
    for screen in [screen(&workspace), screen(&workspace)] {
        assert!(
            screen.contains("exits with code 23") && !screen.contains("@@"),
            "{screen}"
        );
    }
}

#[test]
fn a_crash_that_needs_earlier_inputs_is_put_down_to_persistent_mode() {
    let source = "int is_open; int LLVMFuzzerTestOneInput(const char *text, long size) {\n\
        if (*text == 'X' && is_open) abort();\n is_open |= *text == 'O'; return 0; }";
    let workspace = with_program("afl-clang-fast -fsanitize=fuzzer", source);
    campaign(&workspace, &[], "X");
    workspace.write("out/default/hangs/id:000000", "slow");
    let parts = [
        "Nothing reproduced",
        "persistent mode",
        "too slow for afl-fuzz",
    ];
    assert_holds(&screen(&workspace), &parts);
}

#[test]
fn a_crash_for_want_of_a_file_does_not_stand_in_for_the_campaigns_bug() {
    let source =
        "int main(void) { assert(fopen(\"table\", \"r\"));\n if (getchar() == 'X') abort(); }";
    let workspace = with_program(AFL_CC, source);
    workspace.write("table", "");
    campaign(&workspace, &[], "X");
    fs::remove_file(workspace.path("table")).unwrap();
    fail_with(
        &mut workspace.fpctl("triage out"),
        &["before it reads", "table"],
    );
    assert_eq!(
        kinds(&triage(&workspace, "out -- ./t")),
        ["assertion-failure"]
    );
    workspace.write("table", "");
    assert_eq!(kinds(&triage(&workspace, "out")), ["SIGABRT"]);
}
