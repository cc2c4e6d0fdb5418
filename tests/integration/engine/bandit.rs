//! Calls go to what finds things, and a seed decides everything.

use super::mutators::{mutator, outputs, playbook, share, step};
use crate::fitting::TEXT;
use fuzzpilot_engine::mutator::Mutator;
use fuzzpilot_engine::packs::Pack;
use serde_json::{Value, json};

fn pack(name: &str) -> Value {
    serde_json::from_str(Pack::named(name).unwrap().json).unwrap()
}

/// Every 50th output of the recipe or operator `paying` has a new edge.
fn train(mutator: &mut Mutator, paying: &str, calls: usize) {
    let mut outputs = 0_u32;
    for _ in 0..calls {
        if step(mutator, TEXT.as_bytes())
            .is_some_and(|(recipe, operator)| recipe == paying || operator == paying)
        {
            outputs += 1;
            if outputs.is_multiple_of(50) {
                mutator.report_find(1);
            }
        }
    }
}

#[test]
fn calls_shift_to_the_rewarded_recipe_and_stay_there_after_a_swap() {
    let recipes = ["a", "b"].map(|name| json!({"name": name}));
    for paying in ["a", "b"] {
        let mut mutator = mutator(&recipes);
        train(&mut mutator, paying, 8000);
        assert!(share(&mut mutator, paying, 2000) > 0.8);
        mutator.load(&playbook(&[
            recipes[0].clone(),
            recipes[1].clone(),
            json!({"name": "0", "priority": 1}),
        ]));
        assert!(share(&mut mutator, paying, 2000) > 0.7);
    }
}

#[test]
fn calls_shift_to_the_rewarded_operator_against_its_weight() {
    let mut mutator = mutator(&[json!({"operators": {"bit_flip": 1, "arith": 4, "splice": 4}})]);
    train(&mut mutator, "bit_flip", 10_000);
    assert!(share(&mut mutator, "bit_flip", 2000) > 0.7);
}

#[test]
fn a_wrong_guess_starves_but_is_never_shut_out() {
    let mut mutator = mutator(&[json!({"name": "base"}), pack("csv")]);
    train(&mut mutator, "base", 10_000);
    let share = share(&mut mutator, "csv", 3000);
    assert!(share > 0.0 && share < 0.1, "{share}");
}

#[test]
fn the_same_seed_gives_the_same_mutations() {
    let run = |seed: u64| {
        let mut mutator = Mutator::new(seed);
        mutator.follow_finds();
        mutator.load(&playbook(&[json!({"name": "base"}), pack("json")]));
        train(&mut mutator, "json", 1000);
        outputs(&mut mutator, TEXT.as_bytes(), b"[1, 2]", 500)
    };
    let first = run(1);
    assert!(first == run(1) && first != run(2));
}
