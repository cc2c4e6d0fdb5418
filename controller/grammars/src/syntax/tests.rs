//! The learner against a small language whose parser gives no gradient.

use super::*;
use fuzzpilot_engine::grammar::{Part, Rules, START};
use fuzzpilot_engine::probe::Outcome;
use proptest::prelude::{ProptestConfig, prop, proptest};

/// `N` is a name, and `V` a number or a defined name.
const STATEMENTS: [&str; 4] = [
    "let N = V ;",
    "show V , V ;",
    "show N . N ( V ) ;",
    "repeat V times with N ;",
];
const KEYWORDS: [&str; 5] = ["let", "show", "repeat", "times", "with"];
const FUNCTIONS: [[&str; 2]; 3] = [["text", "upper"], ["text", "lower"], ["math", "floor"]];
const SEED: &[u8] = b"let a = 1;\nshow a, 2;\nshow text.upper(a);\n";

const HEX_EDGE: u32 = 2;
const WRONG_EDGE: u32 = 3;
const EARLY_END_EDGE: u32 = 4;
const ERROR_EDGE: u32 = 5;
const REPEAT_EDGE: u32 = 13;
const FLOOR_EDGE: u32 = 22;

fn fits(wanted: &str, token: &str) -> bool {
    let is_name = token.starts_with(char::is_alphabetic) && !KEYWORDS.contains(&token);
    match wanted {
        "N" => is_name,
        "V" => is_name || token.starts_with(|first: char| first.is_ascii_digit()),
        _ => wanted == token,
    }
}

/// Runs a program, and returns the edges of its error if it has one.
fn interpret(text: &str, edges: &mut Vec<u32>) -> Result<(), Vec<u32>> {
    let spaced = |letter: char| match letter.is_ascii_punctuation() {
        true => format!(" {letter} "),
        false => letter.to_string(),
    };
    let text = String::from_iter(text.chars().map(spaced));
    let (mut statement, mut defined) = (Vec::new(), Vec::new());
    for token in text.split_whitespace() {
        edges.extend(token.starts_with("0x").then_some(HEX_EDGE));
        statement.push(token);
        let starts = |pattern: &&str| {
            pattern
                .split(' ')
                .zip(&statement)
                .all(|(wanted, token)| fits(wanted, token))
        };
        let number = STATEMENTS.iter().position(starts).ok_or(vec![WRONG_EDGE])?;
        if token != ";" {
            continue;
        }
        let is_undefined = |(wanted, token): (&str, &&str)| {
            wanted == "V" && fits("N", token) && !defined.contains(token)
        };
        if STATEMENTS[number]
            .split(' ')
            .zip(&statement)
            .any(is_undefined)
        {
            return Err(vec![30]);
        }
        edges.push(10 + number as u32);
        match statement[..] {
            ["let", name, ..] => defined.push(name),
            [_, module, ".", function, ..] => {
                let is_module = FUNCTIONS.iter().any(|known| known[0] == module);
                let found = FUNCTIONS
                    .iter()
                    .position(|known| *known == [module, function]);
                let error = if is_module {
                    vec![31, 32, 33]
                } else {
                    vec![34]
                };
                edges.push(20 + found.ok_or(error)? as u32);
            }
            _ => {}
        }
        statement.clear();
    }
    statement
        .is_empty()
        .then_some(())
        .ok_or(vec![EARLY_END_EDGE])
}

fn run_one(input: &[u8]) -> Outcome {
    let mut edges = vec![1];
    if let Err(error) = interpret(&String::from_utf8_lossy(input), &mut edges) {
        edges.extend(error.into_iter().chain([ERROR_EDGE]));
    }
    edges.sort_unstable();
    edges.dedup();
    Outcome {
        edges,
        ..Outcome::default()
    }
}

/// Lets a learner work until it has no task left.
fn learn(seed: &[u8]) -> Recipe {
    let keywords = Vec::from(KEYWORDS.map(Vec::from));
    let functions = FUNCTIONS.as_flattened().iter().map(|word| Vec::from(*word));
    let words = Vec::from_iter(keywords.iter().cloned().chain(functions));
    let mined = Mined {
        words: &words,
        tables: &[keywords],
        phrases: &[],
    };
    let mut run = |inputs: &[Vec<u8>]| Some(inputs.iter().map(|input| run_one(input)).collect());
    let mut learner = Learner::start(&[seed.to_vec()], mined, &mut run).unwrap();
    assert!(
        (0..5000).any(|_| !learner.step().unwrap()),
        "the tasks never end"
    );
    learner.recipe()
}

fn has_statement_with(recipe: &Recipe, edge: u32) -> bool {
    let reaches = |statement: &Blob| run_one(&[SEED, statement].concat()).has_edge(edge);
    recipe.samples.iter().any(reaches)
}

fn expand(rules: &Rules, rule: &str, rng: &mut Rng, text: &mut Vec<u8>) {
    for part in &rng.pick(&rules[rule]).unwrap().0 {
        match part {
            Part::Text(part) if part.starts_with('<') => {
                expand(rules, &part[1..part.len() - 1], rng, text)
            }
            Part::Text(part) => text.extend(part.bytes()),
            Part::Bytes(bytes) => text.extend(bytes.iter()),
        }
    }
}

#[test]
fn a_statement_and_a_qualified_name_that_no_seed_has_are_found() {
    let with_crlf = String::from_utf8_lossy(SEED).replace('\n', "\r\n\r\n");
    for seed in [SEED, with_crlf.as_bytes()] {
        let recipe = learn(seed);
        assert!(has_statement_with(&recipe, REPEAT_EDGE), "{recipe:?}");
        assert!(has_statement_with(&recipe, FLOOR_EDGE), "{recipe:?}");
        assert!(
            recipe
                .word_groups
                .iter()
                .any(|group| group.contains(&"lower".into()))
        );
    }
}

#[test]
fn the_grammar_repeats_statements_and_is_mostly_well_formed() {
    let rules = learn(SEED).grammar;
    let mut rng = Rng::new(1);
    let (mut well_formed, mut most_statements) = (0, 0);
    for _ in 0..200 {
        let mut text = Vec::new();
        expand(&rules, START, &mut rng, &mut text);
        let outcome = run_one(&text);
        if !outcome.has_edge(WRONG_EDGE) && !outcome.has_edge(EARLY_END_EDGE) {
            well_formed += 1;
            most_statements = most_statements.max(memchr::memchr_iter(b';', &text).count());
        }
    }
    assert!(well_formed > 150, "{well_formed} of 200 from {rules:?}");
    assert!(most_statements > 4);
}

#[test]
fn binary_and_long_seeds_cost_no_probe() {
    let mut run = |_: &[Vec<u8>]| -> Option<Vec<Outcome>> { panic!("a probe was run") };
    let seeds = [b"\x89PNG\r\n\x1a\n".to_vec(), SEED.repeat(100), Vec::new()];
    assert!(Learner::start(&seeds, Mined::default(), &mut run).is_none());
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 12, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]
    #[test]
    fn no_seed_and_no_outcome_causes_a_panic(text in r#"[a-b0-1.,(){}<$=é'"\\ ;\n]{1,40}"#, calm_batches in 0..24) {
        let (mut rng, mut batches) = (Rng::new(1), 0);
        let mut run = |inputs: &[Vec<u8>]| {
            batches += 1;
            // The target turns erratic once the learner has come to trust it.
            let erratic: [&[u8]; 5] = [SEED, b"0x1", b"0x1", b")", b"let"];
            let outcome = |input: &Vec<u8>| run_one(if batches > calm_batches { erratic[rng.below(5)] } else { input });
            Some(inputs.iter().map(outcome).collect())
        };
        let mut learner = Learner::start(&[SEED.to_vec()], Mined::default(), &mut run).unwrap();
        let new = 0..text.len();
        learner.explore(Candidate { text: text.into_bytes(), new }, &run_one(SEED));
        for _ in 0..60 {
            learner.step().unwrap();
        }
    }
}
