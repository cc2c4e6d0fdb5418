//! Which recipe and operator a call goes to before anything is found.

use super::mutators::{mutator, playbook, recipes_used, share};
use fuzzpilot_engine::MAX_INPUT;
use fuzzpilot_engine::mutator::Mutator;
use serde_json::json;

#[test]
fn contains_selects_by_content() {
    let picky = json!({"name": "picky", "applies_to": {"contains": {"hex": "ff 41"}}});
    let mut mutator = mutator(&[json!({"name": "any"}), picky]);
    assert_eq!(
        recipes_used(&mut mutator, b"one \xffA two"),
        ["any", "picky"]
    );
    assert_eq!(recipes_used(&mut mutator, b"one \xff A two"), ["any"]);
}

#[test]
fn seed_id_selects_a_queue_entry() {
    let mut mutator = mutator(&[json!({"applies_to": {"seed_id": 7}})]);
    for (id, applies) in [
        (Some(7), true),
        (Some(8), false),
        (None, false),
        (Some(7), true),
    ] {
        mutator.begin_visit(b"input", id);
        assert_eq!(
            mutator.mutate(b"input", b"", MAX_INPUT).is_some(),
            applies,
            "{id:?}"
        );
    }
}

#[test]
fn seed_hash_selects_by_the_documented_hash() {
    // FNV-1a of "hello" from the basis 1469598103934665603, worked out in Python.
    for hash in ["005a0d15131ec7a1", "005A0D15131EC7A1"] {
        let mut mutator = mutator(&[json!({"applies_to": {"seed_hash": hash}})]);
        assert!(mutator.mutate(b"hello", b"", MAX_INPUT).is_some());
        assert!(mutator.mutate(b"hellp", b"", MAX_INPUT).is_none());
    }
}

#[test]
fn every_condition_must_hold() {
    let mut mutator = mutator(&[json!({"applies_to": {"seed_id": 7, "contains": "key"}})]);
    for (input, id, applies) in [
        (b"a key", 7, true),
        (b"a key", 8, false),
        (b"a kex", 7, false),
    ] {
        mutator.begin_visit(input, Some(id));
        assert_eq!(mutator.mutate(input, b"", MAX_INPUT).is_some(), applies);
    }
}

#[test]
fn priority_is_the_starting_share() {
    let share_at = |priority: u32| {
        let recipes = [
            json!({"name": "a", "priority": priority}),
            json!({"name": "b", "priority": 20}),
        ];
        let playbook = playbook(&recipes);
        mean_starting_share(&playbook, "a")
    };
    let (low, equal, high) = (share_at(2), share_at(20), share_at(100));
    assert!(
        low < 0.3 && (0.35..0.65).contains(&equal) && high > 0.65,
        "{low} {equal} {high}"
    );
}

#[test]
fn operator_weights_are_starting_shares_and_zero_is_never() {
    let recipes = [json!({"operators": {"bit_flip": 9, "arith": 1, "splice": 0}})];
    let playbook = playbook(&recipes);
    let [heavy, light, zero] =
        ["bit_flip", "arith", "splice"].map(|name| mean_starting_share(&playbook, name));
    assert!(
        heavy > 0.65 && light > 0.0 && zero == 0.0,
        "{heavy} {light} {zero}"
    );
    assert!(heavy + light > 0.999);
}

/// Over many mutators, since each one's first plan is a single random draw.
fn mean_starting_share(playbook: &[u32], name: &str) -> f64 {
    let shares = (0..60).map(|seed| {
        let mut mutator = Mutator::new(seed);
        mutator.load(playbook);
        share(&mut mutator, name, 20)
    });
    shares.sum::<f64>() / 60.0
}
