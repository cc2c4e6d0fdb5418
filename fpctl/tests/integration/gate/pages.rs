//! What a page tells of the build, the source and the real program.

use super::*;
use std::fs::File;
use std::time::{Duration, SystemTime};

fn commit(workspace: &Workspace) -> String {
    let script = "git init -q && git add *.c && git -c user.name=t -c user.email=t@example.invalid \
        commit -q -m 'A change' && git rev-parse HEAD";
    succeed(workspace.command("sh").args(["-c", script]))
        .trim()
        .to_owned()
}

#[test]
fn a_page_has_the_commit_the_source_and_the_whole_log() {
    let workspace = project("-fsanitize=address", "O");
    let commit = commit(&workspace);
    for _ in 0..2 {
        let page = page_of(&triage(&workspace, 0, "crashes -- ./target")["bugs"][0]);
        let parts = [
            &commit,
            "clang version",
            ">     8 | int overread(void)",
            "in overread /",
            "Shadow bytes around",
        ];
        assert_holds(&page, &parts);
    }
}

#[test]
fn a_page_has_the_build_command_and_a_stale_build_is_told() {
    let workspace = project("", "A");
    let commit = commit(&workspace);
    succeed(&mut workspace.fpctl("build -p afl -- sh -c '$CC -w -O0 library.c main.c -o it'"));
    let run = || {
        let line = "triage crashes -n 1 --json -- fuzz-builds/afl/it";
        let output = exit_with(0, &mut workspace.fpctl(line));
        let findings: Value = serde_json::from_slice(&output.stdout).unwrap();
        (page_of(&findings["bugs"][0]), text(&output.stderr))
    };
    let (page, warnings) = run();
    assert_holds(
        &page,
        &[&commit, "fpctl build -p afl -- sh -c '$CC -w -O0 library.c"],
    );
    assert!(!warnings.contains("older"), "{warnings}");
    let sarif = &workspace.read_json("crashes-triage/bugs.sarif")["runs"][0];
    assert_eq!(sarif["columnKind"], "utf16CodeUnits");
    let region = &sarif["results"][0]["locations"][0]["physicalLocation"]["region"];
    assert_eq!(
        region["startColumn"],
        "  /* e */ *(volatile int *)0 =".len()
    );

    workspace.write("main.c", format!("\n{HARNESS}"));
    let later = SystemTime::now() + Duration::from_secs(5);
    File::open(workspace.path("main.c"))
        .unwrap()
        .set_modified(later)
        .unwrap();
    let (page, warnings) = run();
    assert_holds(&warnings, &["is older than 1 of its sources", "main.c"]);
    assert!(!page.contains(&commit), "{page}");
}

#[test]
fn a_page_keeps_its_bisection() {
    let workspace = project("", "A");
    workspace.write("library.c", format!("#define FIRST_FIXED\n{LIBRARY}"));
    let good = commit(&workspace);
    workspace.write("library.c", LIBRARY);
    let bad = commit(&workspace);
    build(&workspace, "");
    let bug = triage(&workspace, 0, "crashes -- ./target")["bugs"][0].clone();
    let line = format!(
        "commits crashes --range {good}.. --bisect --build 'clang -g -w *.c -o it' -- ./it"
    );
    succeed(
        workspace
            .fpctl(&line)
            .env("XDG_CACHE_HOME", workspace.path("cache")),
    );
    let introduced = format!("**Introduced:** {}", &bad[..10]);
    assert_holds(&page_of(&bug), &[&introduced]);
    triage(&workspace, 0, "crashes --again");
    assert_holds(&page_of(&bug), &[&introduced]);
}

#[test]
fn bugs_that_crash_the_real_program_come_first() {
    let workspace = project("", "AB");
    let program = r#"#include <stdio.h>
void parse(int);
int main(int argc, char **argv) { int c = fgetc(fopen(argv[2], "r")); if (c == *argv[1]) parse(c); }"#;
    workspace.write("tool.c", program);
    workspace.compile("clang -g -w library.c tool.c", "tool");
    for (letter, function) in [("A", "first"), ("B", "second")] {
        let findings = triage(
            &workspace,
            0,
            &format!("crashes --program './tool {letter} @@' -- ./target"),
        );
        let [first, second] = [0, 1].map(|at| &findings["bugs"][at]);
        assert_holds(first["title"].as_str().unwrap(), &[function]);
        assert_eq!(
            [first, second].map(|bug| &bug["in_program"]["result"]),
            ["same-bug", "pass"]
        );
        assert_holds(&page_of(first), &["also happens in the real program"]);
    }
    fail_with(
        &mut workspace.fpctl("triage crashes --program ./missing"),
        &["real program", "missing"],
    );
}
