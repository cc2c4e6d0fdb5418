//! `fpctl recipe preview`.

use crate::support::*;
use fuzzpilot_engine::MAX_INPUT;
use fuzzpilot_engine::blob::Blob;
use fuzzpilot_engine::packs::Pack;
use serde::Deserialize;

#[derive(Deserialize)]
struct Mutation {
    operator: String,
    changes: Vec<Change>,
}

#[derive(Deserialize)]
struct Change {
    at: usize,
    removed: Blob,
    inserted: Blob,
}

fn with_recipe(json: &str, input: impl AsRef<[u8]>) -> Workspace {
    let workspace = Workspace::new();
    workspace.write("a.json", json);
    workspace.write("input", input);
    workspace
}

fn mutations(workspace: &Workspace, arguments: &str) -> Vec<Mutation> {
    let lines = succeed(&mut workspace.fpctl(&format!("recipe preview {arguments} --json")));
    lines
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[test]
fn shows_the_operator_and_the_change_in_its_line() {
    let recipe = r#"{"tokens": ["OVER"], "operators": {"replace_word": 1}}"#;
    let workspace = with_recipe(recipe, "(\n'' + word;\n)\n");
    let shown = succeed(&mut workspace.fpctl("recipe preview a.json input --count 20"));
    assert!(shown.starts_with("1. replace_word\n"), "{shown}");
    assert!(shown.contains("\n20. replace_word\n") && !shown.contains("21."));
    assert!(
        shown.contains("   at 7: '' + [-word-]{+OVER+};\n"),
        "{shown}"
    );
}

#[test]
fn the_seed_decides_the_mutations() {
    let workspace = with_recipe("{}", "SELECT a FROM t;");
    let run =
        |seed| succeed(&mut workspace.fpctl(&format!("recipe preview sql input --seed {seed}")));
    let first = run(1);
    assert!(first == run(1) && first != run(2));
}

#[test]
fn changes_quote_the_input_and_spare_protected_bytes() {
    let input = "HEADER: one two three 4 five";
    let recipe = r#"{"tokens": ["x"], "fragments": ["HEADER: six"], "protect": [[0, 7]]}"#;
    let mutations = mutations(&with_recipe(recipe, input), "a.json input --count 100");
    assert_eq!(mutations.len(), 100);
    for Mutation { operator, changes } in mutations {
        assert!(operator != "fragment" && !changes.is_empty());
        for Change {
            at,
            removed,
            inserted,
        } in changes
        {
            assert!(at >= 7 && input.as_bytes()[at..].starts_with(&removed) && removed != inserted);
        }
    }
}

#[test]
fn binary_changes_are_in_hex_and_text_sends_no_escape_sequence() {
    let image = Pack::named("png")
        .unwrap()
        .recipe()
        .unwrap()
        .fragments
        .remove(0);
    let workspace = with_recipe(
        r#"{"tokens": ["\u001b[2J"], "operators": {"insert_token": 1}}"#,
        &*image,
    );
    let preview = |file| succeed(&mut workspace.fpctl(&format!("recipe preview a.json {file}")));
    assert!(preview("input").contains("1b 5b 32 4a"));
    let text = preview("seeds/seed");
    assert!(text.contains(r"\x1b[2J") && !text.contains('\x1b'));
    let edits = mutations(&workspace, "png input");
    assert!(edits.iter().any(|edit| edit.operator.ends_with("_record")));
}

#[test]
fn says_why_there_is_nothing_to_show() {
    let workspace = with_recipe(
        r#"{"applies_to": {"contains": "SELECT", "seed_id": 4}}"#,
        "SELECT 1",
    );
    assert_eq!(mutations(&workspace, "a.json input").len(), 10);
    let preview = |file| workspace.fpctl(&format!("recipe preview a.json {file}"));
    fail_with(
        &mut preview("seeds/seed"),
        &["does not meet its applies_to"],
    );
    fail_with(&mut preview("absent"), &["cannot read absent"]);
    workspace.write("large", vec![b'a'; MAX_INPUT + 1]);
    fail_with(&mut preview("large"), &["larger than 1 MiB"]);
}
