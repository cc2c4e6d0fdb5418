//! The operators that look for bugs make one fault each, and get their share of the calls.

use super::mutators::{isolating, mutator, outputs, step};
use super::operators::chunks;
use crate::fitting;
use fuzzpilot_engine::MAX_INPUT;
use fuzzpilot_engine::mutator::Mutator;
use fuzzpilot_engine::operators::Operator::{self, *};
use fuzzpilot_engine::recipe::Recipe;
use fuzzpilot_test_support::contains;
use serde_json::json;
use std::collections::{BTreeSet, HashSet};

fn made_by(operator: Operator, input: &[u8], calls: usize) -> HashSet<Vec<u8>> {
    let recipe = json!({
        "operators": {operator.name(): 1},
        "tokens": ["insert(_,_)", "clear()", "null"],
        "limits": [77],
    });
    let mut mutator = mutator(&[recipe]);
    let calls = (0..calls).filter_map(|_| Some(mutator.mutate(input, b"", 1000)?.to_vec()));
    calls.collect()
}

#[track_caller]
fn assert_makes(operator: Operator, input: &str, examples: &[&str]) {
    let made = made_by(operator, input.as_bytes(), 6000);
    for example in examples {
        assert!(made.contains(example.as_bytes()), "{operator}: {example}");
    }
}

#[test]
fn one_field_gets_a_boundary_value_in_its_own_byte_order() {
    let made = made_by(BreakField, b"HEAD\0\0\0\x05tail", 40_000);
    // Its neighbours' values, the input's size, the recipe's limit, and a product that overflows.
    for value in [0, 4, 6, 13, 78, 0x7fff_ffff, 0x4000_0000, u32::MAX] {
        let expected = [&b"HEAD"[..], &value.to_be_bytes(), b"tail"].concat();
        assert!(made.contains(&expected), "{value}");
    }
}

#[test]
fn inputs_end_early_at_every_byte_and_with_things_unfinished() {
    assert_makes(Truncate, "abcd", &["a", "ab", "abc"]);
    assert_eq!(made_by(Truncate, b"abcd", 100).len(), 3);
    assert_makes(
        CutText,
        "f('ab')",
        &["f(", "f('a", "f('ab\\", "f('ab\\u1", "f('a%')"],
    );
    assert_makes(OddCharacter, "f('ab')", &["f('ab\0')", "f('ßab')"]);
}

#[test]
fn tokens_lists_and_nests_grow_to_a_limit_and_just_past_it() {
    for count in [31, 32, 33, 76, 77, 78] {
        let name = "x".repeat(count);
        assert_makes(StretchToken, "x = x", &[&format!("{name} = {name}")]);
        let numbered: String = (0..count).map(|number| format!("x{number},")).collect();
        assert_makes(MultiplySpan, "(x)", &[&format!("({numbered}x)")]);
        let nested = format!("{}1{}", "[".repeat(count + 1), "]".repeat(count + 1));
        assert_makes(DeepenSpan, "[1]", &[&nested]);
    }
}

#[test]
fn nesting_goes_deep_enough_to_overflow_a_stack() {
    let made = outputs(&mut mutator(&[isolating(DeepenSpan)]), b"x = (1)", b"", 40);
    assert!(
        made.iter()
            .any(|output| contains(output, "(".repeat(250_000)))
    );
}

#[test]
fn calls_get_odd_arguments_and_things_are_used_after_their_end() {
    let examples = ["f(a, -1)", "f(a, [])", "f(null, 2)", "f(a, a)"];
    assert_makes(OddValue, "f(a, 2)", &examples);
    assert_makes(
        CallWord,
        "l.add(1)",
        &["l.clear()", "l.add(1)\nl.clear()\n"],
    );
    let made = made_by(CallWord, b"l.add(1)", 2000);
    let inserts = made
        .iter()
        .filter_map(|output| output.strip_prefix(b"l.insert("));
    assert!(inserts.clone().count() > 20 && inserts.clone().all(|rest| rest.contains(&b',')));
    assert_makes(
        SpliceTeardown,
        "l.each { l.add(1) }",
        &["l.each { l.clear()\nl.add(1) }"],
    );

    let recipe =
        json!({"operators": {"splice_teardown": 1}, "samples": ["pick 1; drop t; pick 2;"]});
    let made = outputs(&mut mutator(&[recipe]), b"make t; pick t;", b"", 200);
    assert!(made.contains(&b"make t; drop t;pick t;".to_vec()));
    assert!(
        !made
            .iter()
            .any(|output| contains(output, "1") || contains(output, "2"))
    );
}

#[test]
fn a_broken_file_has_one_fault_and_right_checksums() {
    let input = fitting::input(BreakRecord);
    let old = chunks(&input);
    let made = outputs(&mut mutator(&[isolating(BreakRecord)]), &input, b"", 3000);
    let is_framed = |file: &[u8]| {
        let next = |&at: &usize| {
            Some(at + 12 + u32::from_be_bytes(*file.get(at..)?.first_chunk()?) as usize)
        };
        std::iter::successors(Some(8), next).last() == Some(file.len())
    };
    let with_gamma_length = |length: u8| [&input[..36], &[length], &input[37..]].concat();
    assert!(made.contains(&with_gamma_length(3)) && made.contains(&with_gamma_length(5)));
    assert!(
        made.contains(&input[..33].to_vec()),
        "cut behind the header"
    );
    // A false length may frame the file by chance, and then fails its checksum.
    let has_false_length = |file: &[u8]| {
        file.len() == input.len() && file.iter().zip(&input).filter(|(a, b)| a != b).count() == 1
    };
    let framed = made
        .iter()
        .filter(|file| is_framed(file) && !has_false_length(file));
    let framed = Vec::from_iter(framed.map(|file| chunks(file)));
    assert!(framed.len() > made.len() / 2);
    let count = |file: &[(Vec<u8>, Vec<u8>)], kind: &[u8]| {
        file.iter().filter(|chunk| chunk.0 == kind).count()
    };
    for headers in [0, 2] {
        assert!(framed.iter().any(|file| count(file, b"IHDR") == headers));
    }
    assert!(framed.iter().any(|file| file.last() == old.first()));
    for file in &framed {
        assert!(file.iter().filter(|chunk| !old.contains(chunk)).count() <= 1);
    }
}

/// Mutates once, at the cost of an ordinary execution, and returns the operator.
fn timed_step(mutator: &mut Mutator, input: &[u8]) -> Option<Operator> {
    let (_, operator) = step(mutator, input)?;
    mutator.report_cost(mutator.receipt()?, 1.0);
    operator.parse().ok()
}

#[test]
fn only_a_mutator_with_a_share_of_stress_breaks_inputs_and_by_their_kind() {
    let breaking = |share: f32, input: &[u8]| {
        let mut mutator = Mutator::new(1);
        mutator.set_stress_share(share);
        let operators = (0..1500).filter_map(|_| timed_step(&mut mutator, input));
        BTreeSet::from_iter(operators.filter(|operator| operator.breaks_input()))
    };
    assert_eq!(breaking(0.0, fitting::TEXT.as_bytes()), BTreeSet::new());
    let for_text = [
        CutText,
        OddCharacter,
        StretchToken,
        MultiplySpan,
        DeepenSpan,
    ];
    assert_eq!(breaking(0.2, fitting::TEXT.as_bytes()), for_text.into());
    assert_eq!(
        breaking(0.2, &[0; 64]),
        [BreakField, Truncate, MultiplyBlock].into()
    );
}

#[test]
fn a_new_kind_of_crash_is_explored_for_a_short_while_and_a_known_one_never() {
    let mutants_of_crash = |is_new_kind: bool| {
        let mut mutator = mutator(&[json!({"operators": {"overwrite_range": 1}})]);
        mutator.follow_crashes();
        mutator.report_crash(b"an input that crashes", None, is_new_kind);
        let is_of_crash = |_: &usize| {
            let len = mutator
                .mutate(b"entry", b"", MAX_INPUT)
                .map_or(0, <[u8]>::len);
            mutator
                .receipt()
                .inspect(|&receipt| mutator.report_cost(receipt, 1.0));
            len > b"entry".len()
        };
        (0..20_000).filter(is_of_crash).count()
    };
    assert!((240..=280).contains(&mutants_of_crash(true)));
    assert_eq!(mutants_of_crash(false), 0);
}

#[test]
fn an_operator_earns_by_new_kinds_of_crash_and_not_by_copies() {
    let share_after = |is_new_kind: bool| {
        let mut mutator =
            mutator(&[json!({"operators": {"bit_flip": 1, "arith": 1, "insert_run": 1}})]);
        let mut chosen = 0;
        for call in 0..20_000 {
            let is_arith = timed_step(&mut mutator, b"entry") == Some(Arith);
            if is_arith && call % 100 == 0 {
                mutator.report_crash(b"crash", mutator.receipt(), is_new_kind);
            }
            chosen += usize::from(is_arith && call >= 10_000);
        }
        chosen / 100
    };
    assert!(share_after(true) > 80 && share_after(false) < 55);
}

#[test]
fn stress_gets_its_turn_in_visits_shorter_than_a_round() {
    let (mut mutator, input) = (Mutator::new(1), fitting::TEXT.as_bytes());
    mutator.set_stress_share(0.2);
    let mut breaking = 0;
    for _ in 0..100 {
        mutator.begin_visit(input, None);
        let operators = (0..8).filter_map(|_| timed_step(&mut mutator, input));
        breaking += operators.filter(|operator| operator.breaks_input()).count();
    }
    assert!(breaking > 40, "{breaking}");
}

#[test]
fn limits_that_no_named_operator_uses_get_a_warning() {
    let warning = |operators: serde_json::Value| {
        let recipe = json!({"limits": [100], "operators": operators}).to_string();
        Recipe::parse(recipe.as_bytes()).unwrap().warning()
    };
    assert!(
        warning(json!({"bit_flip": 1}))
            .unwrap()
            .contains("`limits`")
    );
    assert_eq!(
        [json!({}), json!({"deepen_span": 1})].map(warning),
        [None, None]
    );
}
