//! An id lasts through edits, and a stored bug of the last release is known again.

use super::{assert_grouped, bugs_of, letters, rows, triage, with_inputs};
use crate::support::*;
use fuzzpilot_tools::triage::{Bug, Findings};

/// The README beside it says how it was made.
const STORED: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/tests/data/release-5e33df6/regrouped"
);

const PARSER: &str = r#"#include <stdio.h>
#include <stdlib.h>
int *p;
void need(int c) {
  //1
  if (c == 'c') abort();
}
void parse(int c) {
  //2
  if (c == 'a') *p = 1;
  //3
  if (c == 'b') *p = 1;
}
int main(void) {
  int c = getchar();
  //4
  need(c);
  parse(c);
}
"#;

#[test]
fn comments_layout_and_other_statements_change_no_id() {
    let workspace = with_inputs("abc");
    let before = bugs_of(&workspace, "clang", "t.c", PARSER);
    assert_grouped(&before, "a b c");
    let edited = (PARSER.replace("//1", "/* One,\n two,\n three. */\n\n"))
        .replace("//2", "if (c < 0) return;")
        .replace("//4", "puts(\"\");\n// Why.")
        .replace("(c == 'b') *p = 1;", "(c=='b') // Here.\n    *p = 1;");
    let after = bugs_of(&workspace, "gcc", "moved/t.c", &edited);
    assert_eq!(rows(&after, "id"), rows(&before, "id"));
}

#[test]
fn a_new_bug_in_the_place_of_a_fixed_one_is_new() {
    let workspace = with_inputs("abn");
    bugs_of(&workspace, "clang", "t.c", PARSER);
    let stored = read(&workspace);
    bugs_of(
        &workspace,
        "clang",
        "t.c",
        &PARSER.replace("'a') *p = 1", "'n') *p = 2"),
    );
    let present = read(&workspace);
    assert_eq!(pairs(&present, &stored), ["b was b", "n was "]);
}

#[test]
fn lambdas_keep_their_ids_and_stay_apart() {
    let source = r#"#include <stdio.h>
int *p;
template <class T> void store(T) { *p = 1; }
int main() {
  int c = getchar();
  //1
  auto one = [](int) {
    *p = 1;
  };
  auto two = [](int) {
    *p = 1;
  };
  if (c == 'a') one(c);
  if (c == 'b') two(c);
  if (c == 'c') store(one);
  if (c == 'd') store(two);
}
"#;
    let workspace = with_inputs("abcd");
    let before = bugs_of(&workspace, "g++", "t.cc", source);
    assert_grouped(&before, "a b cd");
    let edited = source.replace(
        "//1",
        "auto first = [](int c) { return c; };\n  c = first(c);",
    );
    for compiler in ["g++", "clang++"] {
        let after = bugs_of(&workspace, compiler, "t.cc", &edited);
        assert_eq!(rows(&after, "id"), rows(&before, "id"), "{compiler}");
    }
}

#[test]
fn a_folder_keeps_its_ids_when_the_source_is_gone() {
    let workspace = with_inputs("abc");
    let before = bugs_of(&workspace, "clang", "t.c", PARSER);
    workspace.write("t.c", PARSER.replace("//2", "\n\n"));
    workspace.compile("clang -g t.c", "t");
    std::fs::remove_file(workspace.path("t.c")).unwrap();
    assert_eq!(rows(&triage(&workspace, "./t"), "id"), rows(&before, "id"));
}

#[test]
fn bugs_that_the_last_release_grouped_otherwise_are_known() {
    let workspace = with_inputs("abcdefn");
    let [source, findings] = ["t.cc", "bugs.json"]
        .map(|name| std::fs::read_to_string(format!("{STORED}/{name}")).unwrap());
    workspace.write("found/bugs.json", &findings);
    let stored = read(&workspace);
    let edited = source.replace(
        "  // Edits go here.\n",
        "  // A new bug.\n\n  CHECK(c != 'n');\n",
    );
    bugs_of(&workspace, "clang++", "t.cc", &edited);
    let expected = [
        "a was ab", "b was ab", "c was cd", "d was cd", "e was e", "f was f", "n was ",
    ];
    assert_eq!(pairs(&read(&workspace), &stored), expected);

    // Where the folder is the release's own, its ids go on.
    workspace.write("found/bugs.json", &findings);
    let ids = rows(&triage(&workspace, "./t"), "id").join(" ");
    assert_holds(
        &ids,
        &Vec::from_iter(stored.iter().map(|bug| bug.id.as_str())),
    );
}

fn read(workspace: &Workspace) -> Vec<Bug> {
    Findings::read(&workspace.path("found"))
        .unwrap()
        .unwrap()
        .bugs
}

/// For each present bug, its letters and those of the stored bugs that it is.
fn pairs(present: &[Bug], stored: &[Bug]) -> Vec<String> {
    let letters = |bug: &Bug| letters(&serde_json::to_value(bug).unwrap());
    let pair = |(bug, found): (&Bug, Vec<usize>)| {
        let earlier: String = found.iter().map(|&at| letters(&stored[at])).collect();
        format!("{} was {earlier}", letters(bug))
    };
    let mut pairs = Vec::from_iter(
        present
            .iter()
            .zip(Bug::predecessors(present, stored))
            .map(pair),
    );
    pairs.sort();
    pairs
}
