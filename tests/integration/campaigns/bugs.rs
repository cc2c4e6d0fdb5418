//! Bugs that no new edge leads to are found by stress, and a slow entry does not hold up the campaign.

use super::*;
use serde_json::json;

/// Recurses on brackets with no limit, and mishandles a name of exactly its limit's length.
const PARSER: &str = r#"
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
static char text[1 << 20];
static const char *value(const char *at) { return *at == '(' ? value(at + 1) + 1 : at; }
int main(void) {
  fread(text, 1, sizeof text - 1, stdin);
  int len = strspn(text, "abcdefghijklmnopqrstuvwxyz");
  if (len > 733) return 1;
  volatile int quotient = 1000 / (733 - len);
  const char *open = strchr(text, '(');
  return open && !value(open);
}
"#;

/// Takes 0.3 s on any input that starts with `GIF8`, known only by a hash, unless it has 2,000 `z`.
const SLOW_START: &str = r#"
#include <unistd.h>
int main(void) {
  static unsigned char in[4096];
  long size = read(0, in, sizeof in);
  unsigned hash = ((in[0] * 131u + in[1]) * 131u + in[2]) * 131u + in[3], sum = 0;
  for (int at = 0; at < sizeof in; at++) sum += in[at] == 'z';
  if (hash == 160876440u && sum != 2000) usleep(300000);
  else if (hash == 160876440u) write(1, in, 1);
  return 0;
}
"#;

/// Aborts in either of two branches, and divides by zero before them on `GIF8`, with no edge of its own.
const EARLY_BUG: &str = r#"
#include <stdlib.h>
#include <unistd.h>
int main(void) {
  static unsigned char in[8];
  read(0, in, sizeof in);
  unsigned hash = ((in[0] * 131u + in[1]) * 131u + in[2]) * 131u + in[3];
  volatile unsigned quotient = 1000 / (hash - 160876440u);
  if (in[0] > 200) abort();
  if (in[0] < 20) abort();
  return 0;
}
"#;

fn fuzz(workspace: &Workspace, source: &str, variables: &[(&str, &str)]) -> Fuzzer {
    workspace.write("target.c", source);
    let target = workspace.path("own-target");
    workspace.compile("afl-clang-fast -w -O0 target.c", &target);
    let mut command = workspace.afl_fuzz(&[], &target);
    command.env("FUZZPILOT_PACKS", "off");
    workspace.start(command.envs(variables.iter().copied()))
}

fn crashes(workspace: &Workspace) -> Vec<String> {
    workspace.list_or_empty("out/default/crashes")
}

#[test]
fn stress_reaches_a_mined_limit_and_overflows_the_stack() {
    let workspace = Workspace::with_seed(b"name = (1)\n");
    let mut fuzzer = fuzz(&workspace, PARSER, &[("FUZZPILOT_LEARN", "-syntax")]);
    for signal in ["sig:11", "sig:08"] {
        let is_it = |name: &String| name.contains(signal) && name.contains("fp:");
        fuzzer.wait_until(signal, |_| crashes(&workspace).iter().any(is_it));
    }
    assert_no_message(&fuzzer.stop());
}

#[test]
fn a_crash_whose_edges_other_crashes_have_is_saved_all_the_same() {
    let workspace = Workspace::with_seed(b"an ordinary seed");
    workspace.write("recipes/notes.txt", "");
    let store = workspace.path("recipes");
    let variables = [("FUZZPILOT_RECIPE_STORE", store.to_str().unwrap())];
    let mut fuzzer = fuzz(&workspace, EARLY_BUG, &variables);
    let named = |part: &str| {
        Vec::from_iter((crashes(&workspace).into_iter()).filter(|name| name.contains(part)))
    };
    fuzzer.wait_until("both aborts", |_| named("sig:06").len() == 2);
    let recipe = json!({"fragments": ["GIF8"]});
    workspace.write("recipes/early.json", recipe.to_string());
    fuzzer.wait_until("the early bug", |_| !named("op:rescued").is_empty());
    assert_no_message(&fuzzer.stop());
    assert!(named("sig:08").is_empty(), "AFL++ itself must drop it");
    let file = workspace.path(&format!("out/default/crashes/{}", named("op:rescued")[0]));
    assert!(std::fs::read(file).unwrap().starts_with(b"GIF8"));
}

#[test]
fn afl_leaves_an_entry_of_ours_whose_mutants_are_all_slow() {
    let workspace = Workspace::with_seed(b"an ordinary seed");
    let slow = format!("GIF8{}", "z".repeat(2000));
    // Our own stage is kept away from the slow input, once it has run.
    let recipe = json!({"fragments": [slow], "operators": {"bit_flip": 1}});
    workspace.write("recipes/slow.json", recipe.to_string());
    let store = workspace.path("recipes");
    let variables = [
        ("FUZZPILOT_RECIPE_STORE", store.to_str().unwrap()),
        (
            "FUZZPILOT_LEARN",
            "-follow_finds,-splicing,-syntax,-layouts",
        ),
    ];
    let mut fuzzer = fuzz(&workspace, SLOW_START, &variables);
    fuzzer.wait_for_find(&slow);
    // The trimmer alone would take five minutes, and no visit would end meanwhile.
    fuzzer.wait_until("the visit to end", |fuzzer| {
        let output = fuzzer.output();
        let rest = output.split_once("Fuzzing test case #1 ");
        rest.is_some_and(|(_, rest)| rest.contains("Fuzzing test case"))
    });
    assert_no_message(&fuzzer.stop());
    assert!(
        fuzzer.instance.has_our_find(&slow),
        "the entry must stay whole"
    );
}
