//! `fpctl analyze`.

use crate::support::*;
use fuzzpilot_engine::packs::Pack;
use serde_json::{Value, json};
use std::fs;

/// Notes its environment, and calls `guarded` only for one word.
const GATED: &str = r#"
#include <stdio.h>
#include <string.h>
extern char **environ;
void guarded(const char *line) { if (strstr(line, "treasure")) puts(line); }
int main(void) {
  char line[64] = "";
  FILE *notes = fopen("environment", "w");
  for (char **variable = environ; *variable; variable++) fprintf(notes, "%s\n", *variable);
  fclose(notes);
  fgets(line, sizeof line, stdin);
  while (line[0] == 'H') {}
  if (line[0] == 'C') __builtin_trap();
  if (strstr(line, "sesame")) guarded(line);
  return 0;
}"#;

fn with_gated_target() -> Workspace {
    let workspace = Workspace::new();
    workspace.write("gated.c", GATED);
    workspace.compile("afl-clang-fast -O0 gated.c", "gated");
    workspace
}

fn analyze(workspace: &Workspace, arguments: &str) -> Value {
    succeed_with_json(&mut workspace.fpctl(&format!("analyze --json {arguments}")))
}

fn holds(list: &Value, item: &str) -> bool {
    list.as_array().unwrap().contains(&item.into())
}

fn frontier_names(analysis: &Value) -> Value {
    let functions = analysis["frontier"].as_array().unwrap().iter();
    functions.map(|function| function["name"].clone()).collect()
}

fn fuzz_plainly(workspace: &Workspace, arguments: &str) {
    succeed(&mut workspace.plain_afl_fuzz(&format!("-o out -E 1 {arguments}")));
}

#[test]
fn the_frontier_follows_the_seeds_even_if_some_crash_or_hang() {
    let workspace = with_gated_target();
    let analysis = analyze(&workspace, "-i seeds -- ./gated");
    assert!(holds(&analysis["words"], "sesame") && holds(&analysis["words"], "treasure"));
    assert_eq!(frontier_names(&analysis), json!(["main"]));
    assert_eq!(
        analysis["frontier"][0]["unreached_callees"],
        json!(["guarded"])
    );
    let screen = succeed(&mut workspace.fpctl("analyze -i seeds -- gated"));
    assert!(
        screen.contains("Frontier   main: ") && screen.contains("never calls guarded"),
        "{screen}"
    );

    for (name, seed) in [("more/open", "sesame"), ("x", "Crash"), ("y", "Hang")] {
        workspace.write(&format!("seeds/{name}"), seed);
    }
    let settings = "target: {binary: gated, input_dir: seeds, timeout_ms: 1000}";
    workspace.write("config.yaml", settings);
    let analysis = analyze(&workspace, "--config config.yaml");
    assert!(holds(&frontier_names(&analysis), "guarded"), "{analysis}");
}

#[test]
fn the_target_gets_no_mutator_and_no_key() {
    let workspace = with_gated_target();
    workspace.link_outside("environment");
    workspace.write(
        "config.yaml",
        "model:\n  api_key_env: MY_KEY\nafl:\n  base_env: {MINE: kept}\n",
    );
    succeed(
        workspace
            .fpctl("analyze --config config.yaml -i seeds -- ./gated")
            .envs([
                ("FUZZPILOT_MODEL_API_KEY", "secret-1"),
                ("MY_KEY", "secret-2"),
                ("AFL_CUSTOM_MUTATOR_LIBRARY", "secret.so"),
            ]),
    );
    let environment = workspace.read("environment");
    assert!(
        environment.contains("MINE=kept") && !environment.contains("secret"),
        "{environment}"
    );
}

#[test]
fn seeds_give_the_format_and_the_layout() {
    let workspace = Workspace::with_target();
    let images = Pack::named("png").unwrap().recipe().unwrap().fragments;
    for (number, image) in images.iter().take(3).enumerate() {
        workspace.write(&format!("images/{number}"), &**image);
    }
    let analysis = analyze(&workspace, "-i images -- ./target @@");
    assert_eq!(
        json!([analysis["formats"][0], analysis["seeds_read"]]),
        json!(["png", 3])
    );
    assert_eq!(
        analysis["layout"]["records"]["checksums"][0]["kind"],
        "crc32"
    );
}

#[test]
fn an_output_folder_is_enough_and_joins_the_instances_of_one_target() {
    let workspace = with_gated_target();
    workspace.write("open/seed", "sesame");
    fuzz_plainly(&workspace, "-S a -i seeds -- ./gated");
    fuzz_plainly(
        &workspace,
        &format!("-S other -i seeds -- {}", quoted(Fixture::Target.path())),
    );
    let first = analyze(&workspace, "out");
    assert_eq!(frontier_names(&first), json!(["main"]));
    let stats = workspace.read("out/a/fuzzer_stats");
    assert!(
        stats.contains(&format!("edges_found       : {}\n", first["reached_edges"])),
        "{stats}"
    );

    fuzz_plainly(&workspace, "-S b -i open -- ./gated");
    let joined = analyze(&workspace, "out");
    assert!(holds(&frontier_names(&joined), "guarded"), "{joined}");

    fs::rename(workspace.path("gated"), workspace.path("moved")).unwrap();
    fs::remove_dir_all(workspace.path("out/other")).unwrap();
    fail_with(
        &mut workspace.fpctl("analyze out"),
        &["cannot find the target", "-- ./target"],
    );
    assert_eq!(
        analyze(&workspace, "out -- ./moved")["frontier"],
        joined["frontier"]
    );
}

#[test]
fn without_coverage_the_words_are_given_with_the_reason() {
    let workspace = Workspace::with_target();
    let analysis = analyze(&workspace, "-- ./target");
    assert!(holds(&analysis["words"], "chestnut"));
    assert_eq!(
        analysis["notes"],
        json!(["no frontier: it takes seeds: name their folder with -i"])
    );

    workspace.write("plain.c", GATED);
    workspace.compile("cc plain.c", "plain");
    let analysis = analyze(&workspace, "-i seeds -- ./plain");
    assert!(
        holds(&analysis["words"], "sesame") && analysis["notes"].to_string().contains("instrument")
    );
    assert!(!workspace.path("environment").exists());
}

#[test]
fn a_target_that_cannot_start_is_named_with_afl_showmaps_reason() {
    let workspace = Workspace::new();
    let source =
        "__attribute__((constructor(0))) void fail(void) { __builtin_trap(); } int main(void) {}";
    workspace.write("broken.c", source);
    workspace.compile("afl-clang-fast broken.c", "broken");
    let notes = analyze(&workspace, "-i seeds -- ./broken")["notes"].to_string();
    assert!(notes.contains("afl-showmap failed (Fork server"), "{notes}");
}

#[test]
fn each_mistake_gives_one_message() {
    let workspace = Workspace::with_target();
    fs::create_dir(workspace.path("empty")).unwrap();
    for (arguments, cause) in [
        ("", "no target is given"),
        ("-- ./absent", "there is no target"),
        ("-- seeds/seed", "neither an ELF file nor a script"),
        ("-i empty -- ./target", "there are no seeds"),
        ("./target", "fpctl analyze -- ./target"),
        ("empty", "afl-fuzz"),
    ] {
        fail_with(
            &mut workspace.fpctl(&format!("analyze {arguments}")),
            &[cause],
        );
    }
}
