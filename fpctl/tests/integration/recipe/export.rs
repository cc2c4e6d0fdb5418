//! `fpctl recipe export`, and the campaign that starts from its files.

use crate::support::*;
use serde_json::{Value, json};

const RECORD: &str = "out/default/fuzzpilot";

/// A finished campaign whose queue has a find with the word that only a recipe can supply.
fn campaign() -> Workspace {
    let workspace = Workspace::with_target();
    let recipe = json!({"fragments": ["a quokkazu"]});
    workspace.write("store/mine.json", recipe.to_string());
    fuzz_until(&workspace, "store", "out", "fp:mine:");
    workspace
}

fn fuzz_until(workspace: &Workspace, store: &str, out: &str, label: &str) {
    let mut command = workspace.fpctl(&format!(
        "run -i seeds -o {out} --afl '-t 5000' -- ./target"
    ));
    let mut running = Running::start(command.env("FUZZPILOT_RECIPE_STORE", store));
    let queue = format!("{out}/default/queue");
    running.wait_until(label, |_| {
        workspace.list_or_empty(&queue).iter().any(|name| {
            let content = || workspace.read_or_empty(&format!("{queue}/{name}"));
            name.contains(label) && content().contains("quokkazu")
        })
    });
    running.interrupt();
}

fn edge_finds_of(workspace: &Workspace, out: &str, source: &str) -> Option<u64> {
    let status = succeed_with_json(&mut workspace.fpctl(&format!("status --json {out}")));
    let mut sources = status["sources"].as_array().unwrap().iter();
    sources.find(|sum| sum["source"] == source)?["edge_finds"].as_u64()
}

#[test]
fn the_next_campaign_starts_from_an_export_and_credits_it() {
    let workspace = campaign();
    assert!(edge_finds_of(&workspace, "out", "user") > Some(0));
    let printed = succeed(&mut workspace.fpctl("recipe export out -o kept"));
    assert_holds(&printed, &["kept/learned-inputs.json: ", "fragments"]);
    succeed(&mut workspace.fpctl("recipe check kept"));
    let names = workspace.list("kept");
    assert!(names.iter().all(|name| name.starts_with("learned-")));
    assert!(!names.contains(&"learned-binary.json".to_owned()));

    let first = workspace.read("kept/learned-inputs.json");
    fail_with(
        &mut workspace.fpctl("recipe export out -o kept"),
        &["exists", "--overwrite"],
    );
    succeed(&mut workspace.fpctl("recipe export out -o kept --overwrite"));
    assert_eq!(workspace.read("kept/learned-inputs.json"), first);

    fuzz_until(&workspace, "kept", "next", "fp:learned-inputs:");
    assert!(edge_finds_of(&workspace, "next", "exported") > Some(0));
    assert_holds(
        &succeed(&mut workspace.fpctl("status next")),
        &["Sources", "exported", "Effect"],
    );
    let report = workspace.read("next/default/fuzzpilot/report.md");
    assert_holds(&report, &["## Finds by source", "| exported |"]);
}

#[test]
fn an_export_holds_no_harmful_word_and_nothing_that_fits_only_its_campaign() {
    let workspace = campaign();
    let write = |name: &str, recipe: Value| {
        workspace.write(&format!("{RECORD}/{name}.json"), recipe.to_string());
    };
    let tokens = ["popen", "harmless"];
    write("learned_recipes/source", json!({"tokens": tokens}));
    write(
        "promoted_recipes/won",
        json!({"tokens": tokens, "ttl_sec": 5}),
    );
    let one_entry = json!({"seed_hash": "0123456789abcdef"});
    write("promoted_recipes/narrow", json!({"applies_to": one_entry}));
    workspace.write(&format!("{RECORD}/learned_recipes/torn.json"), "{");
    workspace.write("out/default/queue/id:009999,op:havoc,+cov", "popen(x)");

    let output = exit_with(0, &mut workspace.fpctl("recipe export out -o kept"));
    assert_holds(&text(&output.stderr), &["torn.json", "1 for harmful words"]);
    workspace.assert_no_file_holds("kept", "popen");
    for name in ["learned-source", "learned-won"] {
        let expected = json!({"version": 1, "name": name, "tokens": ["harmless"]});
        assert_eq!(workspace.read_json(&format!("kept/{name}.json")), expected);
    }
    assert!(!workspace.path("kept/learned-narrow.json").exists());
}

#[test]
fn a_folder_that_is_no_campaign_is_refused() {
    let workspace = Workspace::new();
    let mut command = workspace.fpctl("recipe export seeds -o kept");
    fail_with(&mut command, &["no AFL++ instance"]);
    assert!(!workspace.path("kept").exists());
}
