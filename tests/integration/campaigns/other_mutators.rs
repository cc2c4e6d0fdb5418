//! Campaigns that load a post-processor of the user's beside our library.

use super::planning::BRISK;
use super::*;
use serde_json::json;

fn fuzz_framed(workspace: &Workspace, is_ours_first: bool, variables: &[(&str, &str)]) -> Fuzzer {
    let source = |name: &str| {
        let root = env!("CARGO_MANIFEST_DIR");
        quoted(format!("{root}/tests/integration/campaigns/{name}"))
    };
    let theirs = build_once(&format!("cc -shared -fPIC {}", source("post_processor.c")));
    let target = build_once(&format!("afl-clang-fast -O0 {}", source("framed.c")));
    let mut list = [theirs, library()].map(|path| path.display().to_string());
    if is_ours_first {
        list.reverse();
    }
    let mut command = workspace.afl_fuzz(&[], target);
    command.env("AFL_CUSTOM_MUTATOR_LIBRARY", list.join(";"));
    workspace.start(command.envs(variables.iter().copied()))
}

#[test]
fn long_outputs_beside_a_post_processor_harm_neither_afl_fuzz_nor_the_target() {
    for is_ours_first in [true, false] {
        let workspace = Workspace::with_store();
        let fragments = Vec::from_iter((0..16).map(|power| "(".repeat(1 << power)));
        workspace.write(
            "store/long.json",
            json!({"fragments": fragments}).to_string(),
        );
        let mut fuzzer = fuzz_framed(&workspace, is_ours_first, &[]);
        fuzzer.wait_until("the recipe's turn", |fuzzer| {
            fuzzer.instance.execs_of("long") > 100
        });
        assert_no_message(&fuzzer.stop());
        assert!(workspace.list("out/default/crashes").is_empty());
    }
}

#[test]
fn trials_and_the_record_have_the_post_processor_too() {
    let workspace = Workspace::with_store();
    workspace.write("config.yaml", "micro_campaign: {num_candidates: 1}");
    let variables = [
        BRISK[0],
        ("FUZZPILOT_MICRO_BUDGET_SEC", "0.2"),
        ("FUZZPILOT_CONFIG", "config.yaml"),
    ];
    let mut fuzzer = fuzz_framed(&workspace, true, &variables);
    fuzzer.wait_for_events("trial", 1);
    assert_no_message(&fuzzer.stop());
    assert!(!fuzzer.instance.record_file("trial_faults/crashes").exists());
    let line = fuzzer.instance.metadata()["command_line"].to_string();
    assert!(line.contains("libfuzzpilot.so;/"), "{line}");
}
