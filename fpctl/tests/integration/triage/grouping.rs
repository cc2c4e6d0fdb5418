//! What makes inputs one bug, and what a second triage does.

use super::{ZOO, bug_of, bugs, build, each, triage, zoo};
use crate::support::*;
use std::fs;

/// Builds `./zoo` with ASan, and keeps a copy as the prebuilt `version`.
fn prebuild(workspace: &Workspace, version: &str, source: &str) {
    build(workspace, "clang -fsanitize=address", source);
    workspace.install("zoo", &format!("builds/{version}/zoo"));
}

/// The CSV of the prebuilt versions, without its quotes.
fn table_of(workspace: &Workspace, command: &str) -> String {
    let line = format!("commits crashes --prebuilt builds --csv -- {command}");
    succeed(&mut workspace.fpctl(&line)).replace('"', "")
}

#[test]
fn one_cause_is_one_bug_in_every_build_and_one_memcpy_is_not() {
    let inputs = [
        "copy_name 12345",
        "copy_name 1234567890",
        "copy_title 12345",
        "free_entry 8",
        "free_entry -3",
        "by_detour 12",
        "fill_table 9",
    ];
    let workspace = zoo("clang -fsanitize=address", &inputs);
    let findings = triage(&workspace, "crashes -n 1 -- ./zoo @@");
    let titles = [
        "global-buffer-overflow in copy, called by fill_table",
        "heap-buffer-overflow in copy, called by copy_name",
        "heap-buffer-overflow in copy, called by copy_title",
        "heap-buffer-overflow in free_entry",
    ];
    assert_eq!(each(&findings, "title"), titles);
    let count = |input: &str| bug_of(&findings, input)["inputs"].as_array().unwrap().len();
    assert_eq!([inputs[0], inputs[2], inputs[3]].map(count), [2, 1, 3]);
    let evidence = |input: &str| bug_of(&findings, input)["evidence"].to_string();
    assert!(evidence(inputs[0]).contains(bug_of(&findings, inputs[2])["id"].as_str().unwrap()));
    assert!(evidence(inputs[3]).contains("several callers: by_detour, main"));

    workspace.write(
        "moved/zoo.c",
        "\n\n".to_owned() + &fs::read_to_string(ZOO).unwrap(),
    );
    build(&workspace, "gcc -O1 -fsanitize=address", "moved/zoo.c");
    let rebuilt = triage(&workspace, "crashes -n 1");
    assert_eq!(rebuilt["new_inputs"], inputs.len());
    assert_eq!(each(&rebuilt, "id"), each(&findings, "id"));
}

#[test]
fn a_long_function_that_overfills_its_callers_buffers_is_a_bug_of_each() {
    for compiler in ["clang", "gcc"] {
        let inputs = ["fill_heap 9", "fill_heap 270"];
        let workspace = zoo(&format!("{compiler} -fsanitize=address"), &inputs);
        let one = triage(&workspace, "crashes -n 1 -- ./zoo @@");
        assert_eq!(bugs(&one).len(), 1, "{one:#}");
        assert_eq!(bugs(&one)[0]["other_kinds"][0], "global-buffer-overflow");

        for input in ["fill_stack 9", "fill_stack 270"] {
            workspace.write(&format!("crashes/{input}"), input);
        }
        let two = triage(&workspace, "crashes -n 1");
        let titles = [
            "heap-buffer-overflow in checked_copy, called by fill_heap",
            "stack-buffer-overflow in checked_copy, called by fill_stack",
        ];
        assert_eq!(each(&two, "title"), titles);
        assert_eq!(bug_of(&two, inputs[0]), bug_of(&two, inputs[1]));
    }
}

#[test]
fn an_overlong_copy_is_one_bug_as_a_read_or_a_write_by_any_path() {
    let workspace = zoo(
        "clang -fsanitize=address",
        &["fill_own 9", "fill_own_by_detour 9"],
    );
    let writes = triage(&workspace, "crashes -n 1 -- ./zoo @@");
    assert_eq!(
        each(&writes, "title"),
        ["stack-buffer-overflow in fill_own"]
    );
    for input in ["fill_own 270", "fill_own_by_detour 270"] {
        workspace.write(&format!("crashes/{input}"), input);
    }
    let all = triage(&workspace, "crashes -n 1");
    assert_eq!(each(&all, "id"), each(&writes, "id"));

    let source = fs::read_to_string(ZOO).unwrap();
    workspace.write(
        "short/zoo.c",
        source.replace("local, input,", "local, table + 7,"),
    );
    prebuild(&workspace, "v1", ZOO);
    prebuild(&workspace, "v2", "short/zoo.c");
    let table = table_of(&workspace, "./zoo @@");
    assert!(table.contains("same-bug,same-bug"), "{table}");
}

#[test]
fn a_return_to_the_inputs_address_is_corruption_even_with_no_stack() {
    let rows = [["jump_and_forget 3158064", "SIGSEGV", "memory-corruption"]];
    super::assert_classified("clang", &rows);
}

#[test]
fn a_null_dereference_is_raised_only_by_an_input_that_shows_more() {
    let workspace = zoo("clang", &["write_anywhere 8"]);
    let first = triage(&workspace, "crashes -- ./zoo @@");
    assert_eq!(each(&first, "severity"), ["denial-of-service"]);
    workspace.write("crashes/far", "write_anywhere 999999");
    let second = triage(&workspace, "crashes");
    assert_eq!(each(&second, "id"), each(&first, "id"));
    assert_eq!(each(&second, "severity"), ["memory-corruption"]);
    assert_eq!(each(&second, "rank"), ["report-candidate"]);
}

#[test]
fn minimising_does_not_drift_to_another_bug() {
    let workspace = zoo("clang", &["padding LONG padding"]);
    let source = "#include <stdio.h>\n#include <string.h>\nchar text[99], *p;\nint main(void) {\n\
        fgets(text, 99, stdin);\n if (strstr(text, \"LONG\")) *p = 1;\n *p = 2;\n}";
    workspace.write("two.c", source);
    build(&workspace, "clang", "two.c");
    let bug = &triage(&workspace, "crashes -- ./zoo")["bugs"][0];
    assert_eq!(bug["is_minimised"], true);
    assert_eq!(fs::read(bug["input"].as_str().unwrap()).unwrap(), b"LONG");
}

#[test]
fn a_second_triage_runs_only_what_is_new() {
    let workspace = zoo("clang", &["divide", "harmless"]);
    workspace.write("count.sh", "echo >>runs; exec ./zoo \"$1\"");
    workspace.link_outside("runs");
    let runs = || workspace.read("runs").len();
    let first = triage(&workspace, "crashes -- sh count.sh @@");
    assert_eq!(
        first["not_reproduced"].to_string(),
        r#"["crashes/harmless"]"#
    );

    let before = runs();
    workspace.write("crashes/copy", "divide");
    assert_eq!(triage(&workspace, "crashes")["new_inputs"], 0);
    assert_eq!(runs(), before);
    workspace.write("crashes/new", "divide 0");
    let third = triage(&workspace, "crashes");
    assert_eq!((&third["new_inputs"], runs()), (&1.into(), before + 3));
    assert_eq!(bug_of(&third, "new"), bug_of(&third, "copy"));
    assert_eq!(triage(&workspace, "crashes --again")["new_inputs"], 4);
    exit_with(3, &mut workspace.fpctl("triage crashes --fail-on-bug"));

    // A fixed bug leaves the list, but its files stay.
    exit_with(
        0,
        &mut workspace.fpctl("triage crashes --fail-on-bug -- true"),
    );
    assert_eq!(workspace.list("crashes-triage/bugs"), [""; 0]);
    assert_eq!(workspace.list("crashes-triage/earlier"), each(&first, "id"));
}

#[test]
fn an_input_that_crashes_now_and_then_is_flaky() {
    let workspace = zoo("clang", &["alternate"]);
    let bug = &triage(&workspace, "crashes -n 4 -- ./zoo @@")["bugs"][0];
    assert_eq!(bug["reliability"], "flaky");
    assert_eq!([&bug["reproduced"], &bug["runs"]], [2, 4]);
    assert_eq!(bug["flaky_inputs"], bug["inputs"]);
}

#[test]
fn another_commits_bug_in_the_same_function_needs_the_line_or_the_kind() {
    let workspace = zoo("clang", &["x"]);
    let (null, heap) = ("*(int *)p = 1;", "((char *)__builtin_malloc(1))[1] = 1;");
    let heap_on_the_same_line = format!("\n{heap}");
    let versions = [
        format!("\n{null}"),
        format!("\n\n{null}"),
        heap_on_the_same_line,
        format!("\n\n{heap}"),
    ];
    for (number, body) in versions.iter().enumerate().rev() {
        workspace.write("main.c", format!("void *p; int main(void) {{{body}}}"));
        prebuild(&workspace, &format!("v{number}"), "main.c");
    }
    triage(&workspace, "crashes -n 1 -- ./zoo");
    let table = table_of(&workspace, "./zoo");
    assert!(
        table.contains("same-bug,same-bug,same-bug,other-bug"),
        "{table}"
    );
}
