//! Real campaigns on the parser with planted bugs.

use super::{bugs, each, triage};
use crate::support::*;
use std::collections::HashSet;
use std::fs;

const PLANTED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../targets/planted");
/// It brings the campaign near each bug, so that the test is short.
const RECIPE: &str = r#"{"name": "hints", "priority": 100, "fragments": [
    "shorten(3 \"ab\")", "indent(4099 \"ab\")", "remember(\"ab\") discard recall ",
    "section{section{section{section{section{section{section{}}}}}}}"]}"#;

#[test]
fn a_campaign_ends_with_exactly_the_planted_bugs() {
    let workspace = Workspace::new();
    let mut compiler = workspace.command("afl-clang-fast");
    compiler
        .env("AFL_USE_ASAN", "1")
        .arg(format!("{PLANTED}/harness.c"));
    succeed(compiler.args(["-O1", "-g", "-fsanitize=fuzzer", "-o", "planted"]));
    workspace.write("recipes/hints.json", RECIPE);
    let mut run = workspace.fpctl(&format!("run -i '{PLANTED}/seeds' -o out -- ./planted"));
    let mut campaign = Running::start(run.env("FUZZPILOT_RECIPE_STORE", "recipes"));
    let (mut tried, mut reports) = (HashSet::new(), String::new());
    campaign.wait_until("four bugs", |_| {
        for name in workspace.list_or_empty("out/default/crashes") {
            let path = format!("out/default/crashes/{name}");
            // afl-fuzz makes the file before it writes it.
            if !workspace.read(&path).is_empty() && tried.insert(name) {
                let output = workspace.command("./planted").arg(path).output();
                reports += &text(&output.unwrap().stderr);
            }
        }
        let functions = ["open_section", "indent", "shorten", "recall"];
        (functions.iter()).all(|name| reports.contains(&format!(" in {name} ")))
    });
    campaign.interrupt();
    workspace.write(
        "out/default/fuzzpilot/trial_faults/crashes/0a",
        r#"shorten(9 "of a trial")shorten(1)"#,
    );

    let findings = triage(&workspace, "out");
    let mut places: Vec<&str> = (each(&findings, "title").into_iter())
        .map(|title| title.split_once(" in ").unwrap().1)
        .collect();
    places.sort_unstable();
    let planted = [
        "open_section",
        "put, called by indent",
        "put, called by shorten",
        "recall",
    ];
    assert_eq!(places, planted);
    assert!(findings.to_string().contains("trial_faults/crashes/0a"));
    for bug in bugs(&findings) {
        assert_eq!(bug["is_minimised"], true, "{bug:#}");
        assert!(bug["found_by"]["operator"].is_string(), "{bug:#}");
        let command = bug["command"].as_str().unwrap();
        let page = fs::read_to_string(bug["report"].as_str().unwrap()).unwrap();
        assert!(page.contains(command), "{page}");
        let report = text(&exit_with(1, workspace.command("sh").args(["-c", command])).stderr);
        let site = bug["cause"]["sites"].as_array().unwrap().last().unwrap();
        for part in [&bug["kind"], &site["function"]] {
            assert!(report.contains(part.as_str().unwrap()), "{part}: {report}");
        }
    }
}

#[test]
fn a_campaigns_own_way_of_giving_the_input_is_kept() {
    let workspace = super::zoo("afl-clang-fast -O0", &[]);
    succeed(
        &mut workspace
            .plain_afl_fuzz("-i seeds -o out -E 1 -f fixed.txt -- ./zoo /proc/self/cwd/fixed.txt"),
    );
    workspace.write("out/default/crashes.2024-01-01/id:0,op:havoc", "divide");
    workspace.write(
        "out/default/crashes/id:0,fp:words:insert_token",
        "write_null",
    );
    let findings = triage(&workspace, "out");
    let finders: Vec<String> = (bugs(&findings).iter())
        .map(|bug| format!("{} {}", bug["kind"], bug["found_by"]))
        .collect();
    assert_eq!(
        finders,
        [
            r#""SIGSEGV" {"operator":"insert_token","recipe":"words"}"#,
            r#""SIGFPE" {"operator":"havoc","recipe":null}"#
        ]
    );
    assert_eq!(
        each(&triage(&workspace, "out/default/crashes"), "kind"),
        ["SIGSEGV"]
    );
}

#[test]
fn a_crash_that_needs_the_campaigns_memory_limit_reproduces() {
    let workspace = Workspace::new();
    let source = "#include <stdio.h>\n#include <stdlib.h>\nint main(void) {\n\
        if (getchar() == 'M') *(volatile char *)malloc(900 << 20) = 1;\n}";
    workspace.write("large.c", source);
    super::build(&workspace, "afl-clang-fast -O0", "large.c");
    succeed(&mut workspace.plain_afl_fuzz("-i seeds -o out -E 1 -m 200 -- ./zoo"));
    workspace.write("out/default/crashes/id:0", "M");
    let findings = triage(&workspace, "out");
    assert_eq!(
        each(&findings, "title"),
        ["SIGSEGV (null dereference) in main"]
    );
    assert!(each(&findings, "command")[0].contains("prlimit '--as=209715200'"));
}

#[test]
fn a_running_campaign_lends_its_config_but_not_its_key_or_its_file() {
    let workspace = Workspace::new();
    let source = "#include <stdio.h>\n#include <stdlib.h>\nint main(int count, char **words) {\n\
        if (getc(fopen(words[1], \"r\")) == 'X' && getenv(\"MODE\") && !getenv(\"PASS\")) abort();\n}";
    workspace.write("mode.c", source);
    super::build(&workspace, "afl-clang-fast -O0", "mode.c");
    let config = "afl: {base_env: {MODE: strict}}\nmodel: {api_key_env: PASS}";
    workspace.write("config.yaml", config);
    let line = "run -i seeds -o out --config config.yaml --afl '-t 5000 -f in.txt' -- ./zoo in.txt";
    let mut campaign = Running::start(&mut workspace.fpctl(line));
    campaign.wait_until("a crash", |_| {
        // afl-fuzz makes the file before it writes it.
        let is_written = |name: &String| {
            name.starts_with("id:")
                && !workspace
                    .read(&format!("out/default/crashes/{name}"))
                    .is_empty()
        };
        workspace
            .list_or_empty("out/default/crashes")
            .iter()
            .any(is_written)
    });
    let screen = succeed(workspace.fpctl("triage out").env("PASS", "key"));
    assert!(screen.contains("SIGABRT in main"), "{screen}");
    let findings = triage(&workspace, "out");
    let command = each(&findings, "command")[0];
    assert!(
        command.contains("MODE=strict ") && command.ends_with("/zoo in.txt"),
        "{command}"
    );
}

#[test]
fn an_exit_code_that_the_campaign_counts_as_a_crash_is_a_bug_where_it_is_given() {
    let workspace = Workspace::new();
    let source = "#include <stdio.h>\n#include <stdlib.h>\nvoid die(void) { exit(-2); }\n\
        void read_name(void) {\n\n die(); }\nvoid read_size(void) {\n\n die(); }\nint main(void) {\n\
        int c = getchar();\n if (c == 'N') read_name();\n if (c == 'S') read_size();\n return c == 'R';\n}";
    workspace.write("exits.c", source);
    super::build(&workspace, "afl-clang-fast -O0", "exits.c");
    let mut afl = workspace.plain_afl_fuzz("-i seeds -o out -E 1 -- ./zoo");
    succeed(afl.env("AFL_CRASH_EXITCODE", "-2"));
    for input in ["N", "Na", "S", "R"] {
        workspace.write(&format!("out/default/crashes/{input}"), input);
    }
    let findings = triage(&workspace, "out");
    let titles = ["read_name", "read_size"]
        .map(|caller| format!("crash-exit-code in die, called by {caller}, called by main"));
    assert_eq!(each(&findings, "title"), titles);
    assert_eq!(
        findings["not_reproduced"].to_string(),
        r#"["out/default/crashes/R"]"#
    );
    for command in each(&findings, "command") {
        exit_with(254, workspace.command("sh").args(["-c", command]));
    }
}
