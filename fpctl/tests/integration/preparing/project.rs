//! What `fpctl init` writes down serves the other commands, so nothing is typed twice.

use crate::support::*;

const HARNESS: &str = r#"#include <stdint.h>
#include <stdlib.h>
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  volatile char *copy = malloc(4);
  if (size == 9 && data[0] == 'X') copy[PLACE] = 1;
  free((char *)copy);
  return 0;
}
"#;

#[test]
fn every_command_takes_what_it_lacks_from_the_project_file() {
    let workspace = Workspace::new();
    for (place, subject) in [("3", "Sound"), ("4", "Broken")] {
        workspace.write("lib/fuzzer.c", HARNESS.replace("PLACE", place));
        commit_all(&workspace, "lib", subject);
    }
    workspace.write("crashes/long", "X23456789");
    fail_with(
        &mut workspace.fpctl("build"),
        &["build.command in fuzzpilot.yaml"],
    );
    let init = "init --source lib --build '$CC fuzzer.c $LIB_FUZZING_ENGINE -o fuzzer' -i seeds -- fuzz-builds/afl/fuzzer";
    assert_holds(
        &succeed(&mut workspace.fpctl(init)),
        &["fpctl build && fpctl run -o out"],
    );

    succeed(&mut workspace.fpctl("build -p afl,asan-ubsan,coverage"));
    let commands = succeed(&mut workspace.fpctl("run -o out --dry-run"));
    assert_holds(&commands, &["-i seeds", "fuzz-builds/afl/fuzzer"]);
    let advice = succeed_with_json(&mut workspace.fpctl("cover seeds --json"));
    assert_eq!(advice["inputs"]["covered"], 1);
    let findings = succeed_with_json(&mut workspace.fpctl("triage crashes -n 1 --json"));
    assert_eq!(findings["bugs"][0]["kind"], "heap-buffer-overflow");
    let table = succeed_with_json(&mut workspace.fpctl("commits crashes --range HEAD --json"));
    let results = [0, 1].map(|at| &table["bugs"][0]["cells"][at]["result"]);
    assert_eq!(results, ["pass", "same-bug"], "{table:#}");
}

#[test]
fn one_of_several_harnesses_must_be_named() {
    let workspace = Workspace::with_target();
    let text =
        "harnesses:\n  one: {binary: ./missing}\n  two: {binary: ./target, input_dir: seeds}\n";
    fail_with(
        &mut workspace.fpctl("run -o out --harness two"),
        &["needs a project file"],
    );
    workspace.write("fuzzpilot.yaml", text);
    fail_with(
        &mut workspace.fpctl("run -o out"),
        &["--harness", "one, two"],
    );
    fail_with(
        &mut workspace.fpctl("triage seeds --harness three"),
        &["only one, two"],
    );
    let commands = succeed(&mut workspace.fpctl("run -o out --harness two --dry-run"));
    assert_holds(&commands, &["-i seeds", "./target"]);
}
