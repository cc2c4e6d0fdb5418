//! Each fragment runs once, unchanged.

use super::mutators::{mutator, playbook, step};
use fuzzpilot_engine::mutator::Mutator;
use serde_json::{Value, json};

fn recipe(name: &str, fragments: &[&str]) -> Value {
    json!({"name": name, "fragments": fragments, "operators": {"bit_flip": 1}})
}

fn fragments_run(mutator: &mut Mutator, input: &[u8]) -> Vec<String> {
    let mut run = Vec::new();
    for _ in 0..500 {
        if step(mutator, input).is_some_and(|(_, operator)| operator == "fragment") {
            run.push(String::from_utf8(mutator.output().to_vec()).unwrap());
        }
    }
    run
}

#[test]
fn each_runs_once_across_recipes_and_inputs() {
    let mut mutator = mutator(&[recipe("a", &["one", "two"]), recipe("b", &["two", "three"])]);
    assert!(mutator.begin_visit(b"input", None) >= 3);
    assert_eq!(
        fragments_run(&mut mutator, b"input"),
        ["one", "two", "three"]
    );
    assert_eq!(mutator.begin_visit(b"another", None), 0);
    assert!(fragments_run(&mut mutator, b"another").is_empty());
}

#[test]
fn after_an_edit_only_the_new_ones_run() {
    let mut mutator = mutator(&[recipe("a", &["one", "two"])]);
    assert_eq!(fragments_run(&mut mutator, b"input"), ["one", "two"]);
    let edited = playbook(&[recipe("a", &["zero", "two", "one", "three"])]);
    mutator.load(&edited);
    assert_eq!(fragments_run(&mut mutator, b"input"), ["zero", "three"]);
    mutator.load(&edited);
    assert!(fragments_run(&mut mutator, b"input").is_empty());
}

#[test]
fn an_edit_that_only_splits_a_fragment_runs_the_halves() {
    let mut mutator = mutator(&[recipe("a", &["one;two;"])]);
    assert_eq!(fragments_run(&mut mutator, b"input"), ["one;two;"]);
    mutator.load(&playbook(&[recipe("a", &["one;", "two;"])]));
    assert_eq!(fragments_run(&mut mutator, b"input"), ["one;", "two;"]);
}

#[test]
fn they_wait_for_an_input_that_the_recipe_applies_to() {
    let mut picky = recipe("a", &["one"]);
    picky["applies_to"] = json!({"contains": "key"});
    let mut mutator = mutator(&[picky]);
    assert!(fragments_run(&mut mutator, b"input").is_empty());
    assert_eq!(fragments_run(&mut mutator, b"a key"), ["one"]);
}
