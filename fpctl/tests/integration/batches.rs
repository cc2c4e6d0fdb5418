//! A harness gets many inputs in one process, and the one that fails among them is still found.

use crate::support::*;

const HARNESS: &str = r#"
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
void *volatile block;
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  unsigned hash = 0;
  for (size_t at = 0; at < size; at++) hash = hash * 131 + data[at];
  if (hash == 160876440u) FAULT;
  return 0;
}
"#;

/// Among 120 seeds, the one whose hash the harness knows.
fn with_seeds(fault: &str) -> Workspace {
    let workspace = Workspace::new();
    workspace.write("harness.c", HARNESS.replace("FAULT", fault));
    for number in 0..120 {
        let content = if number == 11 {
            "GIF8".into()
        } else {
            number.to_string()
        };
        workspace.write(&format!("seeds/{number}"), content);
    }
    workspace
}

#[test]
fn cover_names_the_input_that_crashes_and_counts_the_others() {
    let workspace = with_seeds("abort()");
    let compiler = "clang -g -fprofile-instr-generate -fcoverage-mapping -fsanitize=fuzzer";
    workspace.compile(&format!("{compiler} harness.c"), "harness");
    let advice = succeed_with_json(&mut workspace.fpctl("cover seeds --json -- ./harness"));
    assert_eq!(advice["inputs"]["covered"], 120);
    assert_holds(&advice["inputs"]["crashed"].to_string(), &["seeds/11\"]"]);
}

#[test]
fn a_sanitizer_names_the_input_that_leaks_and_triage_can_leave_out_hangs() {
    let workspace = with_seeds("block = malloc(9), block = NULL");
    let compiler = "env AFL_USE_ASAN=1 afl-clang-fast -g -O0 -fsanitize=fuzzer";
    workspace.compile(&format!("{compiler} harness.c"), "harness");
    let line = "run -i seeds -o out --time 0.1 --json -- ./harness";
    let summary = succeed_with_json(&mut workspace.fpctl(line));
    let leaks = summary["leak_files"].as_array().unwrap();
    assert_eq!(leaks.len(), 1, "{summary:#}");
    assert_eq!(workspace.read(leaks[0].as_str().unwrap()), "GIF8");

    workspace.write("out/default/hangs/id:000000,op:havoc", "slow");
    let inputs = |flags: &str| {
        let mut triage = workspace.fpctl(&format!("triage out --json {flags}"));
        succeed_with_json(&mut triage)["inputs"].clone()
    };
    assert_eq!([inputs("--no-hangs"), inputs("")], [1, 2]);
}
