//! Inputs, programs, tools and folders that are not as they should be.

use super::*;
use serde_json::json;

/// The input's first letter says what it does.
const MOODY: &str = r#"#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int main(void) {
  int mood = getchar();
  if (mood == 'C') abort();
  if (mood == 'H') { fclose(fopen("hanging", "w")); pause(); }
  if (mood == 'F' && !fork()) pause();
  if (mood == 'O') for (int line = 0; line < 200000; line++) puts("==1==ERROR: AddressSanitizer");
  if (mood == 27) /* @ */
    return 2;
  return mood == 'E';
}
"#;

#[test]
fn inputs_that_crash_hang_fork_or_flood_spoil_nothing() {
    let workspace = with_program(MOODY);
    for (name, input) in [
        ("-a b:\nc", "F"),
        ("flood", "O"),
        ("exit", "E"),
        ("copy", "E"),
        ("crash", "C"),
        ("hang", "H"),
    ] {
        workspace.write(&format!("seeds/{name}"), input);
    }
    let before = workspace.list("seeds");
    let advice = json_of(&workspace, "cover seeds -j 2 --json -- ./program");
    assert_eq!(
        advice["inputs"],
        json!({"covered": 4, "crashed": ["seeds/crash"], "hung": ["seeds/hang"]})
    );
    assert!(
        workspace
            .read("seeds-coverage/coverage.lcov")
            .contains("FNDA:4,main\n")
    );
    assert_eq!(workspace.list("seeds"), before);
}

#[test]
fn results_are_replaced_whole_or_not_at_all_and_the_users_files_stay() {
    let workspace = with_program(&MOODY.replace('@', "\x1b[2J"));
    let screen = succeed(&mut workspace.fpctl("cover seeds -o results -- ./program"));
    assert!(
        screen.contains("mood == 27") && !screen.contains('\x1b'),
        "{screen}"
    );
    workspace.write("results/html/notes", "mine");
    let files = || -> Vec<String> {
        let listing = succeed(workspace.command("find").args(["results", "-type", "f"]));
        let mut names: Vec<String> = listing.lines().map(String::from).collect();
        names.sort();
        names
    };
    let (before, lcov) = (files(), workspace.read("results/coverage.lcov"));

    workspace.write("more/hang", "H");
    workspace.link_outside("hanging");
    let mut cover = Running::start(&mut workspace.fpctl("cover more -o results -- ./program"));
    cover.wait_until("the target", |_| workspace.path("hanging").exists());
    assert_eq!(cover.interrupt(), Some(130));
    assert!(cover.output().contains("interrupted"));
    assert_eq!(
        (files(), workspace.read("results/coverage.lcov")),
        (before, lcov)
    );

    let other = with_program("int main(void) { return 0; }\n");
    succeed(
        workspace
            .fpctl("cover seeds -o results --")
            .arg(other.path("program")),
    );
    assert_eq!(
        files()
            .iter()
            .filter(|name| name.ends_with("program.c.html"))
            .count(),
        1
    );
    assert_eq!(workspace.read("results/html/notes"), "mine");
}

#[test]
fn each_mistake_gets_one_message_with_its_fix() {
    let workspace = with_program(MOODY);
    fs::create_dir(workspace.path("empty")).unwrap();
    workspace.write("crashes/one", "C");
    for (line, parts) in [
        ("cover seeds", &["fpctl build -p coverage", "--"][..]),
        ("cover nowhere -- ./program", &["nowhere", "not a folder"]),
        ("cover empty -- ./program", &["empty", "no inputs"]),
        ("cover seeds -- ./gone", &["gone"]),
        (
            "cover seeds -- true",
            &["no coverage mapping", "-fcoverage-mapping"],
        ),
        (
            "cover seeds -o crashes -- ./program",
            &["crashes", "did not make"],
        ),
        (
            "cover seeds -o seeds/below -- ./program",
            &["among the inputs"],
        ),
        ("cover crashes -- ./program", &["1 crashed", "program <"]),
    ] {
        fail_with(&mut workspace.fpctl(line), parts);
    }
    assert_eq!(
        workspace.list("."),
        ["crashes", "empty", "program", "program.c", "seeds"]
    );

    let tools = workspace.path("tools");
    let install = |name: &str, script: &str| {
        workspace.write_program(&format!("tools/{name}"), format!("#!/bin/sh\n{script}\n"));
    };
    let mut cover = workspace.fpctl("cover seeds -- ./program");
    install("ldd", "");
    fail_with(
        cover.env("PATH", &tools),
        &["llvm-cov is not on PATH", "package llvm-"],
    );
    for name in [
        "llvm-cov",
        "llvm-profdata",
        "llvm-symbolizer",
        "llvm-cxxfilt",
    ] {
        install(name, "echo LLVM version 9.0.1");
    }
    fail_with(&mut cover, &["from LLVM 9", "package llvm-"]);
}

#[test]
fn a_source_edited_since_the_build_is_noted_and_not_quoted() {
    let workspace = with_program(MOODY);
    let blocker = |advice: &Value| advice["blockers"][0].clone();
    let fresh = json_of(&workspace, "cover seeds --json -- ./program");
    assert_eq!(fresh["notes"], json!([]));
    assert!(!items(&blocker(&fresh)["words"]).is_empty());

    workspace.write("program.c", format!("// A new line\n{MOODY}"));
    let stale = json_of(&workspace, "cover seeds --json -- ./program");
    let note = stale["notes"][0].as_str().unwrap();
    assert!(note.contains("newer than the program") && note.contains("program.c"));
    assert_eq!(blocker(&stale)["words"], json!([]));
    assert_eq!(blocker(&stale)["branches"][0]["source"], "");
}
