//! What lasts from one launch to the next, and what a launch leaves for other tools.

use super::*;

const OWN: &str = "launch notes --harnesses own --time 1s -j 1 --corpus corpus --json";

#[test]
fn the_corpus_lasts_and_only_a_new_bug_fails_the_gate() {
    let workspace = with_notes();
    workspace.write("notes/fuzz/parse.c", HARNESS.replace("MORE", ""));
    let broken = workspace.read("notes/notes.c");
    workspace.write("notes/notes.c", broken.replace("size == 777", "0"));
    commit_all(&workspace, "notes", "Sound");
    workspace.write("notes/notes.c", broken);
    commit_all(&workspace, "notes", "Broken");
    workspace.write("corpus/parse/mine", "notes:my own");
    workspace.write("none.json", "\u{feff}{\"bugs\": []}\r\n");
    let gate = |flags: &str| workspace.fpctl(&format!("{OWN} --fail-on-new {flags}"));
    fail_with(
        &mut gate("-o out --baseline notes/notes.c"),
        &["must be an earlier launch.json"],
    );
    succeed(&mut workspace.fpctl(&format!("{OWN} -o out -i seeds")));
    let corpus = files_under(&workspace.path("corpus/parse"));
    assert!(
        corpus.len() > 2 && workspace.path("corpus/parse/mine").exists(),
        "{corpus:?}"
    );

    // The campaign has begun, so this seed must be added to its queue.
    workspace.write("more/overflow", format!("notes:{}", "a".repeat(777)));
    succeed(
        workspace
            .command("zip")
            .args(["-qj", "more.zip", "more/overflow"]),
    );
    exit_with(3, &mut gate("-o out -i more.zip --baseline none.json"));
    workspace.write("corpus/for-all", "notes:shared");
    let summary = succeed_with_json(&mut gate("-o fresh --baseline out/launch.json"));
    assert_eq!(
        summary["baseline"]["known"][0]["id"],
        summary["bugs"][0]["id"]
    );
    let seeds = files_under(&workspace.path("fresh/seeds/parse"));
    for wanted in ["notes:my own", "notes:shared"] {
        assert!(seeds.values().any(|it| it == wanted.as_bytes()), "{wanted}");
    }

    let mut other = workspace
        .fpctl("launch notes -o other --harnesses own --no-fuzzing --baseline out/launch.json");
    assert_holds(&succeed(&mut other), &["In the baseline, but not seen"]);

    let table =
        succeed_with_json(&mut workspace.fpctl("commits out/campaigns/parse --range HEAD --json"));
    let results = [0, 1].map(|at| &table["bugs"][0]["cells"][at]["result"]);
    assert_eq!(results, ["pass", "same-bug"], "{table:#}");
}

#[test]
fn the_exported_script_builds_under_oss_fuzzs_variables_without_the_launch() {
    let workspace = with_notes();
    workspace.write(
        "notes/spare.c",
        "#include \"made.h\"\nint spare(void) { return MADE; }\n",
    );
    workspace.write(
        "notes/Makefile",
        format!("{MAKEFILE}spare.o: made.h\nmade.h:\n\techo '#define MADE 1' > $@\n"),
    );
    succeed(&mut workspace.fpctl("launch notes -o 'first out' --no-fuzzing"));
    let script = r#"mv 'first out/oss-fuzz' src; rm -r 'first out'; mkdir out work
        export SRC=$PWD/src OUT=$PWD/out WORK=$PWD/work CC=clang CXX=clang++ FUZZING_ENGINE=libfuzzer
        export CFLAGS=-fsanitize=fuzzer-no-link LIB_FUZZING_ENGINE=-fsanitize=fuzzer
        cd notes; "$SRC/build.sh"; nm "$WORK/objects/library.a"; "$OUT/notes_parse_generated" -runs=10"#;
    assert_holds(
        &succeed(workspace.command("sh").args(["-ec", script])),
        &["T spare"],
    );
    assert!(
        workspace
            .path("out/notes_parse_generated_seed_corpus.zip")
            .exists()
    );
}

const MUTATOR: &str = r#"#include <string.h>
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
  LLVMFuzzerMutate(data, size, max_size);
  memcpy(memset(data, 'a', 783), "notes:", 6);
  notes_free(notes_parse("notes:the library is linked", 27));
  return 783;
}
"#;

#[test]
fn a_harnesss_own_mutator_takes_part_and_a_later_round_adds_what_was_not_reached() {
    let workspace = with_notes();
    workspace.write("notes/fuzz/parse.c", HARNESS.replace("MORE", "") + MUTATOR);
    workspace.write("out/.fpctl-launch", "");
    workspace.write("out/harnesses/kept.c", HARNESS.replace("MORE", ""));
    let mut launch =
        Running::start(&mut workspace.fpctl("launch notes -o out --harnesses own --time 2m -j 1"));
    launch.wait_until("the mutator's crash", |_| {
        let crashes = workspace.list_or_empty("out/campaigns/parse/default/crashes");
        crashes.iter().any(|name| name.contains("parse_mutator"))
    });
    assert_eq!(launch.interrupt(), Some(130));
    assert_holds(&workspace.read("out/report.md"), &["incomplete"]);

    succeed(&mut workspace.fpctl("launch notes -o out --harnesses generated --time 1s -j 1"));
    succeed(&mut workspace.fpctl("launch notes -o out --harnesses generated --no-fuzzing"));
    let harnesses = files_under(&workspace.path("out/harnesses"));
    let code = String::from_iter(harnesses.values().map(|it| text(it)));
    assert_holds(&code, &["notes_print(", "notes_longest("]);
}

#[test]
fn the_corpus_carries_generated_harnesses_to_a_new_folder() {
    let workspace = with_notes();
    workspace.write("corpus/.harnesses/edited.c", HARNESS.replace("MORE", ""));
    workspace.write("corpus/.harnesses/spare.c", HARNESS.replace("MORE", ""));
    let mut launch = workspace.fpctl("launch notes -o out --corpus corpus --no-fuzzing");
    succeed(&mut launch);
    assert_eq!(workspace.list("out/harnesses"), ["edited.c", "spare.c"]);
    std::fs::remove_file(workspace.path("out/harnesses/spare.c")).unwrap();
    succeed(&mut launch);
    assert_eq!(workspace.list("corpus/.harnesses"), ["edited.c"]);
}

#[test]
fn the_examples_use_only_flags_that_exist() {
    let help = succeed(&mut Workspace::new().fpctl("launch --help"));
    for example in [
        include_str!("../../../../examples/nightly/fuzz.yml"),
        include_str!("../../../../examples/nightly/fuzzpilot@.service"),
    ] {
        let (_, rest) = example.split_once("fpctl launch ").unwrap();
        let command = rest.replace("\\\n", "");
        let words = command.lines().next().unwrap().split(' ');
        let flags = Vec::from_iter(words.filter(|word| word.starts_with("--")));
        assert!(flags.len() > 1);
        assert_holds(&help, &flags);
    }
}
