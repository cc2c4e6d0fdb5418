//! `protect` and `focus`.

use super::mutators::{isolating, mutator, outputs};
use crate::fitting;
use fuzzpilot_engine::MAX_INPUT;
use fuzzpilot_engine::operators::Operator::{self, *};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};
use serde_json::json;
use std::cell::Cell;

fn runner(operator: Operator) -> TestRunner {
    TestRunner::new(ProptestConfig {
        cases: 12,
        rng_seed: RngSeed::Fixed(operator as u64),
        failure_persistence: None,
        ..ProptestConfig::default()
    })
}

fn range(last_start: usize) -> impl Strategy<Value = [usize; 2]> {
    (0..=last_start, 1..40_usize).prop_map(|(start, len)| [start, start + len])
}

#[test]
fn no_operator_changes_or_moves_a_protected_byte() {
    for &operator in Operator::ALL {
        let checked = Cell::new(0);
        let max_len = prop_oneof![3 => Just(MAX_INPUT), 1 => 1..300_usize];
        let damage = vec(any::<(prop::sample::Index, u8)>(), 0..3);
        let cases = (
            vec(range(300), 1..3),
            vec(range(300), 0..2),
            damage,
            max_len,
        );
        let outcome = runner(operator).run(&cases, |(protect, focus, damage, max_len)| {
            let (mut input, partner) = (fitting::input(operator), fitting::partner(operator));
            for (place, byte) in damage {
                *place.get_mut(&mut input) = byte;
            }
            // With its fragment, which must keep to the ranges too.
            let mut recipe = fitting::recipe(operator);
            (recipe["protect"], recipe["focus"]) = (json!(protect), json!(focus));
            let mut mutator = mutator(&[recipe]);
            for _ in 0..25 {
                let Some(output) = mutator.mutate(&input, &partner, max_len) else {
                    continue;
                };
                for at in protect
                    .iter()
                    .flat_map(|&[start, end]| start..end.min(input.len()))
                {
                    prop_assert_eq!(output.get(at), Some(&input[at]), "byte {}", at);
                }
                checked.set(checked.get() + 1);
            }
            Ok(())
        });
        outcome.unwrap_or_else(|failure| panic!("{operator}: {failure}"));
        assert!(
            checked.get() > 0 || operator == Fragment,
            "{operator} made nothing"
        );
    }
}

#[test]
fn only_fragments_that_agree_with_the_protected_bytes_run() {
    let recipe = json!({
        "operators": {"fragment": 1},
        "fragments": ["HEAD one", "head two", "HE", " HEAD"],
        "protect": [[0, 4]],
    });
    let outputs = outputs(&mut mutator(&[recipe]), b"HEAD body", b"", 100);
    assert!(!outputs.is_empty() && outputs.iter().all(|output| output == b"HEAD one"));
}

#[test]
fn byte_operators_stay_in_focus() {
    let operators = [
        BitFlip,
        OverwriteRange,
        Interesting,
        Arith,
        CloneBlock,
        DeleteBlock,
        InsertRun,
        Splice,
        InsertToken,
        OverwriteToken,
    ];
    for operator in operators {
        let cases = (vec(any::<u8>(), 100..200), range(99));
        let outcome = runner(operator).run(&cases, |(input, [start, end])| {
            let recipe = json!({"operators": {operator.name(): 1}, "tokens": ["TOKEN"], "focus": [[start, end]]});
            let outputs = outputs(&mut mutator(&[recipe]), &input, b"the partner", 50);
            prop_assert!(!outputs.is_empty());
            for output in outputs {
                let rest = output.strip_prefix(&input[..start]);
                prop_assert!(rest.is_some_and(|rest| rest.ends_with(&input[end.min(input.len())..])));
            }
            Ok(())
        });
        outcome.unwrap_or_else(|failure| panic!("{operator}: {failure}"));
    }
}

#[test]
fn a_text_operator_finds_a_focus_deep_in_a_long_input() {
    let input = "word ".repeat(20_000).into_bytes();
    let mut recipe = isolating(ReplaceWord);
    recipe["focus"] = json!([[90_000, 90_020]]);
    let mut mutator = mutator(&[recipe]);
    let outputs = outputs(&mut mutator, &input, b"", 20);
    assert!(!outputs.is_empty());
    assert!(
        outputs
            .iter()
            .all(|out| out.starts_with(&input[..90_000]) && out.ends_with(&input[90_020..]))
    );
}
