//! Execution chooses the packs, and a slow target's time is not spent on what finds nothing.

use super::*;
use serde_json::json;

/// Reads a format of its own, and GIF, whose signature it knows only by a hash.
const TWO_FORMATS: &str = r#"
#include <unistd.h>
static volatile int sink;
#define STEP(n) if (size > (n) % 8) sink += (n); else sink--;
#define STEPS(n) STEP(n) STEP(n + 1) STEP(n + 2) STEP(n + 3) STEP(n + 4) STEP(n + 5)
int main(void) {
  unsigned char in[64] = {0};
  long size = read(0, in, sizeof in);
  unsigned hash = ((in[0] * 131u + in[1]) * 131u + in[2]) * 131u + in[3];
  if (hash == 160876440u) { STEPS(0) STEPS(6) STEPS(12) STEPS(18) STEPS(24) STEPS(30) }
  return 0;
}
"#;

/// Accepts only lines like `set true = [a, b]`, which hold words that the JSON pack looks for.
const SETTINGS: &str = r#"
#include <stdio.h>
#include <string.h>
static volatile int errors;
static void refuse(void) { errors++; }
int main(void) {
  char line[256], name[32];
  while (fgets(line, sizeof line, stdin)) {
    if (sscanf(line, "set %31[a-z] = ", name) != 1) return refuse(), 0;
    if (strpbrk(line, "<)")) return refuse(), 0;
  }
  return 0;
}
"#;

const SLOW: &str = "#include <unistd.h>\nint main(void) { usleep(30000); return 0; }";

fn fuzz(workspace: &Workspace, source: &str, variables: &[(&str, &str)]) -> Fuzzer {
    workspace.write("target.c", source);
    let target = workspace.path("own-target");
    workspace.compile("afl-clang-fast -w -O0 target.c", &target);
    let mut command = workspace.afl_fuzz(&[], &target);
    workspace.start(command.envs(variables.iter().copied()))
}

#[test]
fn a_pack_that_no_seed_shows_goes_live_if_it_opens_code() {
    let workspace = Workspace::with_seed(b"\0\x01\x02\x03 our own format");
    let mut fuzzer = fuzz(&workspace, TWO_FORMATS, &[]);
    fuzzer.wait_for_recipe("gif");
    assert_no_message(&fuzzer.stop());
    assert!(!fuzzer.instance.has_gone_live("png"));
}

#[test]
fn a_pack_whose_fragments_the_target_refuses_is_dropped() {
    let seed = "set true = {\"a\": [null, false]}\nset false = {\"b\": [true, \"c\"]}\n";
    let workspace = Workspace::with_seed(seed.as_bytes());
    let mut fuzzer = fuzz(&workspace, SETTINGS, &[]);
    fuzzer.wait_for_recipe("json");
    fuzzer.wait_until("the pack to be dropped", |fuzzer| {
        let events = fuzzer.instance.events_or_empty("recipe_removed");
        events.iter().any(|event| event["recipe"] == "json")
    });
    assert_no_message(&fuzzer.stop());
    assert_ne!(fuzzer.instance.events("error_paths")[0]["edges"], json!([]));
}

#[test]
fn on_a_slow_target_barren_fragments_leave_afl_its_turn() {
    let workspace = Workspace::with_seed(b"select 1;");
    let mut fuzzer = fuzz(&workspace, SLOW, &[("FUZZPILOT_PACKS", "sql,lua,xml")]);
    // Yields are reported between visits, so the first report shows how long ours went on.
    fuzzer.wait_until("a visit to end", |fuzzer| fuzzer.instance.execs_of("%") > 0);
    let execs = fuzzer.instance.execs_of("%");
    assert_no_message(&fuzzer.stop());
    assert!(execs < 100, "{execs}");
}
