//! Proposals that need no model: one rule for each specialist, and one for source coverage.
//!
//! The learners keep broad recipes live all the time. A rule makes a narrow bet instead, and
//! another one in each round.

use super::board::Board;
use super::proposal::{self, Proposal};
use super::roles::{COVERAGE, Role, SPECIALISTS};
use fuzzpilot_engine::blob::Blob;
use fuzzpilot_engine::hash::fnv1a;
use fuzzpilot_engine::lexer::looks_like_text;
use fuzzpilot_engine::operators::Operator;
use fuzzpilot_engine::recipe::{Recipe, limits};
use fuzzpilot_engine::rng::Rng;

const FUNCTIONS_PER_BET: usize = 4;
const WORDS_PER_BET: usize = 96;
const OPERATORS_PER_BET: usize = 5;
const PRIORITY: u32 = 25;

/// Up to `count` proposals that have not been tried, beginning with another role in each round.
pub fn propose(board: &Board, count: usize) -> Vec<Proposal> {
    let propose = |role: &'static Role| {
        let recipe = apply(role, board)?;
        Some(Proposal {
            agent: role.name,
            recipe,
        })
    };
    in_order(board.round)
        .filter_map(propose)
        .take(count)
        .collect()
}

/// Every rule. That for coverage is first, as the user has measured what it goes on.
pub(super) fn in_order(round: u32) -> impl Iterator<Item = &'static Role> {
    [&COVERAGE].into_iter().chain(in_turn(round))
}

/// The specialists, so that those left out of one round come first in a later one.
pub(super) fn in_turn(round: u32) -> impl Iterator<Item = &'static Role> {
    let first = round.saturating_sub(1) as usize * 2 % SPECIALISTS.len();
    SPECIALISTS
        .into_iter()
        .cycle()
        .skip(first)
        .take(SPECIALISTS.len())
}

/// The proposal of `role`'s rule, unless it has nothing to go on or has made it before.
pub(super) fn apply(role: &Role, board: &Board) -> Option<Recipe> {
    let recipe = match role.name {
        "coverage" => return coverage(board).find_map(|bet| if_new(bet, role, board)),
        "dictionary" => dictionary(board),
        "comparison" => comparison(board),
        "format" => format(board),
        "mutator" => with_operators(board, |execs, _| execs as f64),
        "scheduler" if !board.yields.is_empty() => with_operators(board, |execs, finds| {
            -(finds as f64) / (execs + 1000) as f64
        }),
        "corpus" => corpus(board),
        _ => None,
    }?;
    if_new(recipe, role, board)
}

fn if_new(mut recipe: Recipe, role: &Role, board: &Board) -> Option<Recipe> {
    recipe.priority = Some(PRIORITY);
    proposal::name_by_content(&mut recipe, role.name);
    let was_tried = board
        .memory
        .iter()
        .any(|memo| memo.recipe == recipe.name && memo.kind.is_failure());
    (!was_tried && !board.live_recipes.contains(&recipe.name)).then_some(recipe)
}

/// The operators that any recipe may name, as they need nothing that cannot be borrowed.
pub(super) fn plain_operators() -> impl Iterator<Item = Operator> {
    Operator::ALL
        .iter()
        .copied()
        .filter(|operator| operator.required_field().is_none())
}

/// This round's part of a list that is ordered best first.
fn part<T>(list: &[T], size: usize, round: u32) -> &[T] {
    let parts = list.len().div_ceil(size).max(1);
    list.chunks(size)
        .nth(round as usize % parts)
        .unwrap_or_default()
}

/// This round's words from the frontier or, if it has none of that kind, from `others`.
fn tokens(board: &Board, others: &[Vec<u8>], are_text: bool) -> Vec<Blob> {
    let is_text = |word: &[u8]| word.iter().all(|byte| (b' '..=b'~').contains(byte));
    let functions = part(&board.frontier, FUNCTIONS_PER_BET, board.round).iter();
    let mut words: Vec<&Vec<u8>> = functions
        .flat_map(|function| {
            let decompiled = board.decompiled.get(&function.name);
            function
                .words
                .iter()
                .chain(decompiled.into_iter().flat_map(|code| &code.constants))
        })
        .filter(|word| is_text(word) == are_text)
        .collect();
    if words.is_empty() {
        words.extend(part(others, WORDS_PER_BET, board.round));
    }
    words.retain(|word| word.len() <= limits::MAX_TOKEN_BYTES);
    words.sort();
    words.dedup();
    words
        .into_iter()
        .map(|word| word.as_slice().into())
        .collect()
}

fn dictionary(board: &Board) -> Option<Recipe> {
    let mut recipe = Recipe::default();
    recipe.tokens = tokens(board, &board.words, true);
    (!recipe.tokens.is_empty()).then_some(recipe)
}

fn comparison(board: &Board) -> Option<Recipe> {
    let mut recipe = Recipe::default();
    recipe.tokens = tokens(board, &board.constants, false);
    recipe.operators = [
        (Operator::OverwriteToken, 2.0),
        (Operator::InsertToken, 1.0),
    ]
    .into();
    (!recipe.tokens.is_empty()).then_some(recipe)
}

/// The literals of a few blockers at a time, from the largest down.
fn coverage(board: &Board) -> impl Iterator<Item = Recipe> {
    board
        .blockers
        .chunks(FUNCTIONS_PER_BET)
        .filter_map(|blockers| {
            let mut recipe = Recipe::default();
            recipe.tokens = blockers
                .iter()
                .flat_map(|blocker| blocker.words.clone())
                .collect();
            recipe.tokens.sort();
            recipe.tokens.dedup();
            (!recipe.tokens.is_empty()).then_some(recipe)
        })
}

/// Crosses the latest finds, which hold what the campaign has only just learned to say.
fn format(board: &Board) -> Option<Recipe> {
    use Operator::*;
    let mut recipe = Recipe::default();
    recipe.samples = board
        .samples
        .iter()
        .map(|sample| sample.bytes.as_slice().into())
        .collect();
    let operators: &[Operator] = if is_text_format(board) {
        &[
            Markov,
            JoinFragment,
            SpliceTree,
            SpliceContext,
            SpliceStatement,
        ]
    } else {
        &[Markov, JoinFragment]
    };
    recipe.operators = operators.iter().map(|&operator| (operator, 1.0)).collect();
    (!recipe.samples.is_empty()).then_some(recipe)
}

/// Spends everything on one of the latest finds, which have had the fewest executions.
fn corpus(board: &Board) -> Option<Recipe> {
    let finds: Vec<_> = board
        .samples
        .iter()
        .filter(|sample| !sample.is_seed)
        .collect();
    let find = part(&finds, 1, board.round.saturating_sub(1)).first()?;
    let mut recipe = Recipe::default();
    recipe.applies_to.seed_hash = Some(format!("{:016x}", fnv1a(&find.bytes)));
    recipe.operators = suitable_operators(board)
        .map(|operator| (operator, 1.0))
        .collect();
    Some(recipe)
}

/// The operators that `rank`, given their executions and edge finds, puts lowest.
fn with_operators(board: &Board, rank: fn(u64, u64) -> f64) -> Option<Recipe> {
    let rank_of = |operator: &Operator| {
        let rows = board
            .yields
            .iter()
            .filter(|row| row.operator == operator.name());
        rank(
            rows.clone().map(|row| row.execs).sum(),
            rows.map(|row| row.edge_finds).sum(),
        )
    };
    let mut operators: Vec<Operator> = suitable_operators(board).collect();
    operators.sort_by(|a, b| rank_of(a).total_cmp(&rank_of(b)));
    let mut recipe = Recipe::default();
    recipe.operators = operators
        .into_iter()
        .take(OPERATORS_PER_BET)
        .map(|operator| (operator, 1.0))
        .collect();
    Some(recipe)
}

fn suitable_operators(board: &Board) -> impl Iterator<Item = Operator> {
    let is_text = is_text_format(board);
    // These two need donors in the recipe itself.
    let is_usable =
        |operator: &Operator| !matches!(operator, Operator::Markov | Operator::Fragment);
    plain_operators()
        .filter(is_usable)
        .filter(move |operator| is_text || !operator.reads_text())
}

fn is_text_format(board: &Board) -> bool {
    board
        .samples
        .first()
        .is_some_and(|sample| looks_like_text(&sample.bytes))
}

/// A recipe of the same size with random content, for the `random-recipe` mode.
pub(super) fn randomised(recipe: &Recipe, stem: &str) -> Recipe {
    let mut rng = Rng::new(fnv1a(recipe.name.as_bytes()));
    let mut random = Recipe::default();
    let mut noise = |blob: &Blob| Blob(blob.iter().map(|_| rng.below(256) as u8).collect());
    random.tokens = recipe.tokens.iter().map(&mut noise).collect();
    random.samples = recipe.samples.iter().map(&mut noise).collect();
    let mut operators: Vec<Operator> = plain_operators().collect();
    for _ in 0..recipe.operators.len() {
        random
            .operators
            .insert(operators.swap_remove(rng.below(operators.len())), 1.0);
    }
    random.priority = recipe.priority;
    proposal::name_by_content(&mut random, stem);
    random
}
