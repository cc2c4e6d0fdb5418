//! Following finds: they shrink, do not repeat their mutants, and get their own code's words.

use super::mutators::{mutator, outputs};
use fuzzpilot_engine::MAX_INPUT;
use fuzzpilot_engine::mutator::{Find, Mutator};
use fuzzpilot_engine::operators::Operator;
use fuzzpilot_engine::playbook::CompiledRecipe;
use fuzzpilot_engine::portfolio::{Origin, Portfolio};
use fuzzpilot_engine::recipe::{EdgeTokens, Recipe};
use fuzzpilot_test_support::contains;
use serde_json::json;
use std::collections::HashSet;

const EDGE: u32 = 2;

fn follow(mutator: &mut Mutator, input: &[u8]) {
    let find = Find {
        edges: &[EDGE],
        new_edges: 50,
        ..Find::default()
    };
    mutator.follow_finds();
    mutator.follow(input, &find);
}

/// The length of the shortest late mutant that has `needle`, for a target whose map `trace_of` gives.
fn shortest_late_mutant(trace_of: impl Fn(&[u8]) -> ([u8; 4], bool)) -> usize {
    let filler: String = (0..20).map(|line| format!("step({line});\n")).collect();
    let mut mutator = mutator(&[json!({"operators": {"change_number": 9, "delete_statement": 1}})]);
    follow(
        &mut mutator,
        format!("{filler}needle(1);\n{filler}").as_bytes(),
    );
    let mut shortest = usize::MAX;
    for call in 0..2000 {
        let Some(output) = mutator.mutate(b"entry(1);", b"", MAX_INPUT) else {
            continue;
        };
        let (len, has_needle, (trace, is_rejected)) =
            (output.len(), contains(output, "needle"), trace_of(output));
        if call > 1000 && has_needle && contains(mutator.label().unwrap(), "change_number") {
            shortest = shortest.min(len);
        }
        mutator.report_trace(&trace, is_rejected);
    }
    shortest
}

#[test]
fn a_find_shrinks_to_the_part_that_reaches_its_edges() {
    let trace_of = |input: &[u8]| ([0, 1, contains(input, "needle").into(), 0], false);
    assert!(shortest_late_mutant(trace_of) < 80);
}

#[test]
fn a_refused_or_crashing_mutant_never_replaces_its_parent() {
    assert!(shortest_late_mutant(|_| ([0, 1, 1, 0], true)) > 300);
    assert!(shortest_late_mutant(|_| ([1, 128, 128, 1], false)) > 300);
}

#[test]
fn a_short_finds_mutants_are_not_repeated() {
    let mut mutator = mutator(&[json!({"operators": {"bit_flip": 1}})]);
    follow(&mut mutator, b"xxxxxxxx");
    let mut made = outputs(&mut mutator, b"\0\0\0\0", b"", 400);
    made.retain(|output| output.len() == 8);
    assert!(made.len() > 100);
    assert_eq!(HashSet::<_>::from_iter(&made).len(), made.len());
}

#[test]
fn a_find_gets_the_tokens_of_its_own_edges() {
    let list = |edges, token: &str| EdgeTokens {
        edges,
        tokens: vec![token.into()],
    };
    let mut recipe = Recipe::base();
    recipe.operators = [(Operator::InsertToken, 1.0)].into();
    recipe.edge_tokens = vec![list(EDGE + 1..9, "FAR"), list(1..EDGE + 1, "NEAR")];
    let mut portfolio = Portfolio::default();
    portfolio.set(
        Origin::BuiltIn,
        "base",
        CompiledRecipe::new(&recipe).unwrap(),
        None,
    );
    let mut mutator = Mutator::new(1);
    mutator.load(&portfolio.assemble().playbook);
    follow(&mut mutator, b"some find of some length");
    let made = outputs(&mut mutator, b"entry", b"", 500);
    assert!(!made.is_empty());
    assert!(
        made.iter()
            .all(|output| contains(output, "NEAR") && !contains(output, "FAR"))
    );
}

#[test]
fn a_long_entry_gets_little_time_only_if_it_is_slow() {
    let entrys_share = |cost: f32| {
        let mut mutator = mutator(&[json!({"operators": {"overwrite_range": 1}})]);
        follow(&mut mutator, b"some find of some length");
        let (entry, mut spent) = (vec![b'x'; 20_000], [0.0; 2]);
        for _ in 0..5000 {
            let is_entry = mutator.mutate(&entry, b"", MAX_INPUT).unwrap().len() == entry.len();
            let cost = if is_entry { cost } else { 1.0 };
            mutator.report_cost(mutator.receipt().unwrap(), cost);
            spent[usize::from(is_entry)] += cost;
        }
        spent[1] / (spent[0] + spent[1])
    };
    assert!(entrys_share(1.0) > 0.4 && entrys_share(100.0) < 0.13);
}
