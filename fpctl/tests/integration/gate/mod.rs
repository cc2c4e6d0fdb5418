//! Triage as a gate in CI, and as a help to the person who fixes the bug.

mod baseline;
mod pages;
mod secrets;

use crate::support::*;
use serde_json::Value;

/// Each letter leads to a bug, unless a macro has fixed it.
const LIBRARY: &str = r#"#include <stdlib.h>
void first(void) {
#ifndef FIRST_FIXED
  /* é */ *(volatile int *)0 = 1;
#endif
}
void second(void) { *(volatile int *)8 = 2; }
int overread(void) { char *volatile block = malloc(4); int byte = block[5]; free(block); return byte; }
void parse(int letter) {
  if (letter == 'A' || letter == 'H') first();
  if (letter == 'B' || letter == 'H') second();
  if (letter == 'O') overread();
}
"#;
const HARNESS: &str = "int getchar(void); void parse(int); int main(void) { parse(getchar()); }\n";

/// A project with `./target`, and a file in `crashes` for each letter.
fn project(flags: &str, letters: &str) -> Workspace {
    let workspace = Workspace::new();
    workspace.write("library.c", LIBRARY);
    workspace.write("main.c", HARNESS);
    build(&workspace, flags);
    for letter in letters.chars() {
        workspace.write(&format!("crashes/{letter}"), letter.to_string());
    }
    workspace
}

fn build(workspace: &Workspace, flags: &str) {
    workspace.compile(&format!("clang -g -w {flags} library.c main.c"), "target");
}

#[track_caller]
fn triage(workspace: &Workspace, exit_code: i32, line: &str) -> Value {
    let output = exit_with(
        exit_code,
        &mut workspace.fpctl(&format!("triage --json -n 1 {line}")),
    );
    serde_json::from_slice(&output.stdout).unwrap()
}

fn page_of(bug: &Value) -> String {
    std::fs::read_to_string(bug["report"].as_str().unwrap()).unwrap()
}
