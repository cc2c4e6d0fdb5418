use super::*;
use crate::import::{Files, import};
use fuzzpilot_engine::playbook::CompiledRecipe;
use fuzzpilot_engine::probe::Outcome;
use proptest::prelude::{ProptestConfig, prop, proptest};
use std::collections::BTreeSet;
use std::path::Path;

const GRAMMAR: &str = "%token DEFINE SHOW PAINT NAME NE COLOUR SEMI FORBID
%%
program: %empty | program statement SEMI;
statement: DEFINE NAME | SHOW NAME | SHOW NAME NE NAME | PAINT COLOUR | FORBID NAME NAME;
";
const SEED: &[u8] = b"DEFINE quince; /* a comment */ PAINT &red;";

fn grammar(text: &str) -> Grammar {
    let paths = vec![Path::new("test.y")];
    import(
        &Files {
            paths,
            read: &|_| Ok(text.into()),
        },
        0,
    )
    .unwrap()
}

/// A target whose keywords are in upper case, and which refuses names that are not defined.
fn run_target(input: &[u8]) -> (Vec<u32>, bool) {
    let text = String::from_utf8_lossy(input).replace("/* a comment */", "");
    let (mut edges, mut names) = (BTreeSet::from([0]), Vec::new());
    let is_accepted = text.split_inclusive(';').all(|statement| {
        let words = statement
            .strip_suffix(';')
            .map(|words| Vec::from_iter(words.split_whitespace()));
        edges.insert(match words.as_deref() {
            None => return statement.trim().is_empty(),
            Some(["DEFINE", name]) => {
                names.push(*name);
                1
            }
            Some(["SHOW", name]) if names.contains(name) => 2,
            Some(["SHOW", a, "<>", b]) if names.contains(a) && names.contains(b) => 3,
            Some(["PAINT", colour]) if colour.starts_with('&') => 4,
            Some(_) => return false,
        });
        true
    });
    (edges.into_iter().collect(), is_accepted)
}

fn explored() -> (Explorer, BTreeSet<u32>) {
    let mut reached = BTreeSet::new();
    let mut run = |inputs: &[Vec<u8>]| {
        let outcome = |input: &Vec<u8>| {
            let (edges, is_accepted) = run_target(input);
            let new_edges = edges.iter().filter(|&&edge| reached.insert(edge)).count() as u32;
            Outcome {
                edges,
                new_edges,
                is_rejected: !is_accepted,
                seconds: 0.0,
            }
        };
        Some(inputs.iter().map(outcome).collect())
    };
    let mut explorer = Explorer::new(grammar(GRAMMAR), &[b"DEFINE".to_vec(), b"PAINT".to_vec()]);
    explorer.study_seeds(&[SEED.into()], &mut run).unwrap();
    for _ in 0..32 {
        explorer.explore(&mut run).unwrap();
    }
    (explorer, reached)
}

#[test]
fn probes_settle_spellings_and_use_the_seeds_names() {
    let (explorer, reached) = explored();
    assert_eq!(reached, BTreeSet::from([0, 1, 2, 3, 4]));
    let spellings = |name: &str| {
        let symbol = explorer
            .grammar
            .symbols
            .iter()
            .find(|symbol| symbol.name == name);
        symbol.unwrap().token.as_ref().unwrap().spellings.clone()
    };
    assert_eq!(spellings("SHOW"), [b"SHOW"]);
    assert_eq!(spellings("NE"), [b"<>"]);
    assert_eq!(spellings("COLOUR"), [b"&red"]);
    assert!(spellings("NAME").contains(&b"quince".to_vec()));
}

#[test]
fn the_recipe_seldom_writes_what_the_target_refuses() {
    let recipe = CompiledRecipe::new(&explored().0.recipe().unwrap()).unwrap();
    let mut rng = Rng::new(1);
    let text = Vec::from_iter((0..200).flat_map(|_| recipe.generate(&mut rng).unwrap()));
    let count = |word: &str| String::from_utf8_lossy(&text).matches(word).count();
    assert!(count("DEFINE") > 2 * count("forbid"));
}

#[test]
fn the_parser_takes_the_longest_start_that_is_whole() {
    let (grammar, text) = (grammar(GRAMMAR), "show a != b ;\ndefine show; show");
    let (spans, _) = parser::parse(&grammar, text.as_bytes());
    let is_statement = |span: &&parser::Span| {
        let symbol = grammar.slots[span.slot].symbol.unwrap();
        grammar.symbols[symbol].name == "statement"
    };
    let statements = spans
        .iter()
        .filter(is_statement)
        .map(|span| &text[span.bytes.clone()]);
    assert_eq!(
        BTreeSet::from_iter(statements),
        BTreeSet::from(["show a != b", "define show"])
    );
}

#[test]
fn an_ambiguous_grammar_does_not_take_cubic_time() {
    let (_, steps) = parser::parse(
        &grammar("%%\na: a a | a | '+' | ;"),
        &[b'+'; intake::MAX_EXAMPLE_BYTES],
    );
    assert!(steps < 500_000, "{steps}");
}

#[test]
fn an_undefined_name_is_told_by_the_code_that_reports_any_error() {
    let outcome = |input: &Vec<u8>| {
        let is_rejected = input.contains(&b')');
        let last_edge = if run_target(input).1 {
            0
        } else {
            10 + u32::from(is_rejected)
        };
        Outcome {
            edges: (0..=last_edge).collect(),
            is_rejected,
            ..Outcome::default()
        }
    };
    let mut explorer = Explorer::new(grammar(GRAMMAR), &[]);
    let mut run = |inputs: &[Vec<u8>]| Some(inputs.iter().map(outcome).collect());
    explorer
        .study_seeds(&[b"DEFINE a; SHOW a;".into()], &mut run)
        .unwrap();
    let accepts = |input: &str| explorer.intake.late_errors.accepts(&outcome(&input.into()));
    assert!(accepts("DEFINE b; SHOW b;") && !accepts("DEFINE b; SHOW c;"));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]
    #[test]
    fn any_grammar_can_be_explored(
        rules in prop::collection::vec(r"((a|b|c|ID|NL|WORD_X|'\+') |\| ){0,6}", 3),
        seed in r"[x+ \n<>é]{0,12}",
    ) {
        let text = format!("%token ID NL WORD_X\n%%\na: {} | b c; b: {} | ID; c: {} | ;", rules[0], rules[1], rules[2]);
        let mut explorer = Explorer::new(grammar(&text), &[]);
        let accepted = Outcome { edges: vec![0], new_edges: 1, ..Outcome::default() };
        let mut run = |inputs: &[Vec<u8>]| Some(vec![accepted.clone(); inputs.len()]);
        explorer.study_seeds(&[seed.into()], &mut run).unwrap();
        for _ in 0..2 {
            explorer.explore(&mut run).unwrap();
        }
    }
}
